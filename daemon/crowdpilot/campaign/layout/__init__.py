"""A requester's MTurk HTML template, converted once and then filled for each item."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from crowdpilot import sdk
from crowdpilot.campaign.layout.crowd import convert
from crowdpilot.campaign.layout.fields import find_fields
from crowdpilot.campaign.layout.filling import Part, join, write
from crowdpilot.campaign.layout.tokens import PLACEHOLDER, End, Tag, Token, tokenize

MAX_BYTES = 1 << 20

_MTURK_SCRIPT = re.compile(r"crowd-html-elements[\w.-]*\.js|externalHIT_v1\.js", re.I)
_META = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'


class Layout:
    def __init__(self, source: str) -> None:
        if len(source.encode(errors="replace")) > MAX_BYTES:
            raise sdk.InputError(
                "the template is over 1 MiB. Move its images and scripts out and link to them."
            )
        source = _unwrap(source.removeprefix("\ufeff"))
        root, body = Tag("html"), Tag("body")
        tokens = _with_form(convert(_content(tokenize(source), {"html": root, "body": body})))
        self.placeholders: frozenset[str] = frozenset(PLACEHOLDER.findall(source))
        #: Each answer field's fixed values, or None if it can hold others.
        self.fields: Mapping[str, tuple[str, ...] | None] = find_fields(tokens)
        self._root = _merged(write([root]))
        self._body = _merged(write([body, *tokens, End("body"), End("html")]))

    def fill(self, cells: Mapping[str, str], head: str) -> str:
        """A whole document. `head` is trusted HTML, and comes before all of the template's."""
        root, body = join(self._root, cells), join(self._body, cells)
        return f"<!doctype html>{root}<head>{_META}{head}</head>{body}"


def _unwrap(source: str) -> str:
    root = next((each.name for each in tokenize(source) if isinstance(each, Tag)), "")
    if root in ("questionform", "externalquestion"):
        raise sdk.InputError("this XML holds no HTML. Give an HTML template or an HTMLQuestion.")
    if root != "htmlquestion":
        return source
    content = source.partition("<HTMLContent>")[2].rpartition("</HTMLContent>")[0]
    if not content.strip():
        raise sdk.InputError("the HTMLQuestion has no <HTMLContent>. Put the HTML in one.")
    pieces = re.split(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", content, flags=re.S)
    return "".join(piece if at % 2 else html.unescape(piece) for at, piece in enumerate(pieces))


def _content(tokens: Iterator[Token], outer: Mapping[str, Tag]) -> Iterator[Token]:
    """Leave out the document's shell, whose attributes go to `outer`, and MTurk's scripts."""
    for token in tokens:
        if isinstance(token, Tag | End) and token.name in ("html", "head", "body"):
            if isinstance(token, Tag) and token.name in outer:
                outer[token.name].attrs |= token.attrs
        elif not isinstance(token, Tag):
            yield token
        elif token.name == "script" and _MTURK_SCRIPT.search(token.attrs.get("src", "")):
            next(each for each in tokens if isinstance(each, str))
            next((each for each in tokens if isinstance(each, End)), None)
        elif token.name != "meta" or not token.attrs.keys() & {"http-equiv", "charset"}:
            yield token


def _with_form(tokens: list[Token]) -> list[Token]:
    """Add the form and the field that MTurk added, since scripts look for them by id."""
    tags = [each for each in tokens if isinstance(each, Tag)]
    if not any(tag.attrs.get("id") == "assignmentId" for tag in tags):
        tokens = [Tag("input", {"type": "hidden", "id": "assignmentId"}), *tokens]
    if any(tag.name == "form" for tag in tags):
        return tokens
    return [Tag("form", {"id": "mturk_form", "name": "mturk_form"}), *tokens, End("form")]


def _merged(parts: Iterable[Part]) -> list[Part]:
    merged: list[Part] = []
    for fixed, run in groupby(parts, lambda part: isinstance(part, str)):
        neighbours = list(run)
        merged += [join(neighbours, {})] if fixed else neighbours
    return merged
