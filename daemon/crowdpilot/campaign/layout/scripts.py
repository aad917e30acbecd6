"""Cells inside JavaScript.

Only a full parser can always tell a string from code. Neither encoding lets a cell bring its own
brackets or operators, so a wrong guess spoils a value or the script and calls nothing.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator

from crowdpilot.campaign.layout.tokens import PLACEHOLDER

_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d*|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?", re.A)
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
_STEP = re.compile(rf"{PLACEHOLDER.pattern}|\\\r\n|\\.|\$\{{|\w+|.", re.S)
# Comments and regular expressions may hold quotes that open nothing.
_COMMENT = re.compile(r"(?://|<!--)[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_REGEX = re.compile(r"/(?:\\.|\[(?:\\.|[^]\\\n]){0,200}\]|[^/[\\\n]){1,500}/")
_BEFORE_REGEX = {*"(,=:[!&|?{};>+", "", "${", "return", "case"}


def slots(script: str) -> Iterator[tuple[re.Match[str], Callable[[str], str]]]:
    """Each placeholder, with the encoding that its place needs."""
    within, previous, at = ["{"], "", 0
    while step := _STEP.match(script, at):
        text, code = step[0], within[-1] == "{"
        aside = _COMMENT.match(script, at) if code else None
        if code and not aside and previous in _BEFORE_REGEX:
            aside = _REGEX.match(script, at)
        at = (aside or step).end()
        if aside:
            yield from ((each, _quoted) for each in PLACEHOLDER.finditer(script, step.start(), at))
            continue
        if step[1]:
            yield step, _literal if code else _quoted
        elif code and text in ("'", '"', "`"):
            within.append(text)
        elif (code and text in ("{", "${")) or (within[-1] == "`" and text == "${"):
            within.append("{")
        elif text in {"{": "}", "`": "`"}.get(within[-1], within[-1] + "\n") and within[1:]:
            within.pop()
        previous = text.strip() or previous


def read_data(text: str) -> object:
    """JSON, or a list or dict with single quotes as pandas writes them. Otherwise the text."""
    try:
        try:
            value = json.loads(text)
        except ValueError:
            value = ast.literal_eval(text.strip()) if text.lstrip()[:1] in ("[", "{") else text
        json.dumps(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
    return value


def _quoted(value: str) -> str:
    # The first letter too, or it could finish a "</" that the template began.
    return re.sub(r"^.|[^A-Za-z0-9]", _escape, value)


def _escape(character: re.Match[str]) -> str:
    return "\\u" + character[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).replace(" ", "\\u")


def _literal(value: str) -> str:
    if _NUMBER.fullmatch(value):
        return f" {value}" if value[0] in "-+" else value  # "1-" and "-1" must not make "--".
    return _STRING.sub(
        lambda text: f'"{_quoted(json.loads(text[0]))}"', json.dumps(read_data(value))
    )
