"""The two generators."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

import divergences as dv
from divergences.graphs import Scope, Structure
from gan.data.columns import Categorical, Column, Numeric
from gan.networks.heads import Categories, Head, Mixture
from gan.networks.layers import ALL, Features, Lookup, Stack, batches
from gan.settings import Settings

# A family gets a table if it has this many rows for each of its cells.
_ROWS_PER_CELL = 12
_MAX_TABLE_CELLS = 2**14


def tabulated(columns: Sequence[Column], dag: Structure, rows: int) -> list[int]:
    """The categorical variables whose parents are categorical and have few settings."""
    limit = min(max(rows // _ROWS_PER_CELL, 16), _MAX_TABLE_CELLS)
    chosen = []
    for family in dag.scopes:
        sizes = [column.size for v in family if isinstance(column := columns[v], Categorical)]
        if len(sizes) == len(family) and (len(family) == 1 or math.prod(sizes) <= limit):
            chosen.append(family[-1])
    return chosen


def _head(columns: Sequence[Column], settings: Settings) -> Head:
    return (
        Mixture(columns, settings.components)
        if isinstance(columns[0], Numeric)
        else Categories(columns)
    )


class Block(nn.Module):
    """The networks of several variables, each of which sees only its parents."""

    def __init__(
        self,
        families: Sequence[Scope],
        columns: Sequence[Column],
        features: Features,
        is_table: bool,
        settings: Settings,
        rng: torch.Generator,
    ) -> None:
        super().__init__()
        self.variables = [family[-1] for family in families]
        self.head = _head([columns[v] for v in self.variables], settings)
        self.is_table, self._features = is_table, features
        self.hidden = [settings.hidden] * settings.layers
        seen = [features.of(family[:-1]) for family in families]
        self._fan_ins, self.places = list(map(len, seen)), features.padded(seen)
        # For a table, the parents' states are the digits of its row's number.
        width = max(map(len, families))
        sizes = [[len(features.places[v]) for v in family[:-1]] for family in families]
        self._parents = torch.tensor([[*f[:-1], *[f[-1]] * (width - len(f) + 1)] for f in families])
        strides = (
            [[math.prod(s[i + 1 :]) * (i < len(s)) for i in range(width)] for s in sizes]
            if is_table
            else []
        )
        self._strides = torch.tensor(strides)
        self.table_rows = max(map(math.prod, sizes)) if is_table else 0
        self.network = self.new_network(self.head.outputs, rng)
        inputs = map(math.prod, sizes) if is_table else self._fan_ins
        outputs = [getattr(columns[v], "size", self.head.outputs) for v in self.variables]
        self.own_sizes = list(zip(inputs, outputs, strict=True))

    def new_network(self, outputs: int, rng: torch.Generator) -> nn.Module:
        """Networks on the same inputs: the generator's own, or its critics."""
        if self.is_table:
            return Lookup(len(self.variables), self.table_rows, outputs)
        return Stack(self._fan_ins, self.hidden, outputs, rng)

    def inputs(self, values: Tensor, members: slice = ALL) -> Tensor:
        if self.is_table:
            return (values[self._parents[members]].long() * self._strides[members, :, None]).sum(1)
        return self._features(values, self.places[members])

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        return self.head.prepared(self.network(inputs, members), members)


class GraphGenerator(nn.Module):
    """Each variable comes from its parents and its own noise, so the result factorizes."""

    def __init__(
        self,
        columns: Sequence[Column],
        dag: Structure,
        tables: Sequence[int],
        settings: Settings,
        rng: torch.Generator,
    ) -> None:
        super().__init__()
        self.features = Features(columns)
        widths = [len(places) for places in self.features.places]
        inputs = [sum(widths[v] for v in family[:-1]) for family in dag.scopes]
        rows = [math.prod(widths[v] for v in family[:-1]) for family in dag.scopes]

        def network_cost(group: Sequence[int]) -> int:
            ends = max(inputs[v] for v in group) + 4 * max(widths[v] for v in group)
            return settings.hidden * (settings.hidden + ends)

        def table_cost(group: Sequence[int]) -> int:
            return max(rows[v] for v in group) * max(widths[v] for v in group)

        others = sorted(set(range(len(columns))) - set(tables))
        groups = [(group, True) for group in batches(tables, table_cost)]
        for kind in (Categorical, Numeric):
            members = [v for v in others if isinstance(columns[v], kind)]
            groups += [(group, False) for group in batches(members, network_cost)]
        self.blocks: list[Block] = [
            Block([dag.scopes[v] for v in group], columns, self.features, is_table, settings, rng)
            for group, is_table in groups
        ]
        # How many standard errors make held-out rows reject newer weights. A table cannot overfit.
        self.leniency = torch.full((len(columns),), 2.0)
        self.leniency[list(tables)] = 5.0
        self.registered = nn.ModuleList(self.blocks)
        self.home = {v: (block, i) for block in self.blocks for i, v in enumerate(block.variables)}

    def held_out_losses(self, values: Tensor, targets: Tensor, rng: torch.Generator) -> Tensor:
        """For each variable and row, minus the log-probability given the real parents."""
        losses = torch.empty_like(targets)
        for block in self.blocks:
            outputs = block(block.inputs(values))
            losses[block.variables] = -block.head.log_prob(outputs, targets[block.variables])
        return losses

    def adopt(self, source: GraphGenerator, chosen: Tensor) -> None:
        """Take the weights of the chosen variables from another generator."""
        for ours, theirs in zip(self.blocks, source.blocks, strict=True):
            for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
                own.copy_(torch.where(chosen[ours.variables, None, None], other, own))

    def _own_weights(self) -> Iterator[tuple[str, Tensor]]:
        """Views of each variable's weights without padding, which do not depend on the batching."""
        for variable, (block, member) in self.home.items():
            inputs, outputs = block.own_sizes[member]
            for name, weights in block.network.named_parameters():
                own = weights.detach()[member]
                own = own[:outputs] if name in ("table", "last", "shortcut", "offset") else own
                reads_inputs = name in ("table", "shortcut", "weights.0") or (
                    name == "last" and not block.hidden
                )
                yield f"{variable}.{name}", own[:, :inputs] if reads_inputs else own

    def portable_weights(self) -> dict[str, Tensor]:
        return {name: weights.clone() for name, weights in self._own_weights()}

    def load_portable_weights(self, saved: dict[str, Tensor]) -> None:
        for name, weights in self._own_weights():
            weights.copy_(saved[name].view_as(weights))

    def relaxed(self, values: Tensor, temperature: float, rng: torch.Generator) -> Tensor:
        """The features of a generated child for each variable, given its real parents."""
        drawn = [b.head.relaxed(b(b.inputs(values)), temperature, rng) for b in self.blocks]
        return _as_features(drawn, [block.variables for block in self.blocks], self.features)


