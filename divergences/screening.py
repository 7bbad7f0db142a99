"""Whether the subadditivity theorems cover a given choice of neighborhoods.

The paper's induction (Theorem 1, Appendix D.1) removes a block of variables that one
neighborhood screens off from the rest, under both models, and pays that neighborhood's term
for it. The theorems apply if such steps remove every variable and use no neighborhood twice.
"""

from collections.abc import Sequence

from divergences.errors import listing
from divergences.graphs import Scope, Structure


class _Marginal:
    """The factorization that is left of a model as variables are summed out."""

    def __init__(self, structure: Structure) -> None:
        self.scopes = [set(scope) for scope in structure.scopes]
        # A conditional distribution sums to 1 over its heads. A potential's head never goes.
        self.heads = [{scope[-1] if structure.directed else -1} for scope in structure.scopes]
        self.touching: list[set[int]] = [set() for _ in structure.variables]
        for factor, scope in enumerate(structure.scopes):
            for variable in scope:
                self.touching[variable].add(factor)

    def screens(self, block: set[int], within: set[int]) -> bool:
        return all(self.scopes[f] <= within for v in block for f in self.touching[v])

    def sum_out(self, block: set[int]) -> None:
        remaining = set(block)
        while remaining:
            # Childless variables go first, since they leave nothing behind.
            variable = min(remaining, key=lambda v: len(self.touching[v]))
            remaining.remove(variable)
            scope: set[int] = set()
            heads: set[int] = set()
            for factor in list(self.touching[variable]):
                scope |= self.scopes[factor]
                heads |= self.heads[factor]
                for member in self.scopes[factor]:
                    self.touching[member].remove(factor)
            if heads - {variable}:
                for member in scope - {variable}:
                    self.touching[member].add(len(self.scopes))
                self.scopes.append(scope - {variable})
                self.heads.append(heads - {variable})


def obstacle(structures: Sequence[Structure], scopes: Sequence[Scope]) -> str | None:
    """Why the induction fails on these neighborhoods, or None if it goes through."""
    variables = structures[0].variables
    holders: list[set[int]] = [set() for _ in variables]
    for index, scope in enumerate(scopes):
        for variable in scope:
            holders[variable].add(index)
    if missing := [name for name, held in zip(variables, holders, strict=True) if not held]:
        return f"no neighborhood holds {listing(missing)}"
    if any(len(scope) == len(variables) for scope in scopes):
        return None

    marginals = [_Marginal(structure) for structure in structures]
    unused = {index: set(scope) for index, scope in enumerate(scopes)}

    def own(index: int) -> set[int]:
        return {variable for variable in unused[index] if len(holders[variable]) == 1}

    def retire(index: int) -> list[int]:
        """Use up a neighborhood, and return those that now hold a variable alone."""
        members = unused.pop(index)
        for variable in members:
            holders[variable].remove(index)
        return [next(iter(holders[v])) for v in sorted(members) if len(holders[v]) == 1]

    pending = list(unused)
    while unused:
        before = len(unused)
        while pending:
            index = pending.pop()
            block = own(index) if index in unused else set()
            if block and all(marginal.screens(block, unused[index]) for marginal in marginals):
                for marginal in marginals:
                    marginal.sum_out(block)
                pending += retire(index)
        if len(unused) == before:
            # A term is never negative, so a neighborhood that others cover may go unused.
            spare = sorted((i for i in unused if not own(i)), key=lambda i: len(unused[i]))
            if not spare:
                break
            for index in spare:
                if len(set.intersection(*(holders[v] for v in unused[index]))) > 1:
                    retire(index)
            if len(unused) == before:
                retire(spare[0])
        pending = list(unused)
    if not unused:
        return None
    stuck = [name for name, held in zip(variables, holders, strict=True) if held]
    return f"under these models' graphs, the neighborhoods do not screen off {listing(stuck)}"
