"""Alembic migrations. To add one, see docs/architecture.md."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from crowdpilot.sdk import InputError


def config_for(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: sa.Connection) -> None:
    try:
        command.upgrade(config_for(connection), "head")
    except CommandError as error:
        raise InputError(
            f"The database was written by a newer Crowdpilot ({error}). Upgrade this one."
        ) from None
