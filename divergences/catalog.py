"""The divergences, one record each. To add an f-divergence, write its record here.

Logarithms are natural, and D(P, Q) = Σ Q f(P/Q). Formulas take ``xp``, the module whose ``log``,
``exp``, ``sqrt`` and ``tanh`` they use, so one spelling serves sympy, mpmath, NumPy and torch.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numba

from divergences.custom import CustomDivergence, f_divergence
from divergences.engines import cells
from divergences.engines.cells import TERMS, Cell, cell_at
from divergences.engines.compiling import CACHE, inlined
from divergences.engines.elementary import atanh_tail, exp_parts
from divergences.errors import InputError, listing
from divergences.factors import Floats
from divergences.formulas import parse_formula

Formula = Callable[[Any, Any], Any]
Term = Callable[[Cell, float], float]

MAX_ORDER = 1e6
_compiling = threading.Lock()


@dataclass(frozen=True)
class Theorem:
    """A proved bound: joint <= alpha * local_sum."""

    alpha: float
    source: str


@dataclass(frozen=True, repr=False)
class FDivergence:
    """An f-divergence of the paper's Table 2."""

    name: str
    label: str
    generator: Formula  # f(t)
    at_zero: float  # f(0)
    at_infinity: float  # the limit of f(t)/t
    activation: Formula  # f'(e^v): a critic's score, whose best v is ln(p/q)
    conjugate: Formula  # the convex conjugate f* at activation(v)
    term: Term  # q f(p/q) - f'(1)(p - q) for one cell: never negative, and free of cancellation
    theorem: Theorem | None = None
    parameter: float = 0.0  # passed to term
    alpha_sum: tuple[tuple[float, float], ...] = ()  # (weight, a), if it is a sum of α-divergences

    @property
    def address(self) -> int:
        """Where the compiled term is, for the kernels."""
        with _compiling:  # the loser of a race would be freed, and its address with it
            return int(_tile_function(self.term).address)

    def __repr__(self) -> str:
        return f"<f-divergence: {self.label}>"

    def terms(self, masses: Floats) -> Floats:
        return cells.cell_terms(masses, self.address, self.parameter)


@dataclass(frozen=True)
class Renyi:
    """ln(Σ P^a Q^(1-a)) / (a - 1), for an order a > 0."""

    name: str
    label: str
    order: float
    theorem = None


@dataclass(frozen=True)
class Wasserstein:
    """The p-Wasserstein distance, not raised to any power."""

    name: str
    label: str
    order: float

    def theorem(self, diameter: float, step: float) -> Theorem:
        """On a finite grid whose smallest step in any variable is ``step``."""
        return Theorem(2 ** (1 / self.order) * diameter / step, "Corollary 7")


@cache
def _tile_function(term: Term) -> Any:
    # This stays beside the terms because numba's cache watches only the defining file.
    def tile_function(work: Any, count: int, parameter: float) -> float:
        total = 0.0
        for i in range(count):
            work[TERMS + i] = value = term(cell_at(work, i), parameter)
            total += value
        return total

    tile_function.__qualname__ += term.__name__
    return numba.cfunc(cells.TILE_FUNCTION, cache=CACHE, fastmath={"reassoc"})(tile_function)


@inlined
def _kl_toward(cell: Cell, log_ratio: float) -> float:
    """The KL term, for ln(p/q) or for its negative."""
    near = cell.drop * cell.spread - cell.excess
    below = near if cell.spread < 1.0 else cell.drop - cell.ratio * cell.spread
    finite = cell.high * (cell.excess if log_ratio > 0.0 else below)
    return math.inf if log_ratio == math.inf else finite


@inlined
def _kl(cell: Cell, _: float) -> float:
    return _kl_toward(cell, cell.log_ratio)


KL = FDivergence(
    "kl",
    "KL",
    generator=lambda t, xp: t * xp.log(t),
    at_zero=0.0,
    at_infinity=math.inf,
    activation=lambda v, xp: 1 + v,
    conjugate=lambda v, xp: xp.exp(v),
    term=_kl,
    theorem=Theorem(1.0, "Theorem 3"),
    alpha_sum=((1.0, 1.0),),
)


@inlined
def _reverse_kl(cell: Cell, _: float) -> float:
    return _kl_toward(cell, -cell.log_ratio)


