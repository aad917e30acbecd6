"""Reading and writing many rows with few statements."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")

#: Keeps parameter lists under both databases' limits, and memory flat.
_BATCH_ROWS = 5000


def batches(values: Iterable[T], size: int = _BATCH_ROWS) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def among(column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """The condition that `select_among` fills in."""
    return column.in_(sa.bindparam("among", expanding=True))


def select_among(
    connection: sa.Connection, query: sa.Executable, values: Iterable[object], **parameters: object
) -> list[Any]:
    rows: list[Any] = []
    for batch in batches(values):
        rows += connection.execute(query, {"among": batch, **parameters}).all()
    return rows


def insert(connection: sa.Connection, table: sa.Table, rows: Iterable[Mapping[str, Any]]) -> None:
    for batch in batches(rows):
        connection.execute(table.insert(), batch)


def update(connection: sa.Connection, table: sa.Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write each row's values over the stored row with the same primary key."""
    statement, key_names = _update_by_key(table)
    for batch in batches(rows):
        names = [f"where_{name}" if name in key_names else name for name in batch[0]]
        connection.execute(
            statement, [dict(zip(names, row.values(), strict=True)) for row in batch]
        )


@cache
def _update_by_key(table: sa.Table) -> tuple[sa.Update, Sequence[str]]:
    same_key = [column == sa.bindparam(f"where_{column.name}") for column in table.primary_key]
    return table.update().where(*same_key), table.primary_key.columns.keys()
