"""Responses, truth and items, from files or from arrays and data frames."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdpilot import sdk
from crowdpilot.sdk.recordings import Coded, Recording, read_item_table, read_recording
from crowdpilot.sdk.tables import as_name

#: A file, a data frame, a mapping of columns, or for responses a tuple of three columns.
Source: TypeAlias = Any

_ITEM_NAMES = ("item", "task", "id")


def is_file(source: Source) -> bool:
    return isinstance(source, str | PathLike)


def read_responses(source: Source, answer: str | None) -> tuple[Recording, dict[str, Any]]:
    """Also return the value that each label stood for, where that was not a text."""
    if is_file(source):
        return read_recording(Path(source), answer=answer).with_usual_spellings(), {}
    if isinstance(source, np.ndarray) and source.ndim == 2 and source.shape[1] == 3:
        source = tuple(source.T)
    if isinstance(source, tuple) and len(source) == 3:
        source = dict(zip(("item", "worker", "label"), source, strict=True))
    items, workers, labels = (
        _code(_column(source, names, "responses")) for names in (_ITEM_NAMES, ["worker"], ["label"])
    )
    size = len(items.codes)
    templates = Coded([sdk.DEFAULT_TEMPLATE], np.zeros(size, np.int64))
    if "question" in source:
        templates = _code(source["question"])
        templates = templates.renamed(
            [as_text(it) or sdk.DEFAULT_TEMPLATE for it in templates.names]
        )
    if not size or any(len(each.codes) != size for each in (workers, labels, templates)):
        raise sdk.InputError("responses: the columns must be of one length, and not empty.")
    for what, column in (("item", items), ("worker", workers)):
        if None in column.names or "" in column.names:
            raise sdk.InputError(f"responses: a row has no {what}. Drop it, or fill it in.")
    texts = [as_text(name) for name in labels.names]
    values = {
        text: it
        for text, it in zip(texts, labels.names, strict=True)
        if isinstance(it, int | float)
    }
    recording = Recording(
        "responses", items, templates, workers, labels.renamed(texts), range(size)
    )
    return recording.with_usual_spellings(), values


def read_truth(source: Source, *, keep_empty: bool) -> dict[tuple[str, str], str]:
    """By item as text, and template. In memory it maps items to labels, as a Series does."""
    if is_file(source):
        return sdk.read_truth(Path(source), keep_empty=keep_empty)
    if hasattr(source, "columns"):
        items, labels = _column(source, _ITEM_NAMES, "truth"), _column(source, ["label"], "truth")
        names = source["question"] if "question" in source else [sdk.DEFAULT_TEMPLATE] * len(source)
        rows = list(zip(items, names, labels, strict=True))
    elif hasattr(source, "items"):
        rows = [(item, sdk.DEFAULT_TEMPLATE, label) for item, label in source.items()]
    else:
        raise sdk.InputError("Give true answers as a file, a data frame, or a mapping by item.")
    found = {(as_text(item), str(name)): as_text(label) for item, name, label in rows}
    return {key: label for key, label in found.items() if label or keep_empty}


def read_cells(source: Source, columns: Sequence[str]) -> dict[Any, sdk.Cells]:
    """These columns by item, from each item's first row."""
    if is_file(source):
        table = read_item_table(Path(source), columns, _ITEM_NAMES[1:])
        at = [table.columns.index(name) for name in ("item", *columns)]
        rows = [[as_name(row[at[0]]), *(row[each] for each in at[1:])] for _, row in table.rows]
    else:
        wanted = (
            _column(source, names, "items") for names in (_ITEM_NAMES, *([it] for it in columns))
        )
        rows = list(map(list, zip(*wanted, strict=True)))
    found: dict[Any, sdk.Cells] = {}
    for item, *cells in rows:
        if item not in found:
            found[item] = {
                name: it if isinstance(it, str) else as_text(it)
                for name, it in zip(columns, cells, strict=True)
            }
    return found


def as_text(value: object) -> str:
    """A value as a file would have it. None and NaN are empty."""
    if isinstance(value, list | tuple | set | frozenset):
        return sdk.SEPARATOR.join(sorted(map(as_text, value)))
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")
    return "" if value is None or str(value) == "<NA>" else str(value).strip()


def _column(source: Any, names: Sequence[str], what: str) -> Any:
    if not (isinstance(source, Mapping) or hasattr(source, "columns")):
        raise sdk.InputError(f"Give the {what} as a file, a data frame, or a mapping of columns.")
    for name in names:
        if name in source:
            return source[name]
    known = map(str, getattr(source, "columns", source))
    raise sdk.InputError(f"{what}: no column {names[0]!r}. {sdk.suggest(names[0], known)}")


def _code(column: Any) -> Coded:
    """With names in sorted order, so that the order of rows makes no difference."""
    if getattr(getattr(column, "dtype", None), "kind", "O") in "biuf":
        return _code_numbers(np.asarray(column))
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    seen: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(seen.__getitem__, values), np.int64, len(values))
    except TypeError:
        return _code([as_text(each) for each in values])
    found = [it if isinstance(it, str | int) or as_text(it) else None for it in seen]
    order = sorted(range(len(found)), key=list(map(str, found)).__getitem__)
    return Coded([found[at] for at in order], np.argsort(order)[codes])


def _code_numbers(values: NDArray[Any]) -> Coded:
    if (
        values.dtype.kind == "i"
        and len(values)
        and 0 <= values.min() <= values.max() < 4 * len(values)
    ):
        is_used = np.bincount(values) > 0
        return Coded(np.flatnonzero(is_used).tolist(), (np.cumsum(is_used) - 1).take(values))
    if values.dtype.kind == "O":
        return _code(values.tolist())
    names, codes = np.unique(values, return_inverse=True)
    return Coded([None if it != it else it for it in names.tolist()], codes)
