import numpy as np
import pytest

import divergences as dv
import figures
from benchmarks.grids import our_gaps, plain_gaps
from divergences.models.examples import example_4
from figures.surfaces import SEQUENCES, gap_surface, sequence_gaps


def bits(x, y):
    """Two independent bits, each 0 with chance x in P and y in Q."""
    return [dv.BayesNet({"a": 2, "b": 2}, {}, dict.fromkeys("ab", (c, 1 - c))) for c in (x, y)]


def filled(axes):
    return next(contours for contours in axes.collections if contours.filled)


def legend(figure):
    return [text.get_text() for box in figure.legends for text in box.get_texts()]


def test_the_counter_example_is_negative_even_near_the_origin():
    axis = [1e-8, 1e-4, 0.1, 0.5, 0.9, 1 - 1e-8]
    gaps = gap_surface(dv.counter_example, axis, axis, "w2").values
    assert (gaps < 0).all()
    assert gaps[2, 4] == pytest.approx(-0.008476651257277772)
    assert gaps[1, 1] == pytest.approx(-1e-12 / (8 * 2**0.5), rel=1e-3, abs=0)
    contours = filled(figures.counterexample(9).axes[0])
    assert contours.levels[0] < gaps.min() < contours.zmin < contours.zmax < 0


@pytest.mark.parametrize(("family", "span"), SEQUENCES.values())
def test_sequence_gaps_match_a_plain_loop_and_vanish_only_on_the_diagonal(family, span):
    gaps = our_gaps(family, axis := np.linspace(*span, 7))
    np.testing.assert_allclose(gaps, plain_gaps(family, axis), atol=1e-12)
    assert (np.sign(gaps) == 1 - np.eye(7)).all()


def test_x_is_horizontal():
    (surface,) = sequence_gaps(example_4, np.array([0.0, 2.0]), ["kl"])
    assert surface.values[1, 0] == pytest.approx(0.07833065626277977)


def test_fourteen_labelled_panels_with_zero_lines():
    panels = [axes for axes in figures.autoregressive(5).axes if "Example" in axes.get_title()]
    assert len({axes.get_title() for axes in panels}) == 14
    for axes in panels:
        assert all([axes.get_xlabel(), axes.get_ylabel(), filled(axes).colorbar])
        assert filled(axes).zmin == 0
        np.testing.assert_allclose(axes.lines[0].get_data(), [np.linspace(*axes.get_xlim(), 5)] * 2)


def test_a_family_of_ones_own():
    x, y = np.array([0.3, 0.5]), np.array([0, 1e-5, 0.4, 0.5])
    # χ² of a product is (1 + χ²)² - 1, so the gap is -χ⁴.
    expected = -(((x - y[1:, None]) ** 2 / (y * (1 - y))[1:, None]) ** 2)
    gaps = gap_surface(bits, x, y, "chi2").values
    assert np.isnan(gaps[0]).all()
    np.testing.assert_allclose(gaps[1:], expected)
    figure = figures.gap_contour(bits, x, y, "chi2", xlabel=r"$\nope$", ylabel=r"$\nope$")
    figure.draw_without_rendering()
    contours = filled(figure.axes[0])
    assert contours.levels[0] <= contours.zmin == pytest.approx(expected.min())
    assert contours.levels[-1] == 0
    assert legend(figure) == ["the gap is 0", "infinite or undefined"]


def test_a_change_of_sign_is_drawn():
    axis = np.linspace(0.1, 0.9, 4)
    figure = figures.gap_contour(bits, axis, axis + 0.01, "tv", [["a"], ["b"]])
    assert legend(figure) == []
    figure = figures.gap_contour(bits, axis, axis + 0.01, "chi2", [["a"], ["a"], ["b"]])
    assert legend(figure) == ["the sign changes"]
    assert figure.axes[0].collections[0].levels == [0]


def test_rounding_is_no_change_of_sign():
    axis = np.linspace(0.1, 0.9, 4)
    assert len(figures.gap_contour(bits, axis, axis, "kl").axes[0].lines[0].get_xdata()) == 16


def test_tiny_gaps_keep_their_scale_and_sign():
    axis = 0.5 + np.array([0, 1e-5, 2e-5])
    contours = filled(figures.gap_contour(bits, axis, axis, "chi2").axes[0])
    assert -1e-17 < contours.levels[0] <= contours.zmin < contours.levels[-1] == 0


def test_a_gap_that_is_nowhere_finite():
    figure = figures.gap_contour(bits, [0.2, 0.4], [0, 1], "kl")
    assert legend(figure) == ["infinite or undefined"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: figures.gap_contour(bits, [0.5, 0.1], [0, 1], "kl"), "x must list"),
        (lambda: figures.gap_contour(bits, [0, 1], [0.5], "kl"), "y must list"),
        (lambda: figures.gap_contour(max, [0, 1], [0, 1], "kl"), "must return two models"),
        (lambda: figures.gap_contour(bits, [0, 2], [0, 1], "kl"), "at x = 2 and y = 0: .*negative"),
        (lambda: figures.counterexample(2), "resolution"),
        (lambda: figures.autoregressive(5.5), "resolution"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(dv.InputError, match=cause):
        call()