REVERSE_KL = FDivergence(
    "rkl",
    "reverse KL",
    generator=lambda t, xp: -xp.log(t),
    at_zero=math.inf,
    at_infinity=0.0,
    activation=lambda v, xp: -xp.exp(-v),
    conjugate=lambda v, xp: v - 1,
    term=_reverse_kl,
    theorem=Theorem(1.0, "Theorem 3"),
    alpha_sum=((1.0, 0.0),),
)


@inlined
def _symmetric_kl(cell: Cell, _: float) -> float:
    return math.inf if abs(cell.log_ratio) == math.inf else cell.high * cell.drop * cell.spread


SYMMETRIC_KL = FDivergence(
    "skl",
    "SKL",
    generator=lambda t, xp: (t - 1) * xp.log(t),
    at_zero=math.inf,
    at_infinity=math.inf,
    activation=lambda v, xp: v + 1 - xp.exp(-v),
    conjugate=lambda v, xp: v + xp.exp(v) - 1,
    term=_symmetric_kl,
    theorem=Theorem(1.0, "Corollary 4"),
    alpha_sum=((1.0, 1.0), (1.0, 0.0)),
)


@inlined
def _jensen_shannon(cell: Cell, _: float) -> float:
    # ln(2 / (1 + ratio)) = 2 atanh(y), and the first-order parts are cancelled by hand.
    drop = cell.drop
    y = drop / (4.0 - drop)
    quadratic = y * drop * (3.0 - drop) - cell.ratio * cell.excess
    return cell.high * (0.5 * quadratic + (2.0 - drop) * atanh_tail(y))


JENSEN_SHANNON = FDivergence(
    "js",
    "JS",
    generator=lambda t, xp: (t * xp.log(2 * t / (t + 1)) + xp.log(2 / (t + 1))) / 2,
    at_zero=math.log(2) / 2,
    at_infinity=math.log(2) / 2,
    activation=lambda v, xp: -xp.log((1 + xp.exp(-v)) / 2) / 2,
    conjugate=lambda v, xp: xp.log((1 + xp.exp(v)) / 2) / 2,
    term=_jensen_shannon,
    theorem=Theorem(1.0, "Corollary 5, sharpened from 1/ln 2"),
)


@inlined
def _hellinger(cell: Cell, _: float) -> float:
    return 0.5 * cell.high * cell.root_drop * cell.root_drop


SQUARED_HELLINGER = FDivergence(
    "h2",
    "H²",
    generator=lambda t, xp: (xp.sqrt(t) - 1) ** 2 / 2,
    at_zero=0.5,
    at_infinity=0.5,
    activation=lambda v, xp: (1 - xp.exp(-v / 2)) / 2,
    conjugate=lambda v, xp: (xp.exp(v / 2) - 1) / 2,
    term=_hellinger,
    theorem=Theorem(1.0, "Theorem 2"),
    alpha_sum=((0.25, 0.5),),
)


@inlined
def _total_variation(cell: Cell, _: float) -> float:
    return 0.5 * cell.high * cell.drop


TOTAL_VARIATION = FDivergence(
    "tv",
    "TV",
    generator=lambda t, xp: abs(t - 1) / 2,
    at_zero=0.5,
    at_infinity=0.5,
    # f' jumps at 1, so this smooth score is best only in the limit of large |v|.
    activation=lambda v, xp: xp.tanh(v) / 2,
    conjugate=lambda v, xp: xp.tanh(v) / 2,
    term=_total_variation,
    theorem=Theorem(2.0, "Theorem 6"),
)


@inlined
def _pearson(cell: Cell, direction: float) -> float:
    log_scale = cell.log_high + (cell.spread if direction * cell.log_ratio > 0.0 else 0.0)
    return exp_parts(log_scale)[0] * cell.drop * cell.drop


PEARSON = FDivergence(
    "chi2",
    "χ²",
    generator=lambda t, xp: (t - 1) ** 2,
    at_zero=1.0,
    at_infinity=math.inf,
    activation=lambda v, xp: 2 * (xp.exp(v) - 1),
    conjugate=lambda v, xp: xp.exp(2 * v) - 1,
    term=_pearson,
    parameter=1.0,
    alpha_sum=((2.0, 2.0),),
)

REVERSE_PEARSON = FDivergence(
    "rchi2",
    "reverse χ²",
    generator=lambda t, xp: 1 / t - t,
    at_zero=math.inf,
    at_infinity=-1.0,
    activation=lambda v, xp: -xp.exp(-2 * v) - 1,
    conjugate=lambda v, xp: -2 * xp.exp(-v),
    term=_pearson,
    parameter=-1.0,
    alpha_sum=((2.0, -1.0),),
)


