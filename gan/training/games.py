"""The critics, and what they are shown. Each game turns a batch of rows into two losses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from divergences.graphs import Scope
from gan.networks.generators import Block, Generator, GraphGenerator
from gan.networks.heads import Categories
from gan.networks.layers import Stack, batches
from gan.settings import Settings
from gan.training.losses import FGan, Loss

_CONCENTRATIONS = torch.tensor(np.geomspace(0.01, 1000, 21), dtype=torch.float32)


class Losses(NamedTuple):
    critics: Tensor
    generator: Tensor
    divergence: Tensor  # the sum of the local divergences, as far as the critics have found them


def smoothed(counts: Tensor, exists: Tensor) -> Tensor:
    """Counts plus pseudo-rows, as many for each variable as best predict a left-out row."""
    totals = counts.sum(1, keepdim=True)
    marginal = (counts.sum(2, keepdim=True) + 0.5) * exists
    prior = (marginal / marginal.sum(1, keepdim=True) + exists / exists.sum(1, keepdim=True)) / 2

    def fit(weight: Tensor) -> Tensor:
        chances = (counts - 1 + weight * prior) / (totals - 1 + weight)
        return torch.where(counts > 0, counts * chances.log(), 0.0).sum((1, 2))

    best = torch.stack([fit(weight) for weight in _CONCENTRATIONS]).argmax(0)
    # With one setting of the parents, the prior would be predicting the rows that it came from.
    weights = torch.where((totals > 0).sum((1, 2)) > 1, _CONCENTRATIONS[best], 1.0)
    return counts + weights[:, None, None] * prior


class CellGame(nn.Module):
    """f-GAN for the graph generator: the real family against (real parents, generated child).

    Given the parents, a critic scores each cell of the child, so both expectations are sums and
    nothing is sampled. A table's rows are counted once and all play in every step, which keeps
    rare states from starving.
    """

    def __init__(
        self,
        generator: GraphGenerator,
        loss: FGan,
        values: Tensor,
        settings: Settings,
        rng: torch.Generator,
    ) -> None:
        super().__init__()
        self._blocks, self._loss, self._likelihood = generator.blocks, loss, settings.likelihood
        self.critics = nn.ModuleList(b.new_network(b.head.cell_count, rng) for b in self._blocks)
        self._pseudo_row = 0.5 * settings.smoothing / values.shape[1]
        self._counted = {
            block: self._count(block, values, settings) for block in self._blocks if block.is_table
        }

    @staticmethod
    def _count(block: Block, values: Tensor, settings: Settings) -> tuple[Tensor, Tensor, Tensor]:
        """Every row of the tables, its real distribution, and its share of the data."""
        assert isinstance(block.head, Categories)
        shape = (block.head.outputs, block.table_rows)
        counts = torch.empty(len(block.variables), *shape)
        for member, variable in enumerate(block.variables):
            cells = (
                values[variable].long() * shape[1]
                + block.inputs(values, slice(member, member + 1))[0]
            )
            counts[member] = torch.bincount(cells, minlength=shape[0] * shape[1]).view(shape)
        shares = counts.sum(1) / values.shape[1]
        if settings.smoothing:
            counts = smoothed(counts, block.head.exists)
        rows = torch.arange(shape[1]).expand(len(counts), -1)
        return rows, counts / counts.sum(1, keepdim=True).clamp_min(1e-9), shares

    def forward(self, values: Tensor, targets: Tensor, rng: torch.Generator) -> Losses:
        total, found, surprise = torch.zeros(3)
        for block, critic in zip(self._blocks, self.critics, strict=True):
            if block.is_table:
                inputs, real, shares = self._counted[block]
                value = self._loss.on_cells(critic(inputs), real, block(inputs).softmax(1))
                # Rows have weights of their own, so they may count equally.
                total, found = (
                    total + (value * real.any(1)).sum(),
                    found + (value.detach() * shares).sum(),
                )
                continue
            inputs = block.inputs(values)
            outputs, own = block(inputs), targets[block.variables]
            if self._likelihood:
                surprise = surprise - block.head.log_prob(outputs, own).mean(1).sum()
            fake, cells = block.head.cells(outputs, own)
            real = torch.zeros_like(fake).scatter_(1, cells[:, None], 1.0)
            if isinstance(block.head, Categories):
                real += self._pseudo_row * block.head.exists
            value = self._loss.on_cells(critic(inputs), real, fake).mean(1).sum()
            total, found = total + value, found + value.detach()
        return Losses(-total, total + self._likelihood * surprise, found)


class SampleGame(nn.Module):
    """One critic for each neighborhood, shown samples: any loss, with either generator."""

    def __init__(
        self,
        generator: Generator,
        sets: Sequence[Scope],
        loss: Loss,
        settings: Settings,
        rng: torch.Generator,
    ) -> None:
        super().__init__()
        self._generate, self._features = generator.relaxed, generator.features
        self._loss, self._temperature = loss, settings.temperature
        features, hidden = generator.features, [settings.hidden] * settings.layers
        seen = [features.of(scope) for scope in sets]
        self.groups = batches(
            range(len(sets)),
            lambda g: settings.hidden * (settings.hidden + max(len(seen[i]) for i in g)),
        )
        self.critics = nn.ModuleList(
            Stack([len(seen[i]) for i in g], hidden, loss.outputs, rng) for g in self.groups
        )
        self._places = [features.padded([seen[i] for i in group]) for group in self.groups]
        # The graph generator makes only a family's child, and keeps its real parents.
        made = [features.of(s[-1:] if isinstance(generator, GraphGenerator) else s) for s in sets]
        self._made = [
            torch.stack(
                [
                    torch.isin(own, torch.tensor(made[i]))
                    for own, i in zip(places, group, strict=True)
                ]
            )[:, :, None]
            for places, group in zip(self._places, self.groups, strict=True)
        ]

    def forward(self, values: Tensor, targets: Tensor, rng: torch.Generator) -> Losses:
        parents, real = self._features(values), self._features(targets)
        fake = self._generate(values, self._temperature, rng)
        critics, generator, found = torch.zeros(3)
        for critic, places, made in zip(self.critics, self._places, self._made, strict=True):
            ours, theirs = (
                torch.where(made, rows[places], parents[places]) for rows in (real, fake)
            )
            own = self._loss(critic, ours, theirs, rng)
            critics = critics + (own.penalty - own.divergence).sum()
            generator, found = (
                generator + own.generator.sum(),
                found + own.divergence.detach().sum(),
            )
        return Losses(critics, generator, found)


Game = CellGame | SampleGame
