"""Total variation by sorting, in about the square root of the joint's size.

Given a separator, P = a·c and Q = b·d over two independent sides. With both sides sorted by
ratio, Σ max(a·c - b·d, 0) is one merge with running sums.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from divergences.engines.buckets import Buckets
from divergences.engines.cells import differences, normalized, times
from divergences.engines.compiling import in_threads, kernel, thread_count
from divergences.engines.enumeration import list_masses, quickest_walk
from divergences.engines.pair import Paired
from divergences.factors import Floats, Integers, Layout
from divergences.graphs import adjacency

BYTES_PER_ENTRY = 200
_SIDE_ENTRIES = 2**23
_BATCH_ENTRIES = 2**16
_CLIMBS = 4


class Split(NamedTuple):
    entries: int  # listed over all values of the separator
    held: int  # listed at one value
    separator: list[int]
    larger: list[int]
    smaller: list[int]


def _members(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def best_split(layout: Layout, buckets: Buckets) -> Split:
    """Climb from the best separators of the elimination tree. Sets are bit masks."""
    count = len(layout.cards)
    links = [sum(1 << v for v in around) for around in adjacency(count, layout.scopes)]

    @cache
    def size(mask: int) -> int:
        return math.prod(layout.shape(_members(mask)))

    def components(left: int) -> Iterator[int]:
        while left:
            found = frontier = left & -left
            while frontier:
                around = 0
                for variable in _members(frontier):
                    around |= links[variable]
                frontier = around & left & ~found
                found |= frontier
            left &= ~found
            yield found

    def sides(separator: int) -> list[int]:
        halves = [0, 0]
        for part in sorted(components(~separator & (1 << count) - 1), key=size, reverse=True):
            halves[1] |= part
            halves.sort(key=size, reverse=True)
        return halves

    @cache
    def cost(separator: int) -> int:
        held = sum(map(size, sides(separator)))
        # Past the memory limit, the penalty outgrows what a smaller separator saves.
        return size(separator) * (held + 16) * (1 + held // _SIDE_ENTRIES) ** 2

    messages = buckets.tables.scopes[len(buckets.layout.scopes) :]
    seeds = sorted({sum(1 << v for v in scope) for scope in messages}, key=cost)

    def climb(separator: int) -> int:
        toggled = [separator ^ 1 << variable for variable in range(count)]
        best = min([separator, *toggled, *(separator | seed for seed in seeds)], key=cost)
        if best == separator and cost(best) > 2**24:
            swapped = (m ^ 1 << v for m in toggled for v in _members(separator))
            best = min([separator, *swapped], key=cost)
        return separator if best == separator else climb(best)

    separator = min(map(climb, seeds[:_CLIMBS]), key=cost)
    larger, smaller = sides(separator)
    held = size(larger) + size(smaller)
    return Split(
        size(separator) * held, held, *(list(_members(m)) for m in (separator, larger, smaller))
    )


@kernel
def _merge(
    order: Integers, ratio: Floats, b: Floats, a_less_b: Floats,
    other_order: Integers, other_ratio: Floats, c: Floats, c_less_d: Floats,
) -> float:  # fmt: skip
    """Σ (a·c - b·d) where that is positive. Each row of an order is one value of the separator."""
    total = lost = 0.0
    for value in range(len(order)):
        start, other_start = value * order.shape[1], value * other_order.shape[1]
        unseen = other_order.shape[1]
        mass = surplus = 0.0
        for place in order[value]:
            i = start + place
            while unseen:
                j = other_start + other_order[value, unseen - 1]
                if other_ratio[j] <= -ratio[i]:
                    break
                mass, surplus, unseen = mass + c[j], surplus + c_less_d[j], unseen - 1
            term = a_less_b[i] * mass + b[i] * surplus + lost
            lost = term - ((total + term) - total)
            total += term
    return total


class _Side:
    """The masses of one side, for runs of the separator's values."""

    def __init__(
        self, joint: Paired, tables: list[int], separator: list[int], own: list[int]
    ) -> None:
        self.layout, entries = joint.layout.select(tables, separator + own)
        self.masses = np.ascontiguousarray(joint.masses[:, entries])
        self.walk = quickest_walk(self.layout, fixed=len(separator))
        self.rows_per_value = self.walk.rows // math.prod(joint.layout.shape(separator))
        self.size = math.prod(joint.layout.shape(own))

    def listed(self, first: int, last: int) -> Floats:
        rows = range(first * self.rows_per_value, last * self.rows_per_value)
        return list_masses(self.layout, self.masses, self.walk, rows)

    def order(self, masses: Floats) -> Integers:
        return np.argsort(masses[2].reshape(-1, self.size), axis=1)


def total_variation(joint: Paired, split: Split) -> float:
    scopes, small = joint.layout.scopes, set(split.smaller)
    outside = [table for table, scope in enumerate(scopes) if small.isdisjoint(scope)]
    inside = [table for table, scope in enumerate(scopes) if not small.isdisjoint(scope)]
    larger = _Side(joint, outside, split.separator, split.larger)
    smaller = _Side(joint, inside, split.separator, split.smaller)
    values, step = split.entries // split.held, max(1, _BATCH_ENTRIES // split.held)

    def piece(first: int) -> float:
        last = min(first + step, values)
        # With one side a conditional distribution, no term exceeds the mass that it stands for.
        starts = smaller.size * np.arange(last - first + 1)
        right, weights = normalized(smaller.listed(first, last), starts)
        left = times(larger.listed(first, last), np.repeat(weights, larger.size, axis=1))
        return _merge(
            *(larger.order(left), left[2], np.exp(left[1]), differences(left)),
            *(smaller.order(right), right[2], np.exp(right[0]), differences(right)),
        )

    threads = min(thread_count(), 2 * _SIDE_ENTRIES // split.held)
    total = math.fsum(in_threads(piece, range(0, values, step), "Sorting for TV", threads))
    return min(max(total, 0.0), 1.0)
