"""Values that we hand out and must be able to trust when they come back."""

import hashlib
import secrets
from functools import lru_cache
from typing import Any, Literal

import sqlalchemy as sa
from itsdangerous import BadData, URLSafeSerializer

from crowdpilot.store import tables
from crowdpilot.store.database import Database

#: A token is good for one purpose only.
Purpose = Literal["person", "preview", "ticket", "media", "frame"]


def sign(secret: str, purpose: Purpose, value: object) -> str:
    return _serializer(secret, purpose).dumps(value)


def verify(secret: str, purpose: Purpose, token: str) -> Any:
    """The signed value, or None if the token is not ours."""
    try:
        return _serializer(secret, purpose).loads(token)
    except BadData:
        return None


def stored_secret(database: Database, name: str) -> str:
    with database.write() as connection:
        database.lock(connection, 0)
        query = sa.select(tables.secrets.c.value).where(tables.secrets.c.name == name)
        value: str | None = connection.scalar(query)
        if value is None:
            value = secrets.token_hex(24)
            connection.execute(tables.secrets.insert(), {"name": name, "value": value})
    return value


@lru_cache(maxsize=1024)
def _serializer(secret: str, purpose: Purpose) -> URLSafeSerializer:
    return URLSafeSerializer(secret, purpose, signer_kwargs={"digest_method": hashlib.sha256})
