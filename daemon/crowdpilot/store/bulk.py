"""Reading and writing many rows with few statements."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")
#: Column names and values that all rows of one write share, in the tables that have them.
Owner = tuple[tuple[str, int], ...]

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


def insert(
    connection: sa.Connection, table: sa.Table, owner: Owner, rows: Iterable[dict[str, Any]]
) -> None:
    for batch in batches(rows):
        connection.execute(_insert(table, owner), batch)


def update(
    connection: sa.Connection, table: sa.Table, owner: Owner, rows: Iterable[dict[str, Any]]
) -> None:
    """Write each row's values over the stored row with the same key. The rows are used up."""
    statement, key = _update(table, owner)
    for batch in batches(rows):
        for row in batch:
            row["where_key"] = row.pop(key)
        connection.execute(statement, batch)


@lru_cache(maxsize=1024)
def _insert(table: sa.Table, owner: Owner) -> sa.Insert:
    return table.insert().values({name: value for name, value in owner if name in table.c})


@lru_cache(maxsize=1024)
def _update(table: sa.Table, owner: Owner) -> tuple[sa.Update, str]:
    owned = dict(owner)
    (key,) = (column for column in table.primary_key if column.name not in owned)
    same_owner = [column == owned[column.name] for column in table.primary_key if column is not key]
    return table.update().where(*same_owner, key == sa.bindparam("where_key")), key.name
