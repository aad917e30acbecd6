"""An adapter's private keyed store, committed apart from the daemon's transactions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from crowdpilot.store import bulk
from crowdpilot.store.database import Database
from crowdpilot.store.tables import books

_MINE = (books.c.campaign_id == sa.bindparam("owner")) & (books.c.market == sa.bindparam("named"))
_VALUES = sa.select(books.c.key, books.c.value).where(_MINE)
_GET = _VALUES.where(bulk.among(books.c.key))
_SCAN = (
    _VALUES.where(books.c.key > sa.bindparam("after"), books.c.key < sa.bindparam("before"))
    .order_by(books.c.key)
    .limit(sa.bindparam("most", type_=sa.BigInteger))
)
_DELETE = books.delete().where(_MINE, bulk.among(books.c.key))


def _upsert(insert: sqlite.Insert | postgresql.Insert) -> sa.Insert:
    return insert.on_conflict_do_update(
        index_elements=["campaign_id", "market", "key"], set_={"value": insert.excluded.value}
    )


_PUT = {"sqlite": _upsert(sqlite.insert(books)), "postgresql": _upsert(postgresql.insert(books))}


class StoredBooks:
    def __init__(self, connection: sa.Connection, campaign_id: int, market: str) -> None:
        self._connection = connection
        self._owner = {"campaign_id": campaign_id, "market": market}
        self._mine = {"owner": campaign_id, "named": market}

    def get(self, keys: Iterable[str]) -> dict[str, Any]:
        return dict(bulk.select_among(self._connection, _GET, keys, **self._mine))

    def scan(self, prefix: str, after: str = "", limit: int | None = None) -> dict[str, Any]:
        bounds = {"after": max(prefix, after), "before": f"{prefix}\U0010ffff"}
        rows = self._connection.execute(
            _SCAN, {**self._mine, "most": 2**62 if limit is None else limit, **bounds}
        )
        return dict(rows.all())

    def put(self, values: Mapping[str, Any]) -> None:
        for batch in bulk.batches(values.items()):
            rows = [{**self._owner, "key": key, "value": value} for key, value in batch]
            self._connection.execute(_PUT[self._connection.dialect.name], rows)

    def delete(self, keys: Iterable[str]) -> None:
        for batch in bulk.batches(keys):
            self._connection.execute(_DELETE, {**self._mine, "among": batch})


@contextmanager
def open_books(database: Database, campaign_id: int, market: str = "") -> Iterator[StoredBooks]:
    with database.write() as connection:
        database.lock(connection, campaign_id)
        yield StoredBooks(connection, campaign_id, market)
