"""Reading a table. A column of text becomes numbers or dates only if all of it is."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import pandas as pd
from pyarrow import csv as arrow_csv

from divergences.errors import InputError, listing
from divergences.files import PathLike

# A leading zero marks a code, such as 00501, which must come back as typed.
_WHOLE = r"-?(?:0|[1-9]\d{0,17})"
_REAL = rf"(?:{_WHOLE}(?:\.\d*)?|-?\.\d+)(?:[eE][-+]?\d+)?"
_NOT_A_NUMBER = ("na", "nan", "n/a", "#n/a", "null")
_TIMES = ("", " %H:%M", " %H:%M:%S")
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d"),
    *("%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y"),
    *("%d %B %Y", "%B %d, %Y"),
)
_FEW_LABELS = 20
_SNIFFED_CHARACTERS, _SNIFFED_ROWS, _HEAD_ROWS = 20_000, 1000, 50


def separator_of(text: str) -> str:
    if "\0" in text:
        raise InputError("the file has NUL bytes, so it is not UTF-8 text; save it as CSV in UTF-8")
    dialect = clevercsv.Sniffer().sniff(text[:_SNIFFED_CHARACTERS], delimiters=list(",;\t|"))
    return (dialect and dialect.delimiter) or ","


def _read_cells(path: Path) -> pd.DataFrame:
    """The trimmed text under the header, without empty rows. Only an empty cell is missing."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        separator = separator_of(file.read(_SNIFFED_CHARACTERS))
        file.seek(0)
        lines = csv.reader(file, delimiter=separator)
        head = [
            ([cell.strip() for cell in row], lines.line_num) for row in islice(lines, _HEAD_ROWS)
        ]
    # A title fills a cell or two of its row, and a header names the columns.
    filled = [sum(map(bool, row)) for row, _ in head]
    if sum(map(bool, filled)) < 2:
        raise InputError("a table needs a header and at least one row")
    header, line = next(entry for entry, n in zip(head, filled, strict=True) if 2 * n > max(filled))
    places = list(map(str, range(len(header))))
    cells = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(skip_rows=line, column_names=places, block_size=2**24),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: (
                "error" if row.text.strip(f" \t{separator}") else "skip"
            ),
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(places, "string")),
    ).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    cells = cells.apply(lambda column: column.str.strip().replace("", pd.NA)).dropna(how="all")
    named: dict[str, pd.Series[Any]] = {}
    for place, name in enumerate(header):
        if name in named or (not name and cells[str(place)].notna().any()):
            raise InputError(
                f"column {place + 1} needs a name of its own in the header on line {line}"
            )
        if name:
            named[name] = cells[str(place)]
    return pd.DataFrame(named).reset_index(drop=True)


def read_table(path: PathLike, labels: Collection[str] = ()) -> pd.DataFrame:
    """A CSV, TSV or Parquet file as a DataFrame. Columns named in ``labels`` stay text."""
    path = Path(path)
    try:
        if path.suffix.lower() == ".parquet":
            return pd.read_parquet(path)
        cells = _read_cells(path)
        others = cells.drop(columns=list(labels), errors="ignore")
        decimal_comma = _has_decimal_commas(others)
        for name in others.columns:
            cells[name] = typed(cells[name], decimal_comma)
        return cells.copy()
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as CSV in UTF-8") from None
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def typed(column: pd.Series[Any], decimal_comma: bool = False) -> pd.Series[Any]:
    """Text as numbers or dates, if all of it is."""
    codes, distinct = column.factorize()
    words = pd.Series(distinct, dtype="string", name=column.name)
    known = words[~words.str.lower().isin(_NOT_A_NUMBER)]
    values = None if known.empty else _numbers(known, decimal_comma)
    if values is None and not known.empty:
        values = _dates(known)
    if values is None:
        return column
    return values.reindex(codes).set_axis(column.index)


def _numbers(words: pd.Series[Any], decimal_comma: bool) -> pd.Series[Any] | None:
    plain = words.str.replace("−", "-")
    point, groups = (",", "[. \u00a0\u202f]") if decimal_comma else (".", "[, \u00a0\u202f]")
    grouped = plain.str.fullmatch(rf"-?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:[{point}]\d+)?")
    if not decimal_comma and grouped.any() and plain.str.fullmatch(r"-?\d+(?:,\d{3})?").all():
        raise InputError(
            f"in column {words.name!r}, the comma of {words[grouped].iloc[0]!r} may mark decimals "
            "or thousands; save the numbers with decimal points and without grouping"
        )
    plain = plain.mask(grouped, plain.str.replace(groups, "", regex=True)).str.replace(point, ".")
    real = plain.str.fullmatch(_REAL)
    if real.all():
        return plain.astype("Int64" if plain.str.fullmatch(_WHOLE).all() else "float64")
    odd = words[~real & ~words.str.fullmatch(r"\d+")]
    if len(words) > _FEW_LABELS and len(odd) and real.mean() > 0.3:
        raise InputError(
            f"column {words.name!r} holds numbers, but also {listing(odd, 3)}; correct or empty "
            f"those cells, or pass --type {words.name}=categorical"
        )
    return None


def _has_decimal_commas(cells: pd.DataFrame) -> bool:
    """Whether some column of numbers has a comma that cannot be grouping thousands."""
    for _, column in cells.head(_SNIFFED_ROWS).items():
        words = column[~column.str.lower().isin(_NOT_A_NUMBER)].dropna()
        decimals = words.str.fullmatch(r"[-−]?(?:0,\d+|[\d. ]+,(?:\d\d?|\d{4,}))")
        if decimals.any() and words.str.fullmatch(r"[-−]?[\d. ]+(?:,\d+)?").mean() > 0.9:
            return True
    return False


def _dates(words: pd.Series[Any]) -> pd.Series[Any] | None:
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
