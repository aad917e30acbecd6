"""The XML in which a HIT's question arrives and a worker's answers leave."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from .errors import RequestError, invalid

#: A form as it is submitted. A name that occurs several times has a list.
Fields: TypeAlias = Mapping[str, str | Sequence[str]]

_SCHEMAS = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/"
_HTML = f"{{{_SCHEMAS}2011-11-11/HTMLQuestion.xsd}}"
_EXTERNAL = f"{{{_SCHEMAS}2006-07-14/ExternalQuestion.xsd}}"
_FORM = re.compile(rf"\{{{re.escape(_SCHEMAS)}[\d-]+/QuestionForm\.xsd\}}QuestionForm")
_MOST_BYTES = 65_535
_BEYOND_THREE_BYTES = re.compile("[\ud800-\udfff\U00010000-\U0010ffff]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Question:
    """An HTMLQuestion has `html`, an ExternalQuestion has `url`, and a QuestionForm neither."""

    xml: str
    html: str | None = None
    url: str | None = None
    frame_height: int = 0


def parse_question(xml: str) -> Question:
    if found := _BEYOND_THREE_BYTES.search(xml):
        raise invalid(f"Question contains an unsupported character, U+{ord(found[0]):X}.")
    if (size := len(xml.encode())) > _MOST_BYTES:
        raise invalid(f"Question is {size} bytes long, and the limit is {_MOST_BYTES}.")
    try:
        root = ElementTree.fromstring(xml.lstrip())
    except ElementTree.ParseError as error:
        raise _malformed(str(error)) from None
    if root.tag == f"{_HTML}HTMLQuestion":
        html, height = _content_and_height(root, _HTML, "HTMLContent")
        return Question(xml, html=html, frame_height=height)
    if root.tag == f"{_EXTERNAL}ExternalQuestion":
        url, height = _content_and_height(root, _EXTERNAL, "ExternalURL")
        if not _may_be_framed(url.strip()):
            raise invalid("ExternalURL must be an HTTPS URL.")
        return Question(xml, url=url.strip(), frame_height=height)
    if _FORM.fullmatch(root.tag):
        return Question(xml)
    raise _malformed(f"{root.tag} is not an HTMLQuestion, ExternalQuestion or QuestionForm")


def answers_xml(fields: Fields) -> str:
    answers = "".join(
        f"<Answer><QuestionIdentifier>{_text(name)}</QuestionIdentifier>"
        f"<FreeText>{_text(value if isinstance(value, str) else '|'.join(value))}</FreeText>"
        "</Answer>"
        for name, value in fields.items()
        if name != "assignmentId"
    )
    document = (
        '<?xml version="1.0" encoding="ASCII"?>'
        f'<QuestionFormAnswers xmlns="{_SCHEMAS}2005-10-01/QuestionFormAnswers.xsd">'
        f"{answers}</QuestionFormAnswers>"
    )
    return document.encode("ascii", "xmlcharrefreplace").decode()


def _content_and_height(root: ElementTree.Element, namespace: str, name: str) -> tuple[str, int]:
    if [child.tag for child in root] != [namespace + name, f"{namespace}FrameHeight"]:
        raise _malformed(f"expected {name} and then FrameHeight")
    content, height = root
    if len(content) or not content.text:
        raise _malformed(f"{name} must hold text, with any markup escaped or in CDATA")
    if not (digits := re.fullmatch(r"\s*([0-9]{1,9})\s*", height.text or "")):
        raise _malformed("FrameHeight must be a whole number")
    return content.text, int(digits[1])


def _may_be_framed(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    # Plain HTTP on loopback lets a page under development be tried without a certificate.
    local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    return local or (parts.scheme == "https" and bool(parts.hostname))


def _malformed(reason: str) -> RequestError:
    return RequestError("XMLParseError", f"There was an error parsing the XML question: {reason}.")


def _text(value: str) -> str:
    # A parser would turn a bare carriage return into a line feed.
    return escape(_NOT_XML.sub("\ufffd", value), {"\r": "&#13;"})
