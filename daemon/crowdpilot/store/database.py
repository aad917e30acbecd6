"""Connections and transactions on SQLite and PostgreSQL."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pydantic_core
import sqlalchemy as sa

from crowdpilot.sdk import InputError

#: The newest migration. Knowing it spares every command the import of Alembic.
SCHEMA_VERSION = "1"
_BUSY_SECONDS = 120

# Threads queue here in turn; SQLite's own busy handler would have them poll.
_sqlite_writers: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class Database:
    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self._writer: AbstractContextManager[object] = nullcontext()
        self.engine = sa.create_engine(
            parsed,
            json_serializer=lambda value: pydantic_core.to_json(value).decode(),
            json_deserializer=pydantic_core.from_json,
            connect_args={"timeout": _BUSY_SECONDS} if self.is_sqlite else {},
            pool_pre_ping=not self.is_sqlite,
        )
        if self.is_sqlite:
            self._writer = _sqlite_writers[str(parsed.database)]
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        try:
            self._migrate()
        except sa.exc.DatabaseError as error:
            raise InputError(
                f"Cannot open the database at {parsed}: {error.orig}. "
                "Check CROWDPILOT_DATABASE_URL and that the server is running."
            ) from None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One durable transaction. Never nest these."""
        with self._writer, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def lock(self, connection: sa.Connection, number: int) -> None:
        """Make writers that name one number take turns. On SQLite all writers do."""
        if not self.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_SPACE, number)))

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        with self.read() as connection:
            if _schema_version(connection) == SCHEMA_VERSION:
                return
        from crowdpilot.store.migrations import upgrade

        with self.write() as connection:
            self.lock(connection, 0)
            upgrade(connection)


_LOCK_SPACE = 0x43524F57


def _parse(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = sa.URL.create("unknown")
    if parsed.get_backend_name() in {"postgres", "postgresql"}:
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite" or parsed.database in {None, "", ":memory:"}:
        raise InputError(
            "The database URL must be like sqlite:///path/to/file.db or "
            "postgresql://user@host/name. Check CROWDPILOT_DATABASE_URL."
        )
    path = Path(str(parsed.database)).resolve()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {path.parent}: {error.strerror}. Work in a folder you can write to."
        ) from None
    return parsed.set(database=str(path))


def _configure_sqlite(connection: Any, _record: object) -> None:
    # The driver would begin transactions late and never IMMEDIATE, so we begin our own.
    connection.isolation_level = None
    for pragma in (
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        "cache_size=-131072",
        # A tick dirties thousands of pages; at the default 1,000, each commit would checkpoint.
        "wal_autocheckpoint=16384",
    ):
        connection.execute(f"PRAGMA {pragma}")


def _schema_version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("crowdpilot_version"):
        return None
    version: str | None = connection.scalar(sa.text("SELECT version_num FROM crowdpilot_version"))
    return version
