"""The text of a table's cells, from a separated file or from a workbook."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import clevercsv
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from divergences.errors import InputError
from divergences.files import decoded

Row = tuple[int, list[str]]  # its first line, and its cells

MAX_BYTES = 2**31
_TEXT = pd.StringDtype("pyarrow")
_SNIFFED_CHARACTERS, _HEAD_ROWS = 20_000, 50
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def tidy(text: str) -> str:
    """Without padding, and with accents composed, as they are everywhere but on a Mac."""
    return unicodedata.normalize("NFC", text.strip())


def separator_of(text: str) -> str:
    if "\0" in text:
        raise InputError("the file has NUL bytes, so it is not UTF-8 text; save it as CSV in UTF-8")
    dialect = clevercsv.Sniffer().sniff(text[:_SNIFFED_CHARACTERS], delimiters=list(",;\t|"))
    return (dialect and dialect.delimiter) or ","


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are not empty."""
    # The extra line becomes an empty row, unless an open quote swallows it.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    held: Row = (1, [])
    start = 1
    try:
        for cells in reader:
            if any(map(str.strip, held[1])):
                yield held
            held, start = (start, cells), reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start}: {error}; is a quote never closed?") from None
    if held[1]:
        raise InputError(f"line {held[0]}: a quote is never closed")


class Sheet:
    """Rows of text, which may have titles above their header."""

    unit = "line"
    separator = ""

    def rows(self) -> Iterator[Row]:
        raise NotImplementedError

    def has_points(self, place: int) -> bool:
        """Whether the decimal mark in this column is known to be a point."""
        return False

    def body(self, header: Row) -> pd.DataFrame:
        """The cells under the header, in columns numbered from 0."""
        width, kept = len(header[1]), []
        for line, cells in self.rows():
            if line > header[0]:
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    raise InputError(
                        f"{self.unit} {line}: the row has {len(cells)} cells, but the header on "
                        f"{self.unit} {header[0]} has {width}"
                    )
                kept.append(cells[:width])
        return pd.DataFrame(kept, columns=range(width), dtype=_TEXT)


class SeparatedText(Sheet):
    def __init__(self, data: bytes) -> None:
        self.data, self.separator = data, separator_of(decoded(data))

    def _lines(self) -> Iterable[str]:
        return io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig", newline="")

    def rows(self) -> Iterator[Row]:
        return split_rows(self._lines(), self.separator)

    def body(self, header: Row) -> pd.DataFrame:
        # Arrow is far quicker, but misreads a padded or open quote, and cannot name a line.
        quotes = self.data.count(b'"')
        if quotes % 2 or (quotes and re.search(rf'[{self.separator}] +"'.encode(), self.data)):
            return super().body(header)
        places = list(map(str, range(len(header[1]))))
        with suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(self.data),
                arrow_csv.ReadOptions(
                    skip_rows=header[0] - 1, column_names=places, block_size=2**24
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.strip(f" \t{self.separator}") else "skip"
                    ),
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(places, "string")),
            )
            return table.slice(1).to_pandas(types_mapper=lambda _: _TEXT).rename(columns=int)
        return super().body(header)


@dataclass(frozen=True)
class Cells:
    """The trimmed text under a header, without empty rows. Only an empty cell is missing."""

    sheet: Sheet
    header_line: int
    places: dict[str, int]
    frame: pd.DataFrame

    @classmethod
    def of(cls, sheet: Sheet) -> Cells:
        head = list(islice(sheet.rows(), _HEAD_ROWS))
        # A title fills a cell or two of its row, and a header names the columns.
        filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
        header = next(
            (row for row, n in zip(head, filled, strict=True) if 2 * n > max(filled)), None
        )
        if header is None or (body := sheet.body(header).apply(_tidied).dropna(how="all")).empty:
            raise InputError("a table needs a header and at least one row")
        places: dict[str, int] = {}
        for place, name in enumerate(map(tidy, header[1])):
            if name and name not in places:
                places[name] = place
            elif name or not (body[place].isna().all() or (not place and _counts_rows(body[0]))):
                raise InputError(
                    f"{sheet.unit} {header[0]}: column {place + 1} needs a name of its own in "
                    "this header"
                )
        frame = body[list(places.values())].set_axis(list(places), axis=1).reset_index(drop=True)
        cells = cls(sheet, header[0], places, frame)
        cells._refuse_totals()
        return cells

    def where(self, column: str, word: str) -> str:
        """The first line with this word in this column."""
        place = self.places[column]
        found = (
            line
            for line, cells in self.sheet.rows()
            if line > self.header_line and tidy(cells[place]) == word
        )
        return f"{self.sheet.unit} {next(found, self.header_line)}"

    def _refuse_totals(self) -> None:
        for name, word in self.frame.iloc[-1].dropna().head(1).items():
            if _TOTAL.fullmatch(word) and (self.frame[name] == word).sum() == 1:
                raise InputError(
                    f"{self.where(str(name), word)}: the last row, {word!r}, seems to hold "
                    "totals; remove it"
                )


def _tidied(column: pd.Series[str]) -> pd.Series[str]:
    column = column.str.strip()
    accented = column[~column.str.isascii()].dropna().unique()
    if composed := {word: tidy(word) for word in accented if tidy(word) != word}:
        column = column.mask(column.isin(composed), column.map(composed))
    return column.replace({"": pd.NA})


def _counts_rows(column: pd.Series[str]) -> bool:
    """Whether this is the column of row numbers that pandas and R write unasked."""
    numbers = list(map(str, range(len(column) + 1)))
    return column.fillna("").tolist() in (numbers[:-1], numbers[1:])
