"""The one training loop, for every generator and loss."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from divergences.graphs import Scope
from gan.data.table import Table
from gan.networks.generators import Generator, GraphGenerator
from gan.networks.layers import Lookup
from gan.settings import Settings
from gan.training.games import CellGame, Game, SampleGame
from gan.training.losses import FGan, KernelGan, loss_named

ROUND_STEPS = 50
# The learning rate falls by this factor at each plateau, and the last plateau ends the run.
PLATEAUS, _SLOWDOWN = 3, 0.3
_MAX_HELD_OUT, _CHECKED_ROWS = 5000, 1000


class DivergedError(RuntimeError):
    """Training broke down, so there is no model."""


@dataclass
class Progress:
    """Where a run stands. ``history`` has one record for each round."""

    step: int = 0
    plateaus: int = 0
    stalled: int = 0
    record: float = math.inf  # the held-out loss at the last round that made progress
    history: list[dict[str, float]] = field(default_factory=list)


def _adam(
    player: nn.Module, network_rate: float, table_rate: float, decay: float = 0.0
) -> torch.optim.AdamW:
    tables = {module.table for module in player.modules() if isinstance(module, Lookup)}
    groups = [
        {
            "params": [p for p in player.parameters() if (p in tables) == is_table],
            "start": rate,
            "betas": (0.5, memory),
        }
        # A short memory lets a table's rarest entries keep moving as their gradients vanish.
        for is_table, rate, memory in ((True, table_rate, 0.9), (False, network_rate, 0.99))
    ]
    return torch.optim.AdamW(groups, weight_decay=decay, eps=1e-10, fused=True)


class Trainer(nn.Module):
    """A run in progress. ``kept`` has the best weights so far, variable by variable."""

    best_losses: Tensor

    def __init__(
        self,
        generator: Generator,
        sets: Sequence[Scope],
        table: Table,
        settings: Settings,
        rng: torch.Generator,
    ) -> None:
        super().__init__()
        self.settings, self.rng, self.progress = settings, rng, Progress()
        held = min(max(1, round(settings.held_out * len(table))), _MAX_HELD_OUT, len(table) - 1)
        rows = [torch.from_numpy(side) for side in (table.values, table.targets)]
        self._held_out = [side[:, :held] for side in rows]
        self._values, self._targets = (side[:, held:] for side in rows)

        self.generator: Any = generator
        self.average: Any = copy.deepcopy(generator).requires_grad_(False)
        self.kept: Any = copy.deepcopy(self.average)
        loss = loss_named(settings.loss, settings.penalty)
        self.game: Game
        if isinstance(generator, GraphGenerator) and isinstance(loss, FGan):
            self.game = CellGame(generator, loss, self._values, settings, rng)
        else:
            self.game = SampleGame(generator, sets, loss, settings, rng)
        self._players = list(self.game.parameters()), list(generator.parameters())
        self._averages = list(self.average.parameters())
        # Against cells, a table's single weights must travel as far as a whole network does; and
        # the likelihood or a fixed kernel keeps a network from running ahead of its critic.
        cells, rate = isinstance(self.game, CellGame), settings.learning_rate
        anchored = (cells and settings.likelihood > 0) or isinstance(loss, KernelGan)
        # TV's best score is infinite, and a critic that went far toward it could not turn back.
        decay = 4.0 if settings.loss == "tv" else 0.0
        critics = rate * settings.critic_speed
        self.optimizers = (
            _adam(self.game, critics, critics * 15, decay),
            _adam(generator, rate * (5 if anchored else 1), rate * (75 if cells else 10)),
        )
        self.register_buffer("best_losses", self._losses(*self._held_out))
        self._untrained = self._training_loss()

    @property
    def finished(self) -> bool:
        return self.progress.plateaus >= PLATEAUS or self.progress.step >= self.settings.max_steps

    def _step(self, train_generator: bool) -> Tensor:
        rows = torch.randint(self._values.shape[1], (self.settings.batch_size,), generator=self.rng)
        losses = self.game(self._values[:, rows], self._targets[:, rows], self.rng)
        players = 1 + train_generator
        for loss, parameters in zip(losses[:players], self._players, strict=False):
            loss.backward(inputs=parameters, retain_graph=True)
        for optimizer in self.optimizers[:players]:
            optimizer.step()
            optimizer.zero_grad()
        divergence: Tensor = losses.divergence
        return divergence

    def play_round(self) -> dict[str, float]:
        """Train for a round, judge the averaged weights on the held-out rows, and report."""
        progress, slowdown = self.progress, _SLOWDOWN**self.progress.plateaus
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["start"] * slowdown
        found = []
        for _ in range(min(ROUND_STEPS, self.settings.max_steps - progress.step)):
            for _ in range(self.settings.critic_steps - 1):
                self._step(train_generator=False)
            found.append(self._step(train_generator=True))
            progress.step += 1
            share = 1 / min(1 + progress.step / 10, ROUND_STEPS)
            with torch.no_grad():
                for average, current in zip(self._averages, self._players[1], strict=True):
                    average.lerp_(current, share)
        divergence, losses = float(torch.stack(found).mean()), self._losses(*self._held_out)
        if not (math.isfinite(divergence) and losses.isfinite().all()):
            raise DivergedError(
                f"training diverged by step {progress.step:,}; lower the learning rate"
            )
        self._judge(losses)
        record = {
            "step": progress.step,
            "held_out": float(losses.mean(1).sum()),
            "best_held_out": float(self.best_losses.mean(1).sum()),
            "critics": divergence,
            "learning_rate": self.settings.learning_rate * slowdown,
        }
        progress.history.append(record)
        return record

    @torch.no_grad()
    def _losses(self, values: Tensor, targets: Tensor) -> Tensor:
        # The same noise each time keeps rounds comparable.
        losses: Tensor = self.average.held_out_losses(
            values, targets, torch.Generator().manual_seed(0)
        )
        return losses

    def _judge(self, losses: Tensor) -> None:
        change = losses - self.best_losses
        noise = change.clamp(-1, 1).std(1, correction=0) / math.sqrt(change.shape[1])
        # Later weights have seen more of the rare rows, so they win unless they are clearly worse.
        self.kept.adopt(self.average, change.mean(1) <= self.generator.leniency * noise)
        self.best_losses = torch.where(change.mean(1, keepdim=True) < 0, losses, self.best_losses)

        progress, best = self.progress, float(self.best_losses.mean(1).sum())
        # Samples give a noisier gradient than cells do, and so take longer to show progress.
        patience = self.settings.patience * (1 if isinstance(self.game, CellGame) else 3)
        enough = 2e-3 * len(losses) if isinstance(self.generator, GraphGenerator) else 0.02 * best
        if best < progress.record - enough:
            progress.record, progress.stalled = best, 0
        elif (stalled := progress.stalled + 1) < patience:
            progress.stalled = stalled
        else:
            progress.plateaus, progress.stalled = progress.plateaus + 1, 0

    def _training_loss(self) -> float:
        losses = self._losses(self._values[:, :_CHECKED_ROWS], self._targets[:, :_CHECKED_ROWS])
        return float(losses.mean(1).sum())

    def check_learned(self) -> None:
        """A run can also blow up without leaving the range of floats."""
        if (last := self._training_loss()) > 1.2 * self._untrained + 0.1:
            raise DivergedError(
                f"training diverged: the loss on its own rows rose from {self._untrained:.3g} to "
                f"{last:.3g}; lower the learning rate"
            )

    def snapshot(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Everything that the rest of the run depends on."""
        tensors = {**self.state_dict(), "rng": self.rng.get_state()}
        for player, optimizer in enumerate(self.optimizers):
            for index, moments in optimizer.state_dict()["state"].items():
                tensors |= {
                    f"adam.{player}.{index}.{name}": value for name, value in moments.items()
                }
        return tensors, asdict(self.progress)

    def restore(self, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
        self.rng.set_state(tensors.pop("rng"))
        states = [optimizer.state_dict() for optimizer in self.optimizers]
        for key in [key for key in tensors if key.startswith("adam.")]:
            _, player, index, name = key.split(".")
            states[int(player)]["state"].setdefault(int(index), {})[name] = tensors.pop(key)
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict(state)
        self.load_state_dict(tensors)
        self.progress = Progress(**progress)
