"""KL against a perturbed copy, beside KL assembled from pyAgrum's LazyPropagation marginals."""

import statistics

import numpy as np
import pyagrum

import divergences as dv
from benchmarks.common import header, perturbed, repository_network, row, timed

NETWORKS = [
    "alarm",
    "hepar2",
    "pathfinder",
    "andes",
    "pigs",
    "water",
    "mildew",
    "barley",
    "diabetes",
    "munin",
]


def with_pyagrum(peer, p, q):
    engine = pyagrum.LazyPropagation(peer)
    engine.setNumberOfThreads(2)
    engine.makeInference()
    total = 0.0
    for name, parents in p.parents.items():
        family = [*parents, name]
        posterior = engine.jointPosterior(set(family)) if parents else engine.posterior(name)
        axes = list(posterior.names)[::-1]
        joint = posterior.toarray().transpose([axes.index(variable) for variable in family])
        ours, theirs, possible = p.tables[name], q.tables[name], joint > 0
        total += joint[possible] @ np.log(ours[possible] / theirs[possible])
    return total


def compare(name):
    p = repository_network(name)
    q, peer = perturbed(p), dv.to_pyagrum(p)
    dv.divergence(p, q, "kl")
    ours, value = timed(lambda: dv.divergence(p, q, "kl"))
    theirs, expected = timed(lambda: with_pyagrum(peer, p, q))
    np.testing.assert_allclose(value, expected, rtol=1e-9)
    row(name, 1e3 * ours, 1e3 * theirs, f"{theirs / ours:.1f}×")
    return theirs / ours


if __name__ == "__main__":
    header("Network", "Ours, ms", "pyAgrum, ms", "Ratio")
    row("geometric mean", "", "", f"{statistics.geometric_mean(map(compare, NETWORKS)):.1f}×")
