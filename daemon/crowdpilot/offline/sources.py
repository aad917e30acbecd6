"""Responses, truth and items, from files or from arrays and data frames."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
_DROP_OR_FILL = "Drop it, or fill it in."


def is_file(source: Source) -> bool:
    return isinstance(source, str | PathLike)


def name_of(source: Source, what: str) -> str:
    return str(source) if is_file(source) else what


def read_responses(source: Source, answer: str | None) -> tuple[Recording, dict[str, Any]]:
    """Also return the value that each label stood for, where that was not a text."""
    if is_file(source):
        return read_recording(Path(source), answer=answer), {}
    if isinstance(source, np.ndarray) and source.ndim == 2 and source.shape[1] == 3:
        source = tuple(source.T)
    if isinstance(source, tuple) and len(source) == 3:
        source = dict(zip(("item", "worker", "label"), source, strict=True))
    columns = _columns(source, ["worker", "label", *_question_in(source)], "responses")
    items, workers, labels, *named = map(_code, columns)
    size = len(items.codes)
    templates = Coded([sdk.DEFAULT_TEMPLATE], np.zeros(size, np.int64))
    for each in named:
        templates = each.renamed([as_text(it) or sdk.DEFAULT_TEMPLATE for it in each.names])
    for what, column in (("item", items), ("worker", workers)):
        if None in column.names or "" in column.names:
            raise sdk.InputError(f"responses: a row has no {what}. {_DROP_OR_FILL}")
    texts = [as_text(name) for name in labels.names]
    values = {
        text: it
        for text, it in zip(texts, labels.names, strict=True)
        if isinstance(it, int | float | np.number | np.bool_)
    }
    recording = Recording(
        "responses", items, templates, workers, labels.renamed(texts), range(size)
    )
    return recording, values


def read_truth(source: Source, what: str, *, keep_empty: bool) -> dict[tuple[str, str], str]:
    """By item as text, and template. In memory it may map items to labels, as a Series does."""
    if is_file(source):
        return sdk.read_truth(Path(source), keep_empty=keep_empty)
    if not hasattr(source, "items"):
        raise sdk.InputError(f"Give the {what} as a file, a data frame, or a mapping by item.")
    is_table = isinstance(source, Mapping) and "label" in source and source.keys() & _ITEM_NAMES
    if is_table or hasattr(source, "columns"):
        rows: Iterable[Sequence[Any]] = zip(
            *_columns(source, ["label", *_question_in(source)], what), strict=True
        )
    else:
        rows = source.items()
    found: dict[tuple[str, str], str] = {}
    for item, given, *named in rows:
        key, label = (as_text(item), as_text(named) or sdk.DEFAULT_TEMPLATE), as_text(given)
        if (label or keep_empty) and found.setdefault(key, label) != label:
            raise sdk.InputError(f"{what}: item {item!r} has two different labels. Keep one.")
    return found


def read_cells(source: Source, columns: Sequence[str], what: str) -> dict[Any, sdk.Cells]:
    """These columns by item. An item may have many rows, of which only one need be filled in."""
    if is_file(source):
        table = read_item_table(Path(source), columns, _ITEM_NAMES[1:])
        at = [table.columns.index(name) for name in ("item", *columns)]
        rows = [[as_name(row[at[0]]), *(row[each] for each in at[1:])] for _, row in table.rows]
    else:
        rows = list(map(list, zip(*_columns(source, columns, what), strict=True)))
    found: dict[Any, dict[str, str]] = {}
    for item, *cells in rows:
        if not as_text(item):
            raise sdk.InputError(f"{name_of(source, what)}: a row has no item. {_DROP_OR_FILL}")
        own = found.setdefault(item, {})
        for name, cell in zip(columns, cells, strict=True):
            text, first = cell if isinstance(cell, str) else as_text(cell), own.get(name, "")
            if not first.strip():
                own[name] = text
            # A pair that was shown both ways round would have its votes read the wrong way.
            elif text.strip() not in ("", first.strip()):
                raise sdk.InputError(
                    f"{name_of(source, what)}: item {item!r} has both {first!r:.80} and "
                    f"{text!r:.80} in the column {name!r}. Give each version its own id."
                )
    return dict(found)


def as_text(value: object) -> str:
    """A value as a file would have it. Missing values are empty."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, set | frozenset):
        return sdk.SEPARATOR.join(sorted(map(as_text, value)))
    if isinstance(value, list | tuple | np.ndarray):
        return sdk.SEPARATOR.join(map(as_text, value))
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None or (text := str(value)) in ("<NA>", "NaT") else text.strip()


def _question_in(source: Any) -> list[str]:
    return ["question"] if _is_table(source) and "question" in source else []


def _is_table(source: Any) -> bool:
    return isinstance(source, Mapping) or hasattr(source, "columns")


def _columns(source: Any, names: Sequence[str], what: str) -> list[Any]:
    """The items' ids, and then the columns named."""
    if not _is_table(source):
        raise sdk.InputError(f"Give the {what} as a file, a data frame, or a mapping of columns.")
    # A data frame may keep its ids in its index.
    levels = getattr(getattr(source, "index", None), "names", ())
    known = [*getattr(source, "columns", source), *filter(None, levels)]
    found = []
    for name in (next((it for it in _ITEM_NAMES if it in known), "item"), *names):
        if name not in known:
            raise sdk.InputError(
                f"{what}: no column {name!r}. {sdk.suggest(name, map(str, known))}"
            )
        column = source[name] if name in source else source.index.get_level_values(name)
        is_flat = hasattr(column, "__len__") and getattr(column, "ndim", 1) == 1
        if not is_flat or isinstance(column, str | Mapping):
            raise sdk.InputError(f"{what}: {name!r} must be one column, with a value for each row.")
        found.append(column)
    if not len(found[0]) or len(set(map(len, found))) > 1:
        raise sdk.InputError(f"{what}: the columns must be of one length, and not empty.")
    return found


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
    if len(set(map(type, found)) - {type(None)}) > 1:
        # After tables are joined, one id may be both 7 and "7".
        first: dict[str, Any] = {}
        same = [first.setdefault(as_text(it), it) for it in found]
        if any(one is not other for one, other in zip(same, found, strict=True)):
            return _code([same[at] for at in codes.tolist()])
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
    if names.dtype == np.float32:
        # By way of text, or 0.1 would become 0.10000000149.
        names = names.astype(str).astype(np.float64)
    return Coded([None if it != it else it for it in names.tolist()], codes)
