"""KL, reverse KL, H², JS and TV in one pass over 2^22 states, beside pyAgrum and NumPy."""

import numpy as np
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

NAMES = ["kl", "rkl", "h2", "js", "tv"]


def with_numpy(p, q):
    p, q = numpy_joint(p).ravel(), numpy_joint(q).ravel()
    log_p, log_q, log_mean = np.log(p), np.log(q), np.log((p + q) / 2)
    ratio = log_p - log_q
    js = (p @ (log_p - log_mean) + q @ (log_q - log_mean)) / 2
    return [p @ ratio, -q @ ratio, 1 - np.sqrt(p * q).sum(), js, np.abs(p - q).sum() / 2]


def compare(label, p):
    q = perturbed(p)
    dv.divergences(p, q, NAMES, method="enumeration")
    ours, values = timed(lambda: dv.divergences(p, q, NAMES, method="enumeration"))
    plain, expected = timed(lambda: with_numpy(p, q))
    peers = dv.to_pyagrum(p), dv.to_pyagrum(q)
    peer, bits = timed(lambda: pyagrum.ExactBNdistance(*peers).compute())
    np.testing.assert_allclose(list(values.values()), expected, rtol=1e-9)
    np.testing.assert_allclose(values["kl"], bits["klPQ"] * np.log(2), rtol=1e-9)
    per_state = [1e9 * seconds / p.size for seconds in (ours, plain, peer)]
    row(label, *per_state, f"{plain / ours:.0f}×", f"{peer / ours:,.0f}×")


if __name__ == "__main__":
    header("Network", "Ours, ns a state", "NumPy", "pyAgrum", "Against NumPy", "Against pyAgrum")
    compare("22 bits, chain", dv.autoregressive(22, [1.0], [0.5]))
    compare("22 bits, up to 3 parents", random_network(22, 3, seed=1))
    compare("22 bits, up to 6 parents", random_network(22, 6, seed=2))
    compare("11 variables of 4 states", random_network(11, 3, card=4, seed=3))

    header("States", "Peak memory of the process, MB")
    for bits in (22, 30):
        job = f"p = random_network({bits})\n"
        job += f"dv.divergences(p, perturbed(p), {NAMES}, method='enumeration')"
        row(f"2^{bits}", f"{in_new_process(job)[1]:.1f}")
