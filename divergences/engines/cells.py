"""Sums of f-divergence terms over cells whose masses are listed.

Masses are an array of three rows: ln p, ln q and ln(p/q). Logarithms never underflow, so -inf
means a true zero. The third row is kept apart from the other two because it stays accurate
when p and q agree in most of their digits.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from divergences.engines.compiling import inlined, kernel
from divergences.engines.elementary import atanh_tail, exp_parts
from divergences.factors import Factors, Floats, Integers, segment_log_totals

# Cells go in tiles that fit the L1 cache: one row for each field of Cell, and one for the terms.
TILE = 256
TERMS = 8 * TILE
WORKSPACE = 9 * TILE
TILE_FUNCTION = types.float64(types.CPointer(types.float64), types.int64, types.float64)
_NO_ROWS = np.zeros(1, np.int64)


class Cell(NamedTuple):
    """One cell's masses, in the forms from which terms follow without cancellation."""

    high: float  # max(p, q)
    log_high: float
    log_ratio: float  # ln(p/q)
    spread: float  # x = |ln(p/q)|, huge but finite at a zero
    ratio: float  # min(p, q) / max(p, q) = e^-x
    drop: float  # 1 - e^-x
    root_drop: float  # 1 - e^(-x/2)
    excess: float  # e^-x - 1 + x


@inlined
def cell_at(work: Any, i: int) -> Cell:
    return Cell(
        work[i],
        work[TILE + i],
        work[2 * TILE + i],
        work[3 * TILE + i],
        work[4 * TILE + i],
        work[5 * TILE + i],
        work[6 * TILE + i],
        work[7 * TILE + i],
    )


@kernel
def fill_tile(
    work: Floats, masses: Floats, start: int, count: int, shift: tuple[float, float, float]
) -> None:
    """Expand ``count`` cells, each multiplied by the cell ``shift``, into the workspace."""
    log_ps, log_qs, log_ratios = masses[0, start:], masses[1, start:], masses[2, start:]
    for i in range(count):
        log_p, log_q = log_ps[i] + shift[0], log_qs[i] + shift[1]
        log_high = log_p if log_p > log_q else log_q
        work[TILE + i] = log_high
        work[2 * TILE + i] = log_ratios[i] + shift[2] if log_high > -math.inf else 0.0
    for i in range(count):
        spread = abs(work[2 * TILE + i])
        spread = spread if spread < 1e200 else 1e200
        root, growth, tail = exp_parts(-0.5 * spread)
        work[i] = exp_parts(work[TILE + i])[0]
        work[3 * TILE + i] = spread
        work[4 * TILE + i] = root * root
        work[5 * TILE + i] = -growth * (1.0 + root)
        work[6 * TILE + i] = -growth
        work[7 * TILE + i] = 2.0 * tail + growth * growth


@intrinsic
def sum_tile(_context: Any, address: Any, work: Any, count: Any, parameter: Any) -> Any:
    """Call a divergence's compiled tile function, so that one kernel serves any set of them."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(work)(context, builder, arguments[1]).data
        passed = [data, *arguments[2:]]
        function = ir.FunctionType(ir.DoubleType(), [value.type for value in passed])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), passed)

    return types.float64(types.int64, work, types.int64, types.float64), generate


@kernel
def cell_terms(masses: Floats, address: int, parameter: float) -> Floats:
    """Each cell's term of one divergence."""
    terms = np.empty(masses.shape[1])
    work = np.empty(WORKSPACE)
    for start in range(0, len(terms), TILE):
        count = min(TILE, len(terms) - start)
        fill_tile(work, masses, start, count, (0.0, 0.0, 0.0))
        sum_tile(address, work, count, parameter)
        for i in range(count):
            terms[start + i] = work[TERMS + i]
    return terms


@kernel
def _masses(p: Floats, q: Floats, log_p: Floats, log_q: Floats, rows: Integers) -> Floats:
    masses = np.empty((3, len(p)))
    for i in range(len(p)):
        masses[0, i], masses[1, i] = log_p[i], log_q[i]
    log_ratio = masses[2]
    for i in range(len(p)):
        contrast = (p[i] - q[i]) / (p[i] + q[i])
        near = 2.0 * (contrast + atanh_tail(contrast))
        far = 0.0 if p[i] == q[i] else log_p[i] - log_q[i]
        log_ratio[i] = near if 0.0 < abs(contrast) < 1 / 3 else far
    for row in range(len(rows) - 1):
        # Stored rows sum to 1 only within rounding, which may be all that they differ by.
        surplus = 0.0
        for i in range(rows[row], rows[row + 1]):
            surplus += p[i] - q[i]
        for i in range(rows[row], rows[row + 1]):
            log_ratio[i] -= surplus
    return masses


def masses_of(p: Factors, q: Factors, rows: Integers = _NO_ROWS) -> Floats:
    """The masses of tables with one layout. Each segment of ``rows`` is a distribution."""
    if p.given_as_logs or q.given_as_logs:
        return masses_of_logs(p.logs, q.logs)
    return _masses(p.values, q.values, p.logs, q.logs, rows)


def masses_of_logs(log_p: Floats, log_q: Floats) -> Floats:
    masses = np.stack([log_p, log_q, np.zeros_like(log_p)])
    np.subtract(log_p, log_q, out=masses[2], where=log_p != log_q)
    return masses


def differences(masses: Floats) -> Floats:
    """p - q, to full relative accuracy."""
    signed: Floats = np.exp(masses[:2].max(axis=0)) * np.expm1(-np.abs(masses[2]))
    return np.copysign(signed, masses[2])


def times(masses: Floats, others: Floats) -> Floats:
    """The product of cells. One that neither distribution reaches has ratio 1."""
    with np.errstate(invalid="ignore"):
        product = masses + others
    product[2, product[:2].max(axis=0) == -math.inf] = 0.0
    return product


def normalized(masses: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """Each segment as a pair of distributions, and the masses of the whole segments.

    Where only one of the two has mass, the other copies it.
    """
    lengths = np.diff(starts)
    totals = masses_of_logs(*(segment_log_totals(logs, starts) for logs in masses[:2]))
    spread = np.repeat(totals, lengths, axis=1)
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        if (near := (np.abs(totals[2]) < 0.3) & (totals[1] > -math.inf)).any():
            relative = np.stack([masses[0] - spread[1], masses[1] - spread[1], masses[2]])
            surplus = np.add.reduceat(differences(relative), starts[:-1])
            totals[2, near] = np.log1p(surplus[near])
            spread[2] = np.repeat(totals[2], lengths)
        shares = masses - spread
    if (totals[:2] == -math.inf).any():
        empty = spread[:2] == -math.inf
        uniform = np.repeat(-np.log(lengths), lengths)
        shares[:2] = np.where(empty, np.where(empty[::-1], uniform, shares[1::-1]), shares[:2])
        shares[2, empty.any(axis=0)] = 0.0
    return shares, totals
