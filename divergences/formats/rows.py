"""Writing sampled rows."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from divergences.errors import InputError, listing
from divergences.files import replacing
from divergences.progress import track

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": ""}
_CELLS_AT_ONCE = 2**22


def write_rows(draw: Callable[[int], pd.DataFrame], rows: int, path: Path) -> None:
    """Write ``rows`` rows from ``draw(count)``, in bounded memory and all or nothing."""
    import pyarrow as pa
    from pyarrow import parquet

    if (separator := _SEPARATORS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: a table's name ends in {listing(_SEPARATORS)}")
    header = draw(0)
    step = max(1, _CELLS_AT_ONCE // header.shape[1])
    starts = track(range(0, rows, step), -(-rows // step), "Sampling")
    frames = (draw(min(step, rows - start)) for start in starts)
    with replacing(path) as temporary:
        if separator:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                header.to_csv(file, sep=separator, index=False)
                for frame in frames:
                    frame.to_csv(file, sep=separator, index=False, header=False)
            return
        table = pa.Table.from_pandas(next(frames, header), preserve_index=False)
        with parquet.ParquetWriter(temporary, table.schema) as writer:
            writer.write_table(table)
            for frame in frames:
                writer.write_table(pa.Table.from_pandas(frame, table.schema, preserve_index=False))
