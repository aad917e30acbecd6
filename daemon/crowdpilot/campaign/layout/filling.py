"""Tokens become fixed text and slots. Each slot encodes its cell for the place where it stands."""

import html
import re
from collections.abc import Callable, Iterable, Iterator

from crowdpilot import sdk
from crowdpilot.campaign.layout import scripts
from crowdpilot.campaign.layout.tokens import PLACEHOLDER, End, Tag, Token, tokenize

Part = str | Callable[[sdk.Cells], str]
Encode = Callable[[str], str]

_URLS = {"href", "xlink:href", "src", "action", "formaction", "data", "poster", "background"}
_IGNORED_IN_URLS = re.compile(r"[\x00-\x20]")
_RUNS = re.compile(r"(?:java|vb)script:|data:(?!image/(?!svg)|audio/|video/|application/pdf)", re.I)
_FIXED_HOST = re.compile(r"(?:https?:)?//[^/$]+/", re.I)
_SCRIPT_TYPE = re.compile(r"|module|importmap|.*(?:script|json|babel|jsx).*", re.I)
_PLAIN_CSS = re.compile(r"[\w #%.,+-]*|(?:rgb|hsl)a?\([\d %.,]*\)")


def join(parts: Iterable[Part], cells: sdk.Cells) -> str:
    return "".join([part if isinstance(part, str) else part(cells) for part in parts])


def escape(text: str) -> str:
    return html.escape(text).replace("\r", "&#13;")  # A bare one would be read as a line feed.


def split(text: str, encode: Encode | None) -> list[Part]:
    """Cut text at its placeholders. Without an encoding, it is JavaScript."""
    found = (
        ((each, encode) for each in PLACEHOLDER.finditer(text)) if encode else scripts.slots(text)
    )
    parts: list[Part] = []
    at = 0
    for placeholder, encoding in found:
        parts += [text[at : placeholder.start()], _slot(placeholder[1], encoding)]
        at = placeholder.end()
    return [*parts, text[at:]]


def _slot(name: str, encode: Encode) -> Part:
    return lambda cells: encode(cells[name]) if name in cells else f"${{{name}}}"


def write(tokens: Iterable[Token], framed: bool = False) -> Iterator[Part]:
    previous: Token = ""
    for token in tokens:
        if isinstance(token, Tag):
            yield f"<{token.name}"
            for name in token.attrs:
                yield from (f' {name}="', _attribute(token, name, framed), '"')
            yield "/>" if token.closed else ">"
        elif isinstance(token, End):
            yield f"</{token.name}>"
        elif isinstance(token, str):
            yield from _text(token, previous if isinstance(previous, Tag) else Tag(""))
        else:
            yield token
        previous = token


def _text(text: str, after: Tag) -> list[Part]:
    if after.name == "script":
        return split(
            text, None if _SCRIPT_TYPE.fullmatch(after.attrs.get("type", "").strip()) else escape
        )
    if after.name == "style":
        return split(text.replace("</", "<\\/"), _css)
    if after.name in ("pre", "textarea") and text.startswith("${"):
        text = "\n" + text  # Browsers drop a first line feed, which must not be the cell's.
    return split(text.replace("<", "&lt;").replace("&${", "&amp;${"), escape)


def _css(value: str) -> str:
    if _PLAIN_CSS.fullmatch(value):
        return value
    return re.sub(r"\W", lambda character: f"\\{ord(character[0]):x} ", value)


def _attribute(tag: Tag, name: str, framed: bool) -> Part:
    value = tag.attrs[name]
    if not PLACEHOLDER.search(value):
        return escape(value)
    loads_code = tag.name in ("script", "base") and name in _URLS and not _FIXED_HOST.match(value)
    if loads_code or tag.name in ("set", "animate") or (framed and name == "srcdoc"):
        cure = "Write out https://host/ before it" if loads_code else "Give it a fixed value"
        raise sdk.InputError(
            f"a placeholder in the {name!r} of <{tag.name}> would let a cell run as code. {cure}."
        )
    if name.startswith("on") or (name in _URLS and value.strip().lower().startswith("javascript:")):
        parts = split(value, None)
    elif name == "srcdoc":
        parts = list(write(tokenize(value), framed=True))
    elif name in _URLS:
        parts = split(value, str)
        return lambda cells: escape(_harmless(join(parts, cells), tag.name))
    else:
        parts = split(value, _css if name == "style" else str)
    return lambda cells: escape(join(parts, cells))


def _harmless(url: str, element: str) -> str:
    """Judged whole, since several cells may spell a scheme together. An image runs nothing."""
    return "about:blank" if element != "img" and _RUNS.match(_IGNORED_IN_URLS.sub("", url)) else url
