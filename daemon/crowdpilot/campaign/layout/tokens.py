"""HTML as a flat list of tags and text.

Templates are seldom well formed. A tree builder would mend them in its own way; a list leaves
the mending to the browser, as MTurk did.
"""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from html.entities import html5

from crowdpilot import sdk

PLACEHOLDER = re.compile(r"""\$\{([^${}<>"'`\\\r\n]+)\}""")
_MARKUP = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))|<[!?][^>]*>?|<(/?)((?:[a-zA-Z]|\$\{)[^\s/>]*)", re.S
)
_ATTRIBUTE = re.compile(
    r"""[\s/]*(?:(?P<name>[^\s/>][^\s/>=]*)(?:\s*=\s*(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'"""
    rf"|(?P<bare>(?:{PLACEHOLDER.pattern}|[^\s>])*)))?|>|\Z)"
)
# In an attribute, the "&copy" of "?a=1&copy=2" is no entity.
_ENTITY = re.compile(r"&(?:#\w{1,9};?|(\w+;|\w+\b(?!=)))")


@dataclass
class Tag:
    name: str
    attrs: dict[str, str] = field(default_factory=dict)
    #: Written as <name/>, which counts in SVG.
    closed: bool = False


@dataclass(frozen=True)
class End:
    name: str


#: Text is a str, with its entities as written. A function writes HTML that depends on the item.
Token = Tag | End | str | Callable[[sdk.Cells], str]


def tokenize(source: str) -> Iterator[Token]:
    """Comments and declarations are left out. Scripts, styles and the like hold one text."""
    at = 0
    while found := _MARKUP.search(source, at):
        yield source[at : found.start()]
        at = found.end()
        if not found[2]:
            continue
        tag = Tag(_name(found[2]))
        while (part := _ATTRIBUTE.match(source, at)) and part["name"]:
            value = part["double"] or part["single"] or part["bare"] or ""
            tag.attrs.setdefault(_name(part["name"]), _ENTITY.sub(_decode, value))
            at = part.end()
        at, tag.closed = (part.end(), part[0].endswith("/>")) if part else (at, False)
        yield End(tag.name) if found[1] else tag
        if not found[1] and tag.name in ("script", "style", "textarea", "title"):
            start, at = at, _text_end(source, at, tag.name)
            yield source[start:at]
    yield source[at:]


def _name(written: str) -> str:
    if "${" in written:
        raise sdk.InputError(
            f"{written[:60]!r} puts a placeholder in the name of a tag or an attribute, where a "
            "cell would become markup. Move it into text or an attribute's value."
        )
    return written.lower()


def _decode(entity: re.Match[str]) -> str:
    return html5.get(entity[1], entity[0]) if entity[1] else html.unescape(entity[0])


def _text_end(source: str, at: int, name: str) -> int:
    # Within a script, "<!-- <script>" makes a browser pass over the next "</script>".
    commented = nested = False
    for mark in re.compile(rf"<!(?=--)|-->|</?{name}(?=[\s/>])", re.I).finditer(source, at):
        if mark[0] in ("<!", "-->"):
            commented = mark[0] == "<!" and name == "script"
            nested = nested and commented
        elif mark[0][1] == "/" and not nested:
            return mark.start()
        else:
            nested = commented and mark[0][1] != "/"
    return len(source)
