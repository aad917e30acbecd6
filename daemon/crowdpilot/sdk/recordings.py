"""Files of responses (item, worker, label) and of true answers (item, label)."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from crowdpilot.sdk.batches import BATCH_COLUMNS, batch_rows
from crowdpilot.sdk.errors import InputError
from crowdpilot.sdk.tables import Table, as_name, read_table
from crowdpilot.sdk.values import IntArray

#: The template of a campaign's only question, and of rows that name none.
DEFAULT_TEMPLATE = "answer"
MAX_KEY_CHARACTERS = 500


class RecordedResponse(NamedTuple):
    line: int
    item: str
    template: str
    worker: str
    label: str


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values, and each row's position among them."""

    names: Sequence[Any]
    codes: IntArray

    def renamed(self, names: Sequence[str]) -> Self:
        """With a new name for each old one. Those that are now equal become one."""
        positions = {name: at for at, name in enumerate(sorted(set(names)))}
        moved = np.fromiter(map(positions.__getitem__, names), np.int64, len(names))
        return replace(self, names=list(positions), codes=moved[self.codes])

    def values(self, rows: IntArray) -> list[Any]:
        return list(map(self.names.__getitem__, self.codes[rows].tolist()))


@dataclass(frozen=True)
class Recording:
    """Rows of responses as they were given, repeats and empty labels included."""

    source: str
    items: Coded
    templates: Coded
    workers: Coded
    labels: Coded
    #: Where each row is in its file.
    lines: Sequence[int]

    def first_responses(self, *, keep_empty: bool = False) -> IntArray:
        """The rows of each worker's first response to each question, sorted by question.

        Within a question, the order does not depend on that of the rows.
        """
        rows = np.arange(len(self.labels.codes))
        if "" in self.labels.names and not keep_empty:
            rows = rows[self.labels.codes != self.labels.names.index("")]
        if not len(rows):
            raise InputError(f"{self.source}: every label is empty. Fill in the 'label' column.")
        size = len(self.workers.names)
        keys = (self.templates.codes * len(self.items.names) + self.items.codes)[rows]
        # Each question starts from another worker, so that none is always the first to answer.
        keys = keys * size + (self.workers.codes[rows] + (keys * 2654435761 >> 8)) % size
        # An unstable sort is several times quicker, and repeats are few.
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        firsts: IntArray = rows[
            order if len(starts) == len(rows) else np.minimum.reduceat(order, starts)
        ]
        return firsts

    def with_usual_spellings(self) -> Self:
        """Labels that `fold_label` equates are one label, spelt the commonest way."""
        names = self.labels.names
        folded, counts = list(map(fold_label, names)), np.bincount(self.labels.codes)
        usual = {folded[at]: names[at] for at in np.argsort(counts, kind="stable").tolist()}
        if len(usual) == len(names):
            return self
        return replace(self, labels=self.labels.renamed([usual[each] for each in folded]))


def read_recording(
    path: Path, template: str = DEFAULT_TEMPLATE, answer: str | None = None
) -> Recording:
    """A `question` column may name the template. In MTurk's results, `answer` is the field."""
    # A large file repeats few names, so each is stored and cleaned once.
    seen: list[defaultdict[str, int]] = [defaultdict(count().__next__) for _ in range(4)]
    items, templates, workers, labels = seen
    lines, codes = array("q"), array("i")
    for line, (item, named, worker, label) in _response_rows(path, answer):
        lines.append(line)
        codes.extend((items[item], templates[named], workers[worker], labels[label]))
    columns = []
    for what, names, column in zip(
        ("item", "question", "worker", "label"),
        seen,
        np.asarray(codes).reshape(-1, 4).T,
        strict=True,
    ):
        cleaned = [as_name(name) or (template if what == "question" else "") for name in names]
        for at, name in enumerate(cleaned) if what in ("item", "worker") else ():
            if not 0 < len(name) <= MAX_KEY_CHARACTERS:
                check_key(name, what, path, lines[int(np.argmax(column == at))])
        columns.append(Coded(cleaned, column).renamed(cleaned))
    return Recording(str(path), columns[0], columns[1], columns[2], columns[3], lines)


def read_responses(
    path: Path,
    template: str = DEFAULT_TEMPLATE,
    *,
    keep_skips: bool = False,
    answer: str | None = None,
) -> list[RecordedResponse]:
    """Each worker's first response to each question, in order. An empty label is a skip."""
    recording = read_recording(path, template, answer).with_usual_spellings()
    rows = np.sort(recording.first_responses())
    if keep_skips:
        rows = np.union1d(rows, recording.first_responses(keep_empty=True))
    columns = recording.items, recording.templates, recording.workers, recording.labels
    found: dict[tuple[str, str, str], RecordedResponse] = {}
    for row, item, named, worker, label in zip(
        rows.tolist(), *(each.values(rows) for each in columns), strict=True
    ):
        found[item, named, worker] = RecordedResponse(
            recording.lines[row], item, named, worker, label
        )
    return list(found.values())


def read_truth(
    path: Path, template: str = DEFAULT_TEMPLATE, *, keep_empty: bool = False
) -> dict[tuple[str, str], str]:
    """Read true labels by (item, template). They may cover only some items."""
    truth: dict[tuple[str, str], str] = {}
    for line, cells in _named_rows(read_item_table(path, ["label"]), "label"):
        item, named, label = map(as_name, cells)
        check_key(item, "item", path, line)
        if (label or keep_empty) and truth.setdefault((item, named or template), label) != label:
            raise InputError(
                f"{path}, line {line}: item {item!r} has two different labels. Keep one."
            )
    return truth


def read_item_table(path: Path, columns: Sequence[str], others: Sequence[str] = ("task",)) -> Table:
    """A table with an `item` column, which may go by one of the `others` names."""
    try:
        return read_table(path, ["item", *columns], ["question"])
    except InputError:
        for other in others:
            with suppress(InputError):
                table = read_table(path, [other, *columns], ["question"])
                return replace(
                    table, columns=["item" if it == other else it for it in table.columns]
                )
        raise


def fold_label(label: str) -> str:
    """Equate "Yes" with "yes" and "1.0" with "1". A lone letter's case may be data."""
    label = unicodedata.normalize("NFC", " ".join(label.split()))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label.casefold()) if len(label) > 1 else label


def check_key(key: str, what: str, path: Path, line: int) -> None:
    if not 0 < len(key) <= MAX_KEY_CHARACTERS:
        problem = f"over {MAX_KEY_CHARACTERS} characters long" if key else "empty"
        raise InputError(f"{path}, line {line}: the {what} is {problem}. Give it a short name.")


def _response_rows(path: Path, answer: str | None) -> Iterable[tuple[int, Sequence[str]]]:
    try:
        table = read_item_table(path, ["worker", "label"])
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


def _named_rows(table: Table, *columns: str) -> Iterable[tuple[int, Sequence[str]]]:
    """Yield each row's item, question and `columns`."""
    names = "item", "question", *columns
    pick = itemgetter(*(table.columns.index(it) if it in table.columns else -1 for it in names))
    for line, cells in table.rows:
        cells.append("")
        yield line, pick(cells)