@inlined
def _alpha(cell: Cell, a: float) -> float:
    # The powers of the smaller and the larger mass in p^a q^(1-a).
    low, high = (1.0 - a, a) if cell.log_ratio > 0.0 else (a, 1.0 - a)
    power = exp_parts(cell.log_high - low * cell.spread)[0]
    far = cell.high * (high + low * cell.ratio) - power
    # Expanding about the nearer KL keeps the accuracy as a approaches 0 or 1.
    exponent = -low * cell.spread if low < 0.5 else high * cell.spread
    tail = cell.high * exp_parts(exponent)[2]
    kl = _kl_toward(cell, 1.0 if low < 0.5 else -1.0)
    near = low * kl - tail if low < 0.5 else high * kl - cell.ratio * tail
    return (near if abs(exponent) < 1.0 else far) / (low * high)


@lru_cache(maxsize=256)
def alpha_divergence(a: float) -> FDivergence:
    """(Σ P^a Q^(1-a) - 1) / (a (a - 1)), which is KL at a = 1 and reverse KL at a = 0."""
    name, label = f"alpha:{a:.15g}", f"α-divergence ({a:.15g})"
    if a in (0, 1):
        return replace(KL if a else REVERSE_KL, name=name, label=label)
    return FDivergence(
        name,
        label,
        generator=lambda t, xp: (t**a - 1) / (a * (a - 1)),
        at_zero=1 / (a * (1 - a)) if a > 0 else math.inf,
        at_infinity=0.0 if a < 1 else math.inf,
        activation=lambda v, xp: xp.exp((a - 1) * v) / (a - 1),
        conjugate=lambda v, xp: (xp.exp(a * v) + 1 / (a - 1)) / a,
        term=_alpha,
        theorem=Theorem(1.0, "Theorem 2, extended to 0 < α < 1") if 0 < a < 1 else None,
        parameter=a,
        alpha_sum=((1.0, a),),
    )


Divergence = FDivergence | CustomDivergence | Renyi | Wasserstein

NAMED: dict[str, Divergence] = {
    record.name: record
    for record in (
        SQUARED_HELLINGER,
        KL,
        REVERSE_KL,
        SYMMETRIC_KL,
        JENSEN_SHANNON,
        TOTAL_VARIATION,
        PEARSON,
        REVERSE_PEARSON,
        Wasserstein("w1", "W₁", 1.0),
        Wasserstein("w2", "W₂", 2.0),
    )
}


def ceiling(record: Divergence) -> float:
    """The value on disjoint supports, which no pair exceeds."""
    if isinstance(record, Renyi | Wasserstein) or math.isnan(record.at_zero + record.at_infinity):
        return math.inf
    return record.at_zero + record.at_infinity


def lookup(name: Any) -> Divergence:
    """The record of a name such as ``"js"`` or ``"alpha:0.3"``, or of a user's own generator."""
    if isinstance(name, Divergence):
        return name
    if callable(name) or hasattr(name, "free_symbols"):
        return f_divergence(name)
    spelled = str(name).strip().lower()
    if spelled in NAMED:
        return NAMED[spelled]
    family, _, text = spelled.partition(":")
    if family.strip() == "f":
        return f_divergence(parse_formula(text), name=spelled)
    if family not in ("alpha", "renyi", "wasserstein"):
        raise InputError(
            f"unknown divergence {name!r}; the names are {listing(NAMED)}, "
            "'alpha:A', 'renyi:A', 'wasserstein:P' and 'f:FORMULA'"
        )
    try:
        order = float(text)
    except ValueError:
        order = math.nan
    if not abs(order) <= MAX_ORDER:
        raise InputError(f"{name!r} needs a number within ±{MAX_ORDER:g}, as in '{family}:2'")
    if family == "alpha":
        return alpha_divergence(order)
    if family == "renyi":
        if order <= 0:
            raise InputError(f"the order of a Rényi divergence must be positive, not {order:g}")
        label = f"Rényi ({order:.15g})"
        return (
            replace(KL, name=spelled, label=label) if order == 1 else Renyi(spelled, label, order)
        )
    if order < 1:
        raise InputError(f"the order of a Wasserstein distance must be at least 1, not {order:g}")
    return Wasserstein(spelled, f"W{order:g}", order)
