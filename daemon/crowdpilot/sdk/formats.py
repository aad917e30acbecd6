"""File formats, each reduced to numbered rows of text."""

import csv
import datetime
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from crowdpilot.sdk.errors import InputError

#: A row's line number, as an editor or spreadsheet shows it, and its cells.
Row: TypeAlias = tuple[int, list[str]]

MAX_FILE_BYTES = 1 << 30
MAX_CELL_CHARACTERS = 1_000_000
MAX_COLUMNS = 2000


def read_bytes(path: Path) -> bytes:
    try:
        _check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def read_text(path: Path) -> str:
    """Decode UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    data = read_bytes(path)
    text = data and UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty. Save it again with its contents.")
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file. Save it as UTF-8 text.")
    return text


def delimited_rows(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. A cell that starts with a quotation mark must end "
            f"with one and double those inside, and holds at most {MAX_CELL_CHARACTERS:,} "
            "characters."
        ) from None


def json_lines_rows(path: Path) -> list[Row]:
    """The first row holds every key that any object has."""
    records: list[tuple[int, dict[str, str]]] = []
    columns: dict[str, str] = {}
    for line, text in enumerate(io.StringIO(read_text(path), newline=None), start=1):
        if text.isspace():
            continue
        try:
            record = json_cells(text)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise InputError(
                f"{path}, line {line}: {cause}. Put one whole JSON object on each line."
            ) from None
        records.append((line, record))
        columns.update(record)
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{path}: over {MAX_COLUMNS:,} different keys. Keep those you need.")
    rows = [(line, [record.get(name, "") for name in columns]) for line, record in records]
    return [(0, list(columns)), *rows]


def json_cells(text: str) -> dict[str, str]:
    # Numbers are kept as they were typed: 1.50 is not 1.5 to a reader.
    record = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    if not isinstance(record, dict):
        raise ValueError("this is not an object")
    cells = {}
    for name, value in record.items():
        if value is None or isinstance(value, str):
            cells[name] = value or ""
        else:
            cells[name] = json.dumps(json.loads(text)[name], ensure_ascii=False)
    if re.search("[\0\ud800-\udfff]", "".join([*cells, *cells.values()])):
        raise ValueError("it holds a null or half of a surrogate pair")
    return cells


def workbook_sheets(path: Path) -> dict[str, list[Row]]:
    """The rows of each visible sheet, with the values that formulas last gave."""
    import openpyxl

    data = io.BytesIO(read_bytes(path))
    try:
        _check_size(path, sum(part.file_size for part in zipfile.ZipFile(data).infolist()))
        # openpyxl warns of styles and extensions that it drops, which we never read.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(data, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _sheet_rows(sheet) for sheet in visible}
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(
            f"{path}: not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _sheet_rows(sheet: Any) -> list[Row]:
    # Some programs record the sheet's size wrongly, which would cut rows off.
    sheet.reset_dimensions()
    return [(line, [_cell_text(cell) for cell in row]) for line, row in enumerate(sheet, start=1)]


def _cell_text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(flag):
            return str(flag).upper()
        case int(number) | float(number):
            return _number_text(number, cell.number_format)
        case datetime.datetime() as moment if moment.time() == datetime.time():
            return moment.date().isoformat()
        case value:
            return str(value)


def _number_text(number: float, number_format: str) -> str:
    """Keep the leading zeros, trailing zeros and percent sign that the sheet shows."""
    plain = re.fullmatch(r"(0+)(?:\.(0+))?(%?)", number_format)
    digits, decimals, percent = plain.groups("") if plain else ("", "", "")
    whole, _, fraction = f"{number * (100 if percent else 1):.15g}".partition(".")
    if "e" in whole + fraction:
        return str(number)
    fraction = fraction.ljust(len(decimals), "0")
    return whole.zfill(len(digits)) + (f".{fraction}" if fraction else "") + percent


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 GiB. Split it into several files.")
