"""From a table and a graph to a trained model."""

from __future__ import annotations

import logging
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

import divergences as dv
from divergences.errors import InputError, listing
from divergences.files import PathLike
from divergences.graphs import as_names
from divergences.progress import track_stages
from gan.blueprint import Blueprint, missing_rules
from gan.data.graphs import GraphWarning, as_graph, column_structure, critic_sets, generating_dag
from gan.data.table import Table, as_frame, infer_columns, label_columns
from gan.evaluation.dependence import unexplained_pairs
from gan.model import Model
from gan.networks.generators import tabulated
from gan.settings import Settings
from gan.training import checkpoints
from gan.training.loop import PLATEAUS, DivergedError, Trainer
from gan.training.losses import loss_named

Callback = Callable[[dict[str, float]], bool | None]

log = logging.getLogger("gan")
_CHECKPOINT_SECONDS = 2.0
_COMPARED_ROWS = 10_000


def fit(
    data: Any,
    graph: Any = None,
    *,
    types: Mapping[Any, str] | None = None,
    drop: Sequence[Any] = (),
    variables: Mapping[str, Sequence[Any]] | None = None,
    window: int | None = None,
    neighborhoods: Any = None,
    callbacks: Sequence[Callback] = (),
    checkpoint: PathLike | None = None,
    resume: bool = False,
    **settings: Any,
) -> Model:
    """Train a generator on a DataFrame, an array, or a CSV or Parquet file.

    graph:
        A list of (parent, child) edges, a networkx graph, a ``divergences`` model, or a file of
        either kind. None learns a DAG from the rows.
    types, drop:
        Columns whose inferred type is overridden, and columns that are left out.
    variables:
        Variables of the graph that span several columns, as ``{"position": ["x", "y"]}``.
    window:
        For a time series laid out across the columns: each variable depends on the
        ``window - 1`` before it.
    neighborhoods:
        A rule's name or your own sets, as in ``divergences``. By default, the families.
    callbacks:
        Each is called with every round's record, and stops the run by returning True.
    checkpoint, resume:
        A file that holds the run until it ends, and whether to go on from it.
    settings:
        The fields of :class:`Settings`, such as ``seed``, ``generator`` and ``loss``.

    >>> asia = dv.load("asia")
    >>> model = fit(asia.sample(5000, seed=0), asia, seed=0)
    >>> dv.divergence(asia, model.to_bayes_net(), "kl") < 0.01
    True
    """
    if unknown := settings.keys() - (known := [field.name for field in fields(Settings)]):
        raise InputError(
            f"unknown setting {listing(unknown)}; the settings are {listing(known, 50)}"
        )
    options = Settings(**settings)
    loss_named(options.loss, options.penalty)
    path = None if checkpoint is None else Path(checkpoint)
    if resume and path is None:
        raise InputError("resume needs a checkpoint")
    if path and path.exists() and not resume:
        raise InputError(
            f"{path} holds an unfinished run; pass --resume (resume=True), or remove it"
        )

    graph, rng = as_graph(graph), np.random.default_rng(options.seed)
    states = getattr(graph, "states", {})
    kinds = {str(name): kind for name, kind in (types or {}).items()}
    frame = as_frame(data, label_columns(kinds, states), drop)
    columns = infer_columns(frame, kinds, states)
    for column in columns:
        log.info("%s: %s, %s", column.name, column.kind, column.describe())
    table = Table.encode(frame.iloc[rng.permutation(len(frame))], columns, rng)

    structure = column_structure(table, graph, variables or {}, window, as_names(drop))
    sets = critic_sets(structure, neighborhoods)
    if options.generator == "graph":
        dag = generating_dag(structure, sets)
        sets = dv.neighborhoods(dag)
    else:
        dag = structure.oriented()
    headers = [name if isinstance(name, int) else str(name) for name in frame.columns.tolist()]
    tables = tabulated(columns, dag, len(table))
    blueprint = Blueprint(columns, headers, dag, sets, tables, missing_rules(table, dag), options)
    log.info("%s rows, %s critics (%s)", f"{len(table):,}", len(sets), sets.rule)

    trainer = _train(blueprint, table, callbacks, path)
    model = Model(blueprint, trainer.kept, trainer.progress.history, [])
    real = table.rows(slice(_COMPARED_ROWS))
    fake = Table.encode(model.sample(_COMPARED_ROWS, rng), columns, rng)
    model.unexplained = unexplained_pairs(real, fake, dag)
    if model.unexplained and (graph is not None or window is not None):
        pairs = listing((f"{a} and {b}" for a, b, _ in model.unexplained), 5)
        warnings.warn(
            f"the rows show dependencies that the graph cannot express, most of all {pairs}; "
            "add those edges, or pass no graph to learn one",
            GraphWarning,
            stacklevel=2,
        )
    return model


def _train(
    blueprint: Blueprint, table: Table, callbacks: Sequence[Callback], path: Path | None
) -> Trainer:
    rng = torch.Generator().manual_seed(blueprint.settings.seed)
    trainer = Trainer(blueprint.build(rng), blueprint.scopes, table, blueprint.settings, rng)
    run = checkpoints.fingerprint(table, blueprint.as_json()) if path else ""
    if path and path.exists():
        checkpoints.resume(path, trainer, run)
        log.info("Resuming at step %s", f"{trainer.progress.step:,}")

    def rounds() -> Iterator[tuple[float, str]]:
        saved = -_CHECKPOINT_SECONDS
        while not trainer.finished:
            record = trainer.play_round()
            if path and time.monotonic() - saved > _CHECKPOINT_SECONDS:
                checkpoints.write(path, trainer, run)
                saved = time.monotonic()
            if True in [callback(dict(record)) for callback in callbacks]:
                return
            done = 1.0 if trainer.finished else trainer.progress.plateaus / PLATEAUS
            yield (
                done,
                f"Training: step {record['step']:,}, held-out loss {record['best_held_out']:.4f}",
            )

    try:
        with torch.enable_grad():
            track_stages(rounds())
        trainer.check_learned()
    except DivergedError:
        if path:
            path.unlink(missing_ok=True)
        raise
    if path and trainer.finished:
        path.unlink(missing_ok=True)
    return trainer
