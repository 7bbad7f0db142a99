"""Writing rows to an Excel workbook. Text stays text, and so does what a cell would alter."""

import datetime
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from xlsxwriter import Workbook

from divergences.errors import TooLargeError

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_MAX_EXACT = 10**15
_FIRST_YEAR = 1901  # Excel takes 1900 for a leap year, and has no date before it


def check_fits(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise TooLargeError(
            f"a sheet holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, not {rows:,} of "
            f"{columns:,}; write .csv or .parquet"
        )


def _cells(column: pd.Series) -> list[Any]:
    if str(column.dtype).lower() == "float32":  # keeps 0.1 from becoming 0.10000000149
        column = column.astype("string").astype("Float64")
    return column.astype(object).where(column.notna(), None).tolist()


def _write_text(sheet: Any, row: int, place: int, text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TooLargeError(f"a cell holds {MAX_CHARACTERS:,} characters, not {len(text):,}")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, place, text)


def write(header: pd.DataFrame, frames: Iterable[pd.DataFrame], path: Path) -> None:
    body = (zip(*(_cells(c) for _, c in frame.items()), strict=True) for frame in frames)
    with (
        tempfile.TemporaryDirectory() as scratch,
        path.open("wb") as file,
        Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}) as book,
    ):
        sheet = book.add_worksheet()
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss"))
        sheet.set_column(0, header.shape[1] - 1, 18)  # a narrower column shows a date as ####
        for row, cells in enumerate(chain([map(str, header.columns)], chain.from_iterable(body))):
            for place, cell in enumerate(cells):
                if isinstance(cell, str):
                    _write_text(sheet, row, place, cell)
                elif isinstance(cell, bool):
                    sheet.write_boolean(row, place, cell)
                elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < _MAX_EXACT):
                    sheet.write_number(row, place, cell)
                elif _is_plain_date(cell):
                    timed = isinstance(cell, datetime.datetime) and cell.time() != datetime.time()
                    sheet.write_datetime(row, place, cell, moment if timed else day)
                elif cell is not None:
                    _write_text(sheet, row, place, str(cell))


def _is_plain_date(cell: Any) -> bool:
    if not isinstance(cell, datetime.date) or cell.year < _FIRST_YEAR:
        return False
    return getattr(cell, "tzinfo", None) is None and not getattr(cell, "microsecond", 0) % 1000
