"""The answer fields that a template's markup declares. frame.js reads the same ones."""

import html
from collections.abc import Sequence
from itertools import pairwise

from crowdpilot.campaign.layout.tokens import PLACEHOLDER, Tag, Token

_PLUMBING = {"", "assignmentId", "hitId", "workerId", "turkSubmitTo"}
_NO_ANSWER = {"submit", "button", "reset", "image", "file"}


def find_fields(tokens: Sequence[Token]) -> dict[str, tuple[str, ...] | None]:
    values: dict[str, list[str]] = {}
    free: set[str] = set()
    select = ""
    for tag, following in pairwise([*tokens, ""]):
        if not isinstance(tag, Tag):
            continue
        name, kind = tag.attrs.get("name", ""), tag.attrs.get("type", "").lower()
        if tag.name == "fieldset" and callable(following):
            values.setdefault(tag.attrs.get("data-field", ""), [])
            free.add(tag.attrs.get("data-field", ""))
        elif tag.name in ("select", "datalist"):
            select = name
            values.setdefault(name, [])
            free.update([name] if "multiple" in tag.attrs else [])
        elif tag.name == "option":
            text = " ".join(html.unescape(following).split()) if isinstance(following, str) else ""
            values.setdefault(select, []).append(tag.attrs.get("value", text))
        elif tag.name in ("input", "textarea") and kind not in _NO_ANSWER:
            values.setdefault(name, []).append(tag.attrs.get("value", "on"))
            free.update([name] if kind != "radio" else [])
    free.update(name for name, each in values.items() if any(map(PLACEHOLDER.search, each)))
    return {
        name: None if name in free else tuple(dict.fromkeys(filter(None, each))) or None
        for name, each in values.items()
        if name not in _PLUMBING
    }
