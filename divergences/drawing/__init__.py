"""Graph drawing, which the figures and the evaluation report share. It loads matplotlib."""
