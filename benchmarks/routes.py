"""JS and TV on CHILD and ALARM, transport, long chains, and the cost of one small call."""

import numpy as np
import ot
import pyagrum

import divergences as dv
from benchmarks.common import (
    header,
    in_new_process,
    numpy_joint,
    perturbed,
    random_network,
    row,
    timed,
)


def pyagrum_seconds(p, q):
    peers = dv.to_pyagrum(p), dv.to_pyagrum(q)
    return timed(lambda: pyagrum.ExactBNdistance(*peers).compute())[0]


def warm(job):
    job()
    return timed(job)


def child():
    p = dv.load("child")
    q = perturbed(p)
    # pyAgrum's time per state grows with the variables, so a part of CHILD flatters it.
    kept = list(p.structure.names(p.structure.topological_order[:14]))
    part = dv.BayesNet(*({v: field[v] for v in kept} for field in (p.states, p.parents, p.tables)))
    peer = pyagrum_seconds(part, perturbed(part)) * p.size / part.size
    header("CHILD", "Ours, ms", "pyAgrum, s (extrapolated)", "Ratio")
    for name in ("js", "tv"):
        seconds, _ = warm(lambda name=name: dv.divergence(p, q, name))
        row(name, 1e3 * seconds, f"{peer:,.0f}", f"{peer / seconds:,.0f}×")


def alarm():
    job = "p = dv.load('alarm'); print(*timed(lambda: dv.divergence(p, perturbed(p), 'tv')))"
    printed, peak = in_new_process(job)
    header("TV on ALARM", "Seconds", "Peak MB")
    row(*map(float, printed.split()[::-1]), f"{peak:,.0f}")


def transport():
    header("Transport", "Ours, s", "`ot.emd2`, s", "Ratio")
    p = random_network(12)
    q = perturbed(p, size=0.5)
    states = np.arange(p.size)
    hamming = np.bitwise_count(states[:, None] ^ states).astype(float)
    masses = numpy_joint(p).ravel(), numpy_joint(q).ravel()
    for label, metric, costs in [
        ("W1", None, np.sqrt(hamming)),
        ("Hamming W1", "hamming", hamming),
    ]:
        ours, value = warm(lambda metric=metric: dv.divergence(p, q, "w1", metric=metric))
        peer, expected = timed(lambda costs=costs: ot.emd2(*masses, costs, numItermax=10**9))
        np.testing.assert_allclose(value, expected, rtol=1e-9)
        row(f"{label}, 4,096 states", ours, peer, f"{peer / ours:.1f}×")
    p = random_network(16)
    q = perturbed(p, size=0.5)
    row(
        "Hamming W1, 65,536 states",
        timed(lambda: dv.divergence(p, q, "w1", metric="hamming"))[0],
        "",
        "",
    )
    row("W2, 65,536 states", timed(lambda: dv.divergence(p, q, "w2"))[0], "", "")


def chains():
    header("Chain", "KL, s", "JS, s", "Local terms, s", "Peak MB above a chain of 100")
    baseline = None
    for length in (100, 10_000, 100_000):
        printed, peak = in_new_process(
            f"p, q = (dv.autoregressive({length}, [slope], [0.5]) for slope in (1.0, 1.01))\n"
            "jobs = [lambda: dv.divergence(p, q, 'kl'), lambda: dv.divergence(p, q, 'js'), "
            "lambda: dv.bound(p, q, 'kl')]\n"
            "print(*(timed(job, 3)[0] for job in jobs))"
        )
        baseline = baseline or peak
        row(f"{length:,}", *map(float, printed.split()), f"{peak - baseline:,.0f}")


def small_call():
    p = random_network(4)
    q = perturbed(p)
    ours, peer = warm(lambda: dv.divergence(p, q, "kl"))[0], pyagrum_seconds(p, q)
    header("Four variables", "Ours, µs", "pyAgrum, µs", "Ratio")
    row("KL", 1e6 * ours, 1e6 * peer, f"{peer / ours:.1f}×")


if __name__ == "__main__":
    for part in (child, small_call, transport, chains, alarm):
        part()
