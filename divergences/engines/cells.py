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
from divergences.factors import Factors, Floats, Integers

# Cells go in tiles that fit the L1 cache: six rows that give a Cell, and one for the terms.
TILE = 512
_ROW = TILE + 72  # rows a multiple of 4 KiB apart would share cache sets
TERMS = 6 * _ROW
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
    log_ratio, root, growth = work[2 * _ROW + i], work[3 * _ROW + i], work[4 * _ROW + i]
    return Cell(
        high=work[i],
        log_high=work[_ROW + i],
        log_ratio=log_ratio,
        spread=_spread(log_ratio),
        ratio=root * root,
        drop=abs(growth) * (1.0 + root),
        root_drop=abs(growth),
        excess=2.0 * work[5 * _ROW + i] + growth * growth,
    )


@inlined
def _spread(log_ratio: float) -> float:
    return abs(log_ratio) if abs(log_ratio) < 1e200 else 1e200


@inlined
def new_workspace() -> Floats:
    """Room for one tile, aligned to a cache line."""
    room = np.empty(TERMS + TILE + 8)
    return room[(64 - room.ctypes.data % 64) // 8 :]


@inlined
def fill_tile(
    work: Floats, masses: Floats, start: int, count: int, shift: tuple[float, float, float]
) -> None:
    """Expand ``count`` cells, each multiplied by the cell ``shift``, into the workspace.

    The first row, max(p, q), is left to the caller, who may have a quicker way to it.
    """
    for i in range(count):
        at = np.uint64(start + i)
        log_p, log_q = masses[0, at] + shift[0], masses[1, at] + shift[1]
        log_high = log_p if log_p > log_q else log_q
        work[_ROW + i] = log_high
        work[2 * _ROW + i] = masses[2, at] + shift[2] if log_high > -math.inf else 0.0
    for i in range(count):
        parts = exp_parts(-0.5 * _spread(work[2 * _ROW + i]))
        work[3 * _ROW + i], work[4 * _ROW + i], work[5 * _ROW + i] = parts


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
    work = new_workspace()
    for start in range(0, len(terms), TILE):
        count = min(TILE, len(terms) - start)
        fill_tile(work, masses, start, count, (0.0, 0.0, 0.0))
        for i in range(count):
            work[i] = exp_parts(work[_ROW + i])[0]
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


@inlined
def difference(log_p: float, log_q: float, log_ratio: float) -> float:
    """p - q, to full relative accuracy."""
    size = -exp_parts(log_p if log_p > log_q else log_q)[0] * exp_parts(-_spread(log_ratio))[1]
    return size if log_ratio > 0.0 else -size


@kernel
def differences(masses: Floats) -> Floats:
    signed = np.empty(masses.shape[1])
    for i in range(len(signed)):
        signed[i] = difference(masses[0, i], masses[1, i], masses[2, i])
    return signed


@inlined
def peak(logs: Floats) -> float:
    """The largest value, but finite. Two running maxima halve the wait between steps."""
    front = back = -1e300
    for i in range((len(logs) + 1) // 2):
        front, back = max(front, logs[i]), max(back, logs[np.uint64(len(logs) - 1 - i)])
    return max(front, back)


@inlined
def _log_total(logs: Floats) -> float:
    largest, total = peak(logs), 0.0
    for log in logs:
        total += exp_parts(log - largest)[0]
    return largest + math.log(total) if total else -math.inf


@kernel
def normalized(masses: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """Each segment as a pair of distributions, and the masses of the whole segments.

    Where only one of the two has mass, the other copies it.
    """
    shares, totals = np.empty_like(masses), np.empty((3, len(starts) - 1))
    for segment in range(len(starts) - 1):
        start, stop = starts[segment], starts[segment + 1]
        log_p, log_q = _log_total(masses[0, start:stop]), _log_total(masses[1, start:stop])
        has_p, has_q = log_p > -math.inf, log_q > -math.inf
        log_ratio = log_p - log_q if has_p or has_q else 0.0
        if has_p and abs(log_ratio) < 0.3:
            surplus = 0.0
            for i in range(start, stop):
                surplus += difference(masses[0, i] - log_q, masses[1, i] - log_q, masses[2, i])
            log_ratio = math.log1p(surplus)
        totals[0, segment], totals[1, segment], totals[2, segment] = log_p, log_q, log_ratio
        uniform = -math.log(stop - start)
        for i in range(start, stop):
            ours, theirs = masses[0, i] - log_p, masses[1, i] - log_q
            shares[0, i] = ours if has_p else theirs if has_q else uniform
            shares[1, i] = theirs if has_q else shares[0, i]
            shares[2, i] = masses[2, i] - log_ratio if has_p and has_q else 0.0
    return shares, totals
