import shutil

import numpy as np
import pytest
from matplotlib.colors import to_hex

import divergences as dv
import figures
import gan
from figures.palette import VERMILION
from gan.experiments.datasets import GRAVITY, TIMES
from gan.experiments.records import BUNDLED


def test_real_throws_are_parabolas_and_width_1_are_not():
    real, narrowest, *_ = figures.trajectories().axes
    curvatures = [
        [-2 * np.polyfit(TIMES, line.get_ydata(), 2)[0] for line in axes.lines]
        for axes in (real, narrowest)
    ]
    np.testing.assert_allclose(curvatures[0], GRAVITY, atol=0.02)
    assert np.ptp(curvatures[1]) > 1


def test_the_widths_plot_the_medians():
    results = gan.results("ball")
    for axes, score in zip(
        figures.localization_width().axes, ("gravity_error", "residual"), strict=True
    ):
        widths, medians = axes.lines[0].get_data()
        assert list(widths) == [1, 2, 3, 5, 8, 11, 15]
        assert list(medians) == [np.median(results.values(f"width-{w}", score)) for w in widths]


def extra_edges(axes):
    names = {text.get_bbox_patch(): text.get_text() for text in axes.texts}
    extra = (arrow for arrow in axes.patches if to_hex(arrow.get_edgecolor()) == VERMILION)
    return {frozenset((names[arrow.patchA], names[arrow.patchB])) for arrow in extra}


def test_extra_edges_are_marked():
    truth = set(map(frozenset, dv.load("earthquake").graph.edges))
    record = gan.results("earthquake").records["local"][0]
    expected = set(map(frozenset, record["edges"]["found"])) - truth
    panels = figures.recovered_graphs().axes
    assert extra_edges(panels[2]) == expected
    assert len(extra_edges(panels[4])) == 1
    assert extra_edges(figures.graph_over_training().axes[-1]) == expected


def test_convergence_ends_at_the_scores():
    results, (axes,) = gan.results("earthquake"), figures.convergence().axes
    ends = [line.get_ydata()[-1] for line in axes.lines]
    arms = ("local", "standard", "graph", "real")
    assert ends == pytest.approx([np.mean(results.values(arm, "energy")) for arm in arms])


def test_the_kl_fit_matches_the_mixtures_moments():
    mixture = gan.results("mixture-fit").records["kl"][0]["mixture"]
    weights, means, scales = map(np.array, mixture.values())
    center = weights @ means
    variance = weights @ (np.square(means - center).mean(axis=1) + scales**2)
    (disc,) = figures.mixture_fit().axes[0].patches
    np.testing.assert_allclose(disc.center, center, atol=0.01)
    assert disc.radius == pytest.approx(np.sqrt(-2 * np.log(0.05) * variance), rel=0.01)


def test_the_command_draws_from_your_runs(command, tmp_path):
    shutil.copytree(BUNDLED / "mixture", tmp_path / "runs" / "mixture")
    command("figures", "mixture-fit", "--runs", "runs", "--out", ".", "--format", "svg")
    assert "<svg" in (tmp_path / "mixture-fit.svg").read_text()
    failed = command("figures", "convergence", "--runs", "runs", "--out", ".", status=2)
    assert "python -m gan reproduce earthquake" in failed.stderr
