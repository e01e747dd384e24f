"""Records in rows and columns: CSV and TSV, XLSX and Parquet. Each becomes the JSON that any other record is."""

import csv
import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

import orjson

from backtrail.formats.blocks import decoded
from backtrail.records.artifact import BadRecord
from backtrail.text.rows import MAX_RECORD_CHARACTERS, Place, Raw, as_text

MAX_SAVED_BYTES = 64 * 2**20
MAX_CELLS = 50_000_000
_HEADER_WITHIN = 20
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_Row = tuple[int, Sequence[object]]

csv.field_size_limit(MAX_RECORD_CHARACTERS)


def csv_records(file: IO[bytes], name: str) -> Iterator[Raw | BadRecord]:
    """A file too large for a spreadsheet to have saved is streamed, and must be UTF-8."""
    streamed = file.seek(0, os.SEEK_END) > MAX_SAVED_BYTES
    file.seek(0)
    stream = as_text(file) if streamed else io.StringIO(decoded(file.read()))
    text = (stream.read(2**20) + stream.readline()).replace("\x00", "")
    declared = _SEPARATOR_LINE.match(text)
    text = f"\n{text[declared.end() :]}" if declared else text

    def fit(separator: str) -> tuple[float, int]:
        """Prose is full of commas, so the separator is the one under which the rows are as wide as their header."""
        rows = [
            row for _, row in islice(_csv_rows(io.StringIO(text[: 2**20]), separator), 2 * _HEADER_WITHIN) if any(row)
        ]
        headers = [(len(row), rows[at + 1 :]) for at, row in enumerate(rows[:_HEADER_WITHIN]) if _names_in(row) > 1]
        shares = (((1 + sum(len(row) == width for row in rest)) / len(rows), width) for width, rest in headers)
        return max(shares, default=(0.0, 0))

    separator = declared[1] if declared else max("\t,;|", key=fit)
    lines = chain(io.StringIO(text), (line.replace("\x00", "") for line in stream))
    yield from _records(_csv_rows(lines, separator), name)


def xlsx_records(content: bytes, name: str) -> Iterator[Raw | BadRecord]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _check_workbook(content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in shown}
        # Beside a table, a sheet of one column is its notes.
        tables = {title: sheet for title, sheet in sheets.items() if sheet.width > 1} or sheets
        for title, sheet in tables.items():
            rows = sheet.to_python(skip_empty_area=False)
            yield from _records(enumerate(rows, 1), f"{name}[{title}]" if len(tables) > 1 else name)
    except CalamineError as error:
        raise ValueError(f"cannot be read as XLSX: {error}") from error


def parquet_records(file: IO[bytes], name: str) -> Iterator[Raw | BadRecord]:
    import pyarrow
    from pyarrow import parquet

    try:
        rows = (row for batch in parquet.ParquetFile(file).iter_batches(256) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield Raw(Place(name, number), orjson.dumps(row, default=_plain))
    except pyarrow.ArrowException as error:
        raise ValueError(f"cannot be read as Parquet: {error}") from error


def _check_workbook(content: bytes) -> None:
    """The library holds a sheet as a full grid, so one far cell, or a part that unpacks hugely, would fill memory."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as package:
            if sum(part.file_size for part in package.infolist()) > 2**30:
                raise ValueError("a workbook may unpack to 1 GiB; save it as CSV")
            for part in (part for part in package.namelist() if part.startswith("xl/worksheets/sheet")):
                cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', package.read(part))
                if cells and 26 ** max(len(column) for column, _ in cells) * int(cells[-1][1]) > 20 * MAX_CELLS:
                    raise ValueError("a sheet reaches too far; delete its stray cells, or save it as CSV")
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError("cannot be read as XLSX; it may need a password") from error


def _csv_rows(lines: Iterable[str], separator: str) -> Iterator[_Row]:
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            yield line + 1, row
            line = reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line + 1}: {error}; is a quote left open?") from error


def _names_in(row: Sequence[object]) -> int:
    """How many columns the row names, if it could be a header."""
    cells = [cell for cell in row if str(cell).strip()]
    is_header = all(isinstance(cell, str) and len(cell) <= 60 and len(cell.split()) <= 5 for cell in cells)
    return len(cells) if is_header else 0


def _records(rows: Iterable[_Row], name: str) -> Iterator[Raw | BadRecord]:
    """Titles above the header, empty rows and repeats of the header are passed over."""
    filled = ((line, row) for line, row in rows if any(str(cell).strip() for cell in row))
    head = list(islice(filled, _HEADER_WITHIN))
    widest = max((sum(bool(str(cell).strip()) for cell in row) for _, row in head), default=0)
    at = next((at for at, (_, row) in enumerate(head) if _names_in(row) > widest / 2), None)
    if at is None:
        yield from [Place(name, head[0][0]).bad("no row names the columns")] if head else []
        return
    header = [str(cell).strip() for cell in head[at][1]]
    if twice := [column for column, count in Counter(map(str.lower, header)).items() if column and count > 1]:
        yield Place(name, head[at][0]).bad(f"two columns are named {twice[0]!r}")
        return
    for line, row in chain(head[at + 1 :], filled):
        if any(str(cell).strip() for cell in row[len(header) :]):
            yield Place(name, line).bad("has more cells than the header; put text that holds the separator in quotes")
        elif [str(cell).strip() for cell in row] != header:
            fields = {column: _cell(cell) for column, cell in zip(header, row, strict=False) if column}
            try:
                yield Raw(Place(name, line), orjson.dumps(fields, default=_plain))
            except orjson.JSONEncodeError:
                yield Place(name, line).bad("is not UTF-8")


def _cell(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _plain(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
