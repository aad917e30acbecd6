"""Telling a plugin's failure from our own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from crowdpilot import sdk

log = logging.getLogger(__name__)


class PluginError(Exception):
    """A plugin raised, or returned something that breaks its contract."""


def blame(role: str, error: Exception) -> PluginError:
    if isinstance(error, sdk.InputError):
        return PluginError(str(error))
    log.error("the %s failed", role, exc_info=error)
    return PluginError(f"The {role} failed: {type(error).__name__}: {error}")


@contextmanager
def blaming(role: str) -> Iterator[None]:
    try:
        yield
    except (PluginError, DBAPIError, sdk.MarketUnavailableError):
        raise
    except Exception as error:
        raise blame(role, error) from error
