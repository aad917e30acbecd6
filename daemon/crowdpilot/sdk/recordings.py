"""Files of responses (item, worker, label) and of true answers (item, label)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from crowdpilot.sdk.batches import BATCH_COLUMNS, batch_rows
from crowdpilot.sdk.errors import InputError
from crowdpilot.sdk.tables import Table, as_name, read_table

#: The template of a campaign's only question, and of rows that name none.
DEFAULT_TEMPLATE = "answer"
MAX_KEY_CHARACTERS = 500


class RecordedResponse(NamedTuple):
    line: int
    item: str
    template: str
    worker: str
    label: str


def read_responses(
    path: Path,
    template: str = DEFAULT_TEMPLATE,
    *,
    keep_skips: bool = False,
    answer: str | None = None,
) -> list[RecordedResponse]:
    """Read each worker's first response to each question. An empty label is a skip.

    An optional `question` column names the template. Labels that `fold_label` equates are one
    label, spelt the commonest way. MTurk batch results are read too: `answer` picks their field.
    """
    responses: dict[tuple[str, str, str], RecordedResponse] = {}
    for line, (item, named, worker, label) in _response_rows(path, answer):
        check_key(item, "item", path, line)
        check_key(worker, "worker", path, line)
        key = item, named or template, worker
        if (label or keep_skips) and not (key in responses and responses[key].label):
            responses[key] = RecordedResponse(line, *key, label)
    if not any(response.label for response in responses.values()):
        raise InputError(f"{path}: every label is empty. Fill in the 'label' column.")
    spellings = Counter(response.label for response in responses.values())
    usual = {fold_label(label): label for label, _ in reversed(spellings.most_common())}
    if len(usual) == len(spellings):
        return list(responses.values())
    return [each._replace(label=usual[fold_label(each.label)]) for each in responses.values()]


def read_truth(path: Path, template: str = DEFAULT_TEMPLATE) -> dict[tuple[str, str], str]:
    """Read true labels by (item, template). They may cover only some items."""
    truth: dict[tuple[str, str], str] = {}
    for line, (item, named, label) in _named_rows(
        read_table(path, ["item", "label"], ["question"]), "label"
    ):
        check_key(item, "item", path, line)
        if label and truth.setdefault((item, named or template), label) != label:
            raise InputError(
                f"{path}, line {line}: item {item!r} has two different labels. Keep one."
            )
    return truth


def fold_label(label: str) -> str:
    """Equate "Yes" with "yes" and "1.0" with "1". A lone letter's case may be data."""
    label = unicodedata.normalize("NFC", " ".join(label.split()))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label.casefold()) if len(label) > 1 else label


def check_key(key: str, what: str, path: Path, line: int) -> None:
    if not 0 < len(key) <= MAX_KEY_CHARACTERS:
        problem = f"over {MAX_KEY_CHARACTERS} characters long" if key else "empty"
        raise InputError(f"{path}, line {line}: the {what} is {problem}. Give it a short name.")


def _response_rows(path: Path, answer: str | None) -> Iterable[tuple[int, list[str]]]:
    try:
        table = read_table(path, ["item", "worker", "label"], ["question"])
    except InputError as not_plain:
        try:
            batch = read_table(path, BATCH_COLUMNS)
        except InputError:
            raise not_plain from None
        return batch_rows(batch, answer)
    if answer:
        raise InputError(
            f"{path}: only MTurk batch results have answer fields. Leave out --answer."
        )
    return _named_rows(table, "worker", "label")


def _named_rows(table: Table, *columns: str) -> Iterable[tuple[int, list[str]]]:
    """Yield each row's item, question and `columns`."""
    positions = [
        table.columns.index(name) if name in table.columns else None
        for name in ("item", "question", *columns)
    ]
    # A large file repeats few names, so each is cleaned and stored once.
    names: dict[str, str] = {}
    for line, cells in table.rows:
        row = ["" if position is None else cells[position] for position in positions]
        row = [names.get(cell) or names.setdefault(cell, as_name(cell)) for cell in row]
        yield line, row
