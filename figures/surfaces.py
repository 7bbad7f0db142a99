"""The numbers behind the contour maps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import divergences as dv
from divergences.factors import Floats
from divergences.progress import track


class Surface(NamedTuple):
    """``values[j, i]`` is at x = ``axis[i]`` and y = ``axis[j]``."""

    axis: Floats
    values: Floats
    alpha: float = 1.0


def counterexample_gap(axis: Floats) -> Surface:
    """sum - joint for W2 in Counter-Example 1."""
    rows = track(axis, len(axis), "Counter-example")
    gaps = [[dv.bound(*dv.counter_example(x, y), "w2").gap for x in axis] for y in rows]
    return Surface(axis, np.array(gaps))


def sequence_gap(family: Callable[[float], dv.BayesNet], axis: Floats, name: str) -> Surface:
    """sum - joint/alpha over windows of three, between family(x) and family(y)."""
    models = [family(value) for value in axis]
    windows = dv.neighborhoods(models[0], "windows", width=3)
    alpha = dv.bound(models[0], models[-1], name, windows).alpha
    assert alpha is not None
    tables = np.array([model.marginal(model.variables) for model in models])
    scopes = [models[0].structure.locate(window, "a window") for window in windows]
    joint, *local = (
        dv.batch(tables[None], tables[:, None], name, axes=tables.ndim - 1, over=over)
        for over in (None, *scopes)
    )
    return Surface(axis, sum(local) - joint / alpha, alpha)
