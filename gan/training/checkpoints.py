"""Checkpoints, from which a run ends exactly as it would have without the break."""

import hashlib
import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from divergences.errors import InputError
from divergences.files import replacing
from gan.data.table import Table
from gan.training.loop import Trainer


def fingerprint(table: Table, description: object) -> str:
    digest = hashlib.sha256(repr(description).encode())
    digest.update(np.ascontiguousarray(table.targets).data)
    return digest.hexdigest()


def write(path: Path, trainer: Trainer, run: str) -> None:
    tensors, progress = trainer.snapshot()
    with replacing(path) as temporary:
        temporary.write_bytes(save(tensors, {"run": run, "progress": json.dumps(progress)}))


def resume(path: Path, trainer: Trainer, run: str) -> None:
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is not a readable checkpoint: {error}") from None
    if notes.get("run") != run:
        raise InputError(
            f"{path} is from a run with other rows, graph or settings; remove it to start anew"
        )
    trainer.restore(tensors, json.loads(notes["progress"]))
