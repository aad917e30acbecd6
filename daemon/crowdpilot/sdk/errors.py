"""The errors that cross the line between the daemon and its plugins."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something the requester gave is wrong. The message names the place and the cure."""


class InvalidResponseError(Exception):
    """A submitted value does not answer its question. It is kept and paid, but not counted."""


class MarketUnavailableError(Exception):
    """A market call failed in a way that may pass, and may or may not have taken effect."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `known`, or else lists them."""
    by_folded = {each.casefold(): each for each in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if not by_folded:
        return "Remove it."
    listed = ", ".join(repr(each) for each in list(by_folded.values())[:20])
    return f"Choose from {listed}{', ...' if len(by_folded) > 20 else ''}."
