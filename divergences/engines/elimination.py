"""α-divergences and JS between Bayes-nets on one DAG, exponential only in treewidth.

Each table is split into a normalized part b and a remainder, so that Σ Π (b + κd) - 1 comes out
of the pair arithmetic without a subtraction.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from divergences.catalog import SQUARED_HELLINGER, alpha_divergence
from divergences.engines.buckets import Buckets
from divergences.engines.compiling import in_threads, thread_count
from divergences.engines.inference import Query, log_partition
from divergences.engines.pair import Pair
from divergences.engines.semirings import (
    COMPLEX_PAIR,
    PAIR,
    Arithmetic,
    sum_product,
)
from divergences.factors import MAX_BYTES, Factors, Floats, segment_totals

# The trapezoid rule's error is about exp(-π / step), and its tail about exp(-π · reach).
_JS_STEP = 0.09
JS_NODES = _JS_STEP * (np.arange(112) + 0.5)


def js_from_affinities(shortfalls: Callable[[Floats], Floats]) -> float:
    """JS = ∫ 2 (1 - Re M(t)) / (cosh(πt) (1 + 4t²)) dt over t > 0, M(t) = Σ P^(½+it) Q^(½-it).

    ``shortfalls`` gives 1 - Re M at each node.
    """
    weights = 2 * _JS_STEP / (np.cosh(np.pi * JS_NODES) * (1 + 4 * JS_NODES**2))
    return min(float(weights @ shortfalls(JS_NODES)), math.log(2))


def affinity_sweeps(
    buckets: Buckets, numbers: Callable[[float], Floats], nodes: Floats, rescale: bool = False
) -> Floats:
    """The lanes of one complex elimination for each node."""

    def sweep(t: float) -> Floats:
        return sum_product(buckets, Arithmetic(COMPLEX_PAIR, 0.0, rescale), numbers(t)).total

    threads = (
        min(thread_count(), MAX_BYTES // (24 * buckets.entries)) if buckets.states > 2**14 else 1
    )
    return np.array(list(in_threads(sweep, nodes.tolist(), "Integrating JS", threads)))


def log_affinity_terms(masses: Floats, a: float) -> Floats:
    """ln(p^a q^(1-a)), leaving out the cells where either is 0."""
    common = masses[:2].min(axis=0) > -math.inf
    with np.errstate(invalid="ignore"):
        return np.where(common, masses[0] + (a - 1) * masses[2], -math.inf)


def renyi_from(a: float, alpha: float, log_affinity: Callable[[], float]) -> float:
    """The Rényi divergence, from the α-divergence while that keeps enough digits."""
    excess = a * (a - 1) * alpha
    return (math.log1p(excess) if abs(excess) < 0.5 else log_affinity()) / (a - 1)


class Elimination:
    """The divergences of one pair that elimination reaches."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.layout, self.masses = pair.conditionals

    @cached_property
    def buckets(self) -> Buckets:
        return self.pair.buckets if self.pair.one_dag else Buckets(self.layout)

    def alpha(self, a: float) -> float:
        """(Σ P^a Q^(1-a) - 1) / (a (a - 1)), and its limits KL and reverse KL."""
        if self._is_infinite(a):
            return math.inf
        kappa = a * (a - 1)
        terms = alpha_divergence(a).terms(self.masses)
        if kappa >= 0:
            # Whatever is infinite here lies behind parents that never occur.
            terms[self._unsupported(a)] = 0.0
        if kappa <= 0:
            shares = [(w, logs) for w, logs in zip((a, 1 - a), self.masses, strict=False) if w]
            base = sum(weight * np.exp(logs) for weight, logs in shares)
            value = self._remainder(base, terms, kappa)
            return min(value, -1 / kappa) if kappa else value
        log_affinity = self._log_affinity(a)
        with np.errstate(over="ignore", invalid="ignore"):
            direct = float(np.expm1(log_affinity)) / kappa
            if log_affinity > 0.1:
                return direct
            excess = segment_totals(terms, self.layout.rows)
            base = np.exp(log_affinity_terms(self.masses, a) - np.log1p(kappa * excess))
            value = self._remainder(base, base * excess, kappa)
        return value if math.isfinite(value) else max(direct, 0.0)

    def renyi(self, a: float) -> float:
        if self._is_infinite(a):
            return math.inf
        return renyi_from(a, self.alpha(a), lambda: self._log_affinity(a))

    def jensen_shannon(self) -> float:
        log_p, log_q, log_ratio = self.masses
        mean, root = (np.exp(log_p) + np.exp(log_q)) / 2, np.exp((log_p + log_q) / 2)
        hellinger = SQUARED_HELLINGER.terms(self.masses)
        log_ratio = np.where(np.isfinite(log_ratio), log_ratio, 0.0)
        pair = self.pair
        buckets = Buckets(pair.layout, len(JS_NODES)) if pair.one_dag else self.buckets

        def numbers(t: float) -> Floats:
            # √(pq) e^(it ln(p/q)) - (p + q)/2, with its real part as a sum of like signs.
            real = -hellinger - 2 * root * np.sin(t / 2 * log_ratio) ** 2
            return np.stack([mean, real, root * np.sin(t * log_ratio)], axis=1)

        return js_from_affinities(
            lambda nodes: np.abs(affinity_sweeps(buckets, numbers, nodes)[:, 1])
        )

    def _remainder(self, base: Floats | int, remainder: Floats, kappa: float) -> float:
        numbers = np.empty((len(remainder), 2))
        numbers[:, 0], numbers[:, 1] = base, remainder
        return float(sum_product(self.buckets, Arithmetic(PAIR, kappa), numbers).total[1])

    def _log_affinity(self, a: float) -> float:
        terms = Factors(self.layout, log_affinity_terms(self.masses, a), logs=True)
        return log_partition(terms, self.buckets)

    def _unsupported(self, a: float) -> np.ndarray:
        return np.asarray(self.masses[2] == (math.inf if a >= 1 else -math.inf))

    def _is_infinite(self, a: float) -> bool:
        """Whether the model with the positive power reaches an entry that the other forbids."""
        if 0 < a < 1 or not (unsupported := self._unsupported(a)).any():
            return False
        tables = np.flatnonzero(np.logical_or.reduceat(unsupported, self.layout.offsets[:-1]))
        support = (self.masses[0 if a >= 1 else 1] > -math.inf).astype(np.float64)
        query = Query(self.layout, [self.layout.scopes[table] for table in tables])
        reached = query.marginals(Factors(self.layout, support)).logs > -math.inf
        _, entries = self.layout.select(tables.tolist(), range(len(self.layout.cards)))
        return bool((reached & unsupported[entries]).any())