class MlpGenerator(nn.Module):
    """The paper's generator: one network from noise to a whole row. It need not factorize."""

    def __init__(
        self,
        columns: Sequence[Column],
        sets: Sequence[Scope],
        settings: Settings,
        rng: torch.Generator,
    ) -> None:
        super().__init__()
        self.features, self.sets, self.leniency = Features(columns), sets, 0.0
        kinds = (
            [v for v, c in enumerate(columns) if isinstance(c, kind)]
            for kind in (Categorical, Numeric)
        )
        self.groups = list(filter(None, kinds))
        self.heads = [_head([columns[v] for v in group], settings) for group in self.groups]
        self._sizes = [
            len(g) * head.outputs for g, head in zip(self.groups, self.heads, strict=True)
        ]
        self.noise = min(max(8, len(columns)), 64)
        hidden = [4 * settings.hidden] * settings.layers
        self.network = Stack([self.noise], hidden, sum(self._sizes), rng)
        # From the zero function, no gradient would lead toward using the noise.
        nn.init.normal_(self.network.shortcut, std=0.5 / math.sqrt(self.noise), generator=rng)

    def _outputs(self, rows: int, rng: torch.Generator) -> list[Tensor]:
        raw = self.network(torch.randn(1, self.noise, rows, generator=rng))[0].split(self._sizes)
        return [
            h.prepared(part.unflatten(0, (-1, h.outputs)))
            for h, part in zip(self.heads, raw, strict=True)
        ]

    def draw(self, rows: int, rng: torch.Generator) -> Tensor:
        values = torch.empty(len(self.features.places), rows)
        for group, head, outputs in zip(
            self.groups, self.heads, self._outputs(rows, rng), strict=True
        ):
            values[group] = head.draw(outputs, rng)
        return values

    def relaxed(self, values: Tensor, temperature: float, rng: torch.Generator) -> Tensor:
        outputs = self._outputs(values.shape[1], rng)
        drawn = [
            h.relaxed(own, temperature, rng) for h, own in zip(self.heads, outputs, strict=True)
        ]
        return _as_features(drawn, self.groups, self.features)

    def held_out_losses(self, values: Tensor, targets: Tensor, rng: torch.Generator) -> Tensor:
        """With no density to score, the sum of the neighborhoods' energy distances."""
        real, fake = (
            self.features(rows).numpy() for rows in (targets[:, :1000], self.draw(2000, rng))
        )
        if not np.isfinite(fake).all():
            return torch.full((1, 1), math.nan)
        places = map(self.features.of, self.sets)
        return torch.tensor([[sum(dv.energy(real[own].T, fake[own].T) for own in places)]])

    def adopt(self, source: MlpGenerator, chosen: Tensor) -> None:
        if chosen.all():
            self.load_state_dict(source.state_dict())

    def portable_weights(self) -> dict[str, Tensor]:
        return self.state_dict()

    def load_portable_weights(self, saved: dict[str, Tensor]) -> None:
        self.load_state_dict(saved)


def _as_features(
    drawn: Sequence[Tensor], groups: Sequence[Sequence[int]], features: Features
) -> Tensor:
    """Padded draws for groups of columns, in the order of ``Features``."""
    places, start = [0] * features.size, 1
    for tensor, group in zip(drawn, groups, strict=True):
        for variable in group:
            for offset, place in enumerate(features.places[variable]):
                places[place] = start + offset
            start += tensor.shape[1]
    flat = [tensor.flatten(0, 1) for tensor in drawn]
    return torch.cat([torch.zeros_like(flat[0][:1]), *flat])[places]


Generator = GraphGenerator | MlpGenerator
