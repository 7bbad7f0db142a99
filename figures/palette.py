"""Okabe and Ito's colors, which stay distinct under the common kinds of color blindness."""

BLUE, SKY, GREEN = "#0072b2", "#56b4e9", "#009e73"
ORANGE, VERMILION, PURPLE = "#e69f00", "#d55e00", "#cc79a7"
GRAY, PALE = "#999999", "#dddddd"
