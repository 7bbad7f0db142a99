"""Writing sampled rows."""

from __future__ import annotations

import gzip
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from divergences.errors import InputError, listing
from divergences.files import ending, is_gzipped, naming, replacing
from divergences.progress import track

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
_CELLS_AT_ONCE = 2**22


def write_rows(draw: Callable[[int], pd.DataFrame], rows: int, path: Path) -> None:
    """Write ``rows`` rows from ``draw(count)``, in bounded memory and all or nothing."""
    if not path.name.lower().endswith(_ENDINGS):
        raise InputError(f"{path}: a table's name ends in {listing(_ENDINGS)}")
    header = draw(0)
    if ending(path) == ".xlsx":
        from divergences.formats import sheets

        with naming(path):
            sheets.check_fits(rows, header.shape[1])
    step = max(1, _CELLS_AT_ONCE // header.shape[1])
    starts = track(range(0, rows, step), -(-rows // step), "Sampling")
    frames = (draw(min(step, rows - start)) for start in starts)
    with replacing(path) as temporary:
        if separator := _SEPARATORS.get(ending(path)):
            names = pd.DataFrame([list(map(str, header.columns))])
            with (
                gzip.open(temporary, "wb", 1) if is_gzipped(path) else temporary.open("wb") as file
            ):
                file.writelines(_lines(frame, separator) for frame in chain([names], frames))
        elif ending(path) == ".xlsx":
            sheets.write(header, frames, temporary)
        else:
            _write_parquet(header, frames, temporary)


def _write_parquet(header: pd.DataFrame, frames: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow import parquet

    try:
        table = pa.Table.from_pandas(next(frames, header), preserve_index=False)
        with parquet.ParquetWriter(path, table.schema) as writer:
            writer.write_table(table)
            for frame in frames:
                writer.write_table(pa.Table.from_pandas(frame, table.schema, preserve_index=False))
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"Parquet needs one type in each column: {error.args[-1]}") from None


def _spelled(column: pd.Series[Any], separator: str, blank: str) -> Any:
    """A column as CSV text. Arrow's own writer would quote every label, and respell dates."""
    if column.dtype.kind in "iuf":
        words = pa.array(column).cast(pa.string())
        if column.dtype.kind == "f":  # Arrow writes an exponent from 1e10 on
            large = column.abs().between(1e10, 1e16).to_numpy(bool, na_value=False)
            digits = [np.format_float_positional(x, trim="-") for x in column[large].to_numpy()]
            words = compute.replace_with_mask(words, large, pa.array(digits, pa.string()))
        return words.fill_null(blank)
    distinct: Any
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, distinct = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, distinct = column.factorize()
    special = {separator, '"', "\r", "\n"}
    labels = [
        (word or blank) if special.isdisjoint(word) else '"' + word.replace('"', '""') + '"'
        for word in distinct.astype(str).tolist()
    ]
    return pa.array([blank, *labels]).take(codes.astype(np.int32) + 1)


def _lines(frame: pd.DataFrame, separator: str) -> Any:
    blank = '""' * (frame.shape[1] == 1)  # an empty line would be no row
    *others, last = (_spelled(column, separator, blank) for _, column in frame.items())
    join = compute.binary_join_element_wise
    lines = join(*others, join(last, "", "\n"), separator)
    # An array of text keeps its characters end to end in its last buffer.
    return lines.buffers()[-1][: compute.sum(compute.binary_length(lines)).as_py()]
