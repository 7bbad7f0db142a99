"""Figures 8 and 11: contour maps of the subadditivity gap."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import divergences as dv
from divergences.models.examples import example_4, example_5
from divergences.progress import track
from figures.surfaces import Surface, counterexample_gap, sequence_gap

SEQUENCE_DIVERGENCES = ("h2", "kl", "skl", "js", "tv", "w1", "w2")
_ZERO_LINE = {"color": "#d55e00", "linestyle": "--", "linewidth": 1.2}


def _checked(resolution: int) -> int:
    if not 3 <= resolution <= 1001:
        raise dv.InputError(f"the resolution must be from 3 to 1,001, not {resolution}")
    return resolution


def counterexample(resolution: int = 61) -> Figure:
    """Figure 8: the W2 gap of two Gaussian chains, which is negative everywhere."""
    # Crowding the points at the edges resolves the thin bands there.
    steps = (np.arange(_checked(resolution)) + 0.5) / resolution
    axis, gaps, _ = counterexample_gap((1 - np.cos(np.pi * steps)) / 2)
    figure = Figure(figsize=(6.2, 5), layout="constrained")
    axes = figure.add_subplot()
    levels = [-0.15, -0.1, -0.05, -0.02, -0.01, -3e-3, -1e-3, -1e-4, -1e-5, 0]
    colors = colormaps["cividis"]
    filled = axes.contourf(
        axis, axis, gaps, levels, cmap=colors, norm=BoundaryNorm(levels, colors.N)
    )
    axes.contour(axis, axis, gaps, levels[1:-1], colors="white", linewidths=0.5, linestyles="solid")
    bar = figure.colorbar(filled, ticks=levels, label="gap = local sum − joint")
    bar.set_ticklabels(
        [f"{level:.5f}".rstrip("0").rstrip(".").replace("-", "−") for level in levels]
    )
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set(
        xlabel="$x$, the correlation of $X$ and $Y$",
        ylabel="$y$, the correlation of $Y$ and $Z$ in $Q$",
    )
    axes.set_title("$W_2$ is not subadditive on Gaussian chains")
    return figure


def autoregressive(resolution: int = 61) -> Figure:
    """Figure 11: the gaps of seven divergences on two binary auto-regressive sequences."""
    examples = {
        "Example 4": (example_4, np.linspace(-4, 4, _checked(resolution))),
        "Example 5": (example_5, np.linspace(0.02, 0.98, resolution)),
    }
    figure = Figure(figsize=(13, 10.6), layout="constrained")
    grid = figure.add_gridspec(4, 4, wspace=0.06)
    panels = [
        (k, name, *example)
        for k, name in enumerate(SEQUENCE_DIVERGENCES)
        for example in enumerate(examples)
    ]
    for k, name, row, title in track(panels, len(panels), "Auto-regressive sequences"):
        axes = figure.add_subplot(grid[2 * (k // 4) + row, k % 4])
        surface = sequence_gap(*examples[title], name)
        _panel(axes, surface)
        constant = "" if surface.alpha == 1 else f", α = {surface.alpha:.3g}"
        axes.set_title(f"{title}: {dv.lookup(name).label}{constant}", fontsize=11)

    key = figure.add_subplot(grid[2:, 3])
    key.set_axis_off()
    key.legend(
        figure.axes[0].get_lines(),
        ["Δ = 0, where $P = Q$"],
        loc="upper left",
        frameon=False,
        bbox_to_anchor=(0, 0.8),
    )
    key.text(
        0.03,
        0.72,
        "Colors show\nΔ = local sum − joint / α,\nwith α = 1 unless stated.\n\n"
        "Example 4: $x$ and $y$ are the\ncoefficients of $X_{t-2}$ in $P$ and $Q$.\n\n"
        "Example 5: $x$ and $y$ are\n$\\Pr(X_2 = 1)$ in $P$ and $Q$.",
        verticalalignment="top",
        fontsize=11,
    )
    figure.suptitle("The subadditivity gap on binary auto-regressive sequences", fontsize=14)
    return figure


def _panel(axes: Axes, surface: Surface) -> None:
    axis, gaps, _ = surface
    levels = MaxNLocator(8).tick_values(min(0.0, gaps.min()), gaps.max())
    filled = axes.contourf(axis, axis, gaps, levels, cmap="cividis")
    axes.figure.colorbar(filled, cax=axes.inset_axes((1.04, 0, 0.05, 1)))
    equal = axis[np.diagonal(gaps) == 0]
    axes.plot(equal, equal, **_ZERO_LINE)  # type: ignore[arg-type]
    axes.set(xlabel="$x$", ylabel="$y$")
    axes.locator_params(nbins=4)
