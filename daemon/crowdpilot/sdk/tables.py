"""The one reader of tables (CSV, TSV, JSON Lines, xlsx), and the one writer."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from crowdpilot.sdk import formats
from crowdpilot.sdk.errors import InputError, suggest
from crowdpilot.sdk.formats import Row

#: How far down a header may sit, below titles and notes.
_HEADER_ROWS = 50
#: What a spreadsheet would run as a formula. A plain number is harmless.
_FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?\Z)[=+\-@\t\r]")


@dataclass(frozen=True)
class Table:
    path: Path
    #: Columns that were asked for are spelt as asked, whatever their case in the file.
    columns: Sequence[str]
    #: Read once. Empty rows are left out, and each row has one cell per column.
    rows: Iterator[Row]


@dataclass(frozen=True)
class _Header:
    line: int
    cells: list[str]
    #: Compared across the rows, delimiters and sheets of a file: the highest is the header.
    fit: tuple[int, bool]


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read a file whose header is the first row that names the `required` columns."""
    wanted = {_fold(name): name for name in (*optional, *required)}
    header, rows = _locate(path, required)
    place = f"{path}, line {header.line}" if header.line else str(path)
    if len(header.cells) > formats.MAX_COLUMNS:
        raise InputError(f"{place}: over {formats.MAX_COLUMNS:,} columns. Keep those you need.")
    names = [cell.strip() for cell in header.cells]
    exact = {*required, *optional}.intersection(names)
    names = [
        name if wanted.get(_fold(name)) in exact else wanted.get(_fold(name), name)
        for name in names
    ]
    for name in required:
        if name not in names:
            raise InputError(f"{place}: no column {name!r}. {suggest(name, filter(None, names))}")
    for name in wanted.values():
        if names.count(name) > 1:
            raise InputError(f"{place}: two columns are called {name!r}. Rename one.")
    columns = [
        name if name and name not in names[:position] else f"column {position + 1}"
        for position, name in enumerate(names)
    ]
    return Table(path, columns, _body(path, header, rows))


def _locate(path: Path, required: Sequence[str]) -> tuple[_Header, Iterable[Row]]:
    suffix = path.suffix.lower()
    if suffix in {".jsonl", ".ndjson"}:
        rows = formats.json_lines_rows(path)
        return _find_header(rows[:1], required), rows
    if suffix in {".xlsx", ".xlsm"}:
        return _locate_in_workbook(path, required)
    if suffix in {".xls", ".ods", ".numbers", ".json", ".parquet"}:
        raise InputError(f"{path}: {suffix} is not supported. Save it as CSV, TSV, JSONL or xlsx.")
    text = formats.read_text(path)
    headers = {
        delimiter: _find_header(
            formats.delimited_rows(
                path, text[: formats.MAX_CELL_CHARACTERS], delimiter, strict=False
            ),
            required,
        )
        for delimiter in ("\t,;|" if suffix in {".tsv", ".tab"} else ",;\t|")
    }
    delimiter = max(headers, key=lambda each: headers[each].fit)
    return headers[delimiter], formats.delimited_rows(path, text, delimiter, strict=True)


def _locate_in_workbook(path: Path, required: Sequence[str]) -> tuple[_Header, Iterable[Row]]:
    sheets = formats.workbook_sheets(path) or {"": []}
    headers = {title: _find_header(rows, required) for title, rows in sheets.items()}
    complete = [title for title, header in headers.items() if header.fit[0] == len(set(required))]
    if len(complete) > 1:
        raise InputError(
            f"{path}: sheets {complete[0]!r} and {complete[1]!r} both have the columns needed. "
            "Hide or remove all but one."
        )
    title = max(headers, key=lambda each: headers[each].fit)
    if not headers[title].cells:
        raise InputError(f"{path}: the workbook is empty. Add a header row and rows below it.")
    return headers[title], sheets[title]


def _find_header(rows: Iterable[Row], required: Sequence[str]) -> _Header:
    needed = {_fold(name) for name in required}
    best = _Header(0, [], (-1, False))
    for line, cells in islice(filter(_has_text, rows), _HEADER_ROWS):
        named = [_fold(cell) for cell in cells if cell.strip()]
        fit = len(needed.intersection(named)), len(named) > 1
        if fit > best.fit:
            best = _Header(line, cells, fit)
    return best


def _body(path: Path, header: _Header, rows: Iterable[Row]) -> Iterator[Row]:
    width, empty = len(header.cells), True
    for line, cells in filter(_has_text, rows):
        if line <= header.line or cells == header.cells:
            continue
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under a header of {width}. "
                    "Name every column, and put quotation marks around text with a delimiter in it."
                )
            cells = [*cells, *[""] * width][:width]
        empty = False
        yield line, cells
    if empty:
        raise InputError(f"{path}: there are no rows below the header. Add at least one.")


def _has_text(row: Row) -> bool:
    return any(map(str.strip, row[1]))


def _fold(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split()).strip('"')


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV that is safe to open in a spreadsheet, replacing `path` only when complete."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w", encoding="utf-8", newline="") as file:
            write_rows(file, columns, rows)
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). Choose another folder."
        ) from None


def write_rows(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_as_text, columns))
    writer.writerows(map(_as_text, row) for row in rows)


def check_destination(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Fail now, not after the work, if these files cannot be written or would replace an input."""
    for path in {each.resolve() for each in inputs} & {(folder / name).resolve() for name in names}:
        raise InputError(
            f"{path} is an input, and would be overwritten. Choose another folder for the results."
        )
    nearest = next(each for each in (folder, *folder.resolve().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"{nearest} is not a folder that can be written to. Choose another for the results."
        )


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_name(cell: str) -> str:
    """An id or label as it is meant: trimmed, without the apostrophe that `write_table` adds."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
