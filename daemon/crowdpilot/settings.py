"""Where state lives, by the environment."""

import os
from pathlib import Path

IN_PROCESS_BROKER = "memory://localhost/"
LOOPBACK = "127.0.0.1"
WORK_PORT = 8400


def default_database() -> Path:
    return Path(".crowdpilot", "crowdpilot.db").resolve()


def configured_database_url() -> str | None:
    return os.environ.get("CROWDPILOT_DATABASE_URL") or None


def database_url() -> str:
    return configured_database_url() or sqlite_url(default_database())


def sqlite_url(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()


def broker_url() -> str:
    return os.environ.get("CROWDPILOT_BROKER_URL") or IN_PROCESS_BROKER


def dashboard_token() -> str | None:
    return os.environ.get("CROWDPILOT_DASHBOARD_TOKEN") or None
