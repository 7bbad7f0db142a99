"""Figure 11's numbers on a 101×101 grid, against a plain loop of NumPy and POT. One thread each."""

import itertools

import numpy as np
import ot
from scipy.spatial.distance import cdist

from benchmarks.common import header, numpy_joint, row, timed
from figures.surfaces import SEQUENCE_DIVERGENCES, SEQUENCES, sequence_gaps

RESOLUTION = 101
ALPHAS = np.array([1, 1, 1, 1, 2, 4, 2 * np.sqrt(2)])


def plain_divergences(p, q, distances, squares):
    """In the order of SEQUENCE_DIVERGENCES. No mass is 0 here, so none is guarded against."""
    middle, log_ratio = (p + q) / 2, np.log(p / q)
    return np.array(
        [
            1 - np.sqrt(p * q).sum(),
            p @ log_ratio,
            (p - q) @ log_ratio,
            (p @ np.log(p / middle) + q @ np.log(q / middle)) / 2,
            np.abs(p - q).sum() / 2,
            ot.emd2(p, q, distances),
            np.sqrt(ot.emd2(p, q, squares)),
        ]
    )


def plain_gaps(family, axis):
    """Tables, marginals and cost matrices are made once, outside the loop over pairs."""
    corners = [list(itertools.product([0, 1], repeat=bits)) for bits in (4, 3, 3)]
    costs = [(cdist(points, points), cdist(points, points, "sqeuclidean")) for points in corners]
    joints = [numpy_joint(family(value)) for value in axis]
    tables = [(t.ravel(), t.sum(axis=3).ravel(), t.sum(axis=0).ravel()) for t in joints]
    gaps = np.empty((len(ALPHAS), len(axis), len(axis)))
    for (i, ours), (j, theirs) in itertools.product(enumerate(tables), repeat=2):
        joint, first, second = (
            plain_divergences(p, q, *cost) for p, q, cost in zip(ours, theirs, costs, strict=True)
        )
        gaps[:, j, i] = first + second - joint / ALPHAS
    return gaps


def our_gaps(family, axis):
    return np.array([s.values for s in sequence_gaps(family, axis, SEQUENCE_DIVERGENCES)])


def compare(title, family, span):
    axis = np.linspace(*span, RESOLUTION)
    our_gaps(family, axis[:2])  # compiles
    plain_seconds, expected = timed(lambda: plain_gaps(family, axis))
    seconds, found = timed(lambda: our_gaps(family, axis))
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-12)
    row(title, plain_seconds, seconds, plain_seconds / seconds, np.abs(found - expected).max())


if __name__ == "__main__":
    header("Seven gaps", "NumPy and POT (s)", "ours (s)", "speed-up", "largest difference")
    for title, example in SEQUENCES.items():
        compare(title, *example)
