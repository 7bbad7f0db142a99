"""Reading a table. Cells are read as text, and a column becomes numbers or dates only if all are."""

import glob
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from divergences.errors import InputError, listing
from divergences.files import PathLike

# A leading zero marks a code, such as 00501, which must come back as typed.
_WHOLE = r"-?(?:0|[1-9]\d{0,17})"
_REAL = rf"(?:{_WHOLE}(?:\.\d*)?|-?\.\d+)(?:[eE][-+]?\d+)?"
_GROUPED = r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"
_NOT_A_NUMBER = ("na", "nan", "n/a", "#n/a", "null")
_TIMES = ("", " %H:%M", " %H:%M:%S")
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y")  # fmt: skip
_FEW_LABELS = 20


def read_cells(path: Path) -> pd.DataFrame:
    """The trimmed text of a delimited file, without its empty rows. Only an empty cell is missing."""
    import duckdb

    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            source = glob.escape(str(path.resolve()))
            cells = connection.read_csv(source, header=False, all_varchar=True, comment="").df()
    except duckdb.Error as error:
        lines = [line for line in str(error).splitlines() if line][:3]
        raise InputError(f"{path}: not a readable UTF-8 table: {' '.join(lines)[:300]}") from None
    cells = cells.astype("string").apply(lambda column: column.str.strip()).replace("", pd.NA)
    return cells.dropna(how="all").dropna(how="all", axis=1)


def read_table(path: PathLike, labels: Collection[str] = ()) -> pd.DataFrame:
    """A CSV, TSV or Parquet file as a DataFrame. Columns named in ``labels`` stay text."""
    path = Path(path)
    if path.suffix.lower() == ".parquet":
        try:
            return pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: not a readable Parquet file: {error}") from None
    cells = read_cells(path)
    # A title fills one cell of its row, and a header names every column.
    filled = cells.notna().sum(axis=1).to_numpy()
    cells = cells.iloc[int(np.argmax(filled > (cells.shape[1] > 1))) :] if len(cells) else cells
    if len(cells) < 2:
        raise InputError(f"{path}: a table needs a header and at least one row")
    header = cells.iloc[0]
    if header.isna().any() or header.duplicated().any():
        place = int(np.argmax(header.isna() | header.duplicated()))
        raise InputError(f"{path}: column {place + 1} needs a name of its own in the header")
    rows = cells.iloc[1:].set_axis(header.tolist(), axis=1).reset_index(drop=True)
    try:
        return pd.DataFrame({n: rows[n] if n in labels else typed(rows[n]) for n in rows.columns})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def typed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Text as numbers or dates, if all of it is."""
    codes, distinct = column.factorize()
    words = pd.Series(distinct, dtype="string", name=column.name)
    known = words[~words.str.lower().isin(_NOT_A_NUMBER)]
    values = None if known.empty else _numbers(known)
    if values is None and not known.empty:
        values = _dates(known)
    if values is None:
        return column
    return values.reindex(codes).set_axis(column.index)


def _numbers(words: "pd.Series[Any]") -> "pd.Series[Any] | None":
    real = words.str.fullmatch(_REAL)
    if not real.all():
        commas = words.str.replace(",", ".").str.fullmatch(_REAL) & ~words.str.contains(
            ".", regex=False
        )
        grouped = real | words.str.fullmatch(_GROUPED)
        if commas.all() and grouped.all():
            raise InputError(
                f"in column {words.name!r}, the comma of {words[~real].iloc[0]!r} may mark decimals "
                "or thousands; save the numbers with decimal points and without grouping"
            )
        if not (commas.all() or grouped.all()):
            odd = words[
                ~(commas if commas.sum() > real.sum() else grouped) & ~words.str.fullmatch(r"\d+")
            ]
            if len(words) > _FEW_LABELS and 0 < len(odd) < 0.1 * len(words):
                raise InputError(
                    f"column {words.name!r} holds numbers, but also {listing(odd, 3)}; empty those "
                    f"cells if they are missing, or pass --type {words.name}=categorical"
                )
            return None
        words = words.str.replace(",", "." if commas.all() else "")
    return words.astype("Int64" if words.str.fullmatch(_WHOLE).all() else "float64")


def _dates(words: "pd.Series[Any]") -> "pd.Series[Any] | None":
    first = words.iloc[0]
    if re.match(r"\d{4}-\d\d-\d\d", first):
        formats = ["ISO8601"]
    else:
        spellings = [day + time for day in _DAYS for time in _TIMES]
        formats = [
            f for f in spellings if pd.notna(pd.to_datetime(first, format=f, errors="coerce"))
        ]
    zoned = bool(re.search(r":\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)$", first))
    readings = [pd.to_datetime(words, format=f, errors="coerce", utc=zoned) for f in formats]
    complete = [dates for dates in readings if dates.notna().all()]
    if any(not dates.equals(complete[0]) for dates in complete):
        raise InputError(
            f"in column {words.name!r}, dates such as {first!r} may have the day or the month "
            "first; save them as YYYY-MM-DD"
        )
    if not complete and len(words) > _FEW_LABELS:
        for dates in readings:
            if dates.notna().mean() > 0.9:
                raise InputError(
                    f"column {words.name!r} holds dates, but also {listing(words[dates.isna()], 3)}"
                )
    return complete[0] if complete else None
