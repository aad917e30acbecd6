"""Reads the form in a HIT's HTML, and encodes a filled one as a browser would."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag

from .questions import Fields

_KINDS_OF_TAG = {
    "select": "select",
    "textarea": "text",
    "crowd-input": "text",
    "crowd-text-area": "text",
    "crowd-checkbox": "checkbox",
}
_UNFILLED = ("submit", "button", "reset", "image", "file")
_NUMBERS_OFFERED = 5
_TEXTS = ("alpha", "bravo", "charlie", "delta", "echo")


@dataclass(slots=True)
class Control:
    """All the inputs that share a name and a kind."""

    name: str
    kind: Literal["radio", "checkbox", "ranked", "select", "text", "percentages", "fixed"]
    #: The options. For free text they are invented, so that workers can agree.
    values: list[str] = field(default_factory=list)
    #: The value of a checkbox that stands for none of the others.
    alone: str | None = None
    inputs: int = 1


@dataclass(frozen=True, slots=True)
class Form:
    controls: Sequence[Control]
    is_crowd_form: bool

    def encode(self, filled: Mapping[str, Sequence[str]]) -> Fields:
        if not self.is_crowd_form:
            return {name: values for name, values in filled.items() if values}
        answers: dict[str, object] = {}
        for control in self.controls:
            chosen = filled.get(control.name, ())
            if control.kind in ("radio", "checkbox"):
                answers[control.name] = {value: value in chosen for value in control.values}
            elif chosen and control.name != "assignmentId":
                answers[control.name] = chosen[0]
        return {"taskAnswers": json.dumps([answers], ensure_ascii=False)}


def read_form(html: str) -> Form:
    try:
        page = BeautifulSoup(html, "html.parser")
        form = page.find("crowd-form") or page.find("form")
    except ParserRejectedMarkup:
        # One unreadable HIT must not stop the whole crowd.
        form = None
    if form is None:
        return Form((), is_crowd_form=False)
    controls: dict[tuple[str, str], Control] = {}
    for tag in form.find_all(["input", *_KINDS_OF_TAG]):
        if control := _control(tag):
            group = controls.setdefault((control.name, control.kind), control)
            if group is not control:
                group.values += control.values
                group.alone = group.alone or control.alone
                group.inputs += 1
    return Form(list(controls.values()), is_crowd_form=form.name == "crowd-form")


def _control(tag: Tag) -> Control | None:
    name, input_type = str(tag.get("name", "")), str(tag.get("type", "")).lower()
    kind = _KINDS_OF_TAG.get(tag.name, input_type)
    if not name or tag.has_attr("disabled") or kind in _UNFILLED:
        return None
    if kind == "radio":
        return Control(name, "radio", [str(tag.get("value", "on"))])
    if kind == "checkbox" and tag.has_attr("data-alone"):
        return Control(name, "checkbox", alone=str(tag.get("value", "on")))
    if kind == "checkbox":
        value = str(tag.get("value", "on"))
        return Control(name, "ranked" if tag.has_attr("data-ranked") else "checkbox", [value])
    if kind == "select":
        options = [each for each in tag.find_all("option") if not each.has_attr("disabled")]
        return Control(name, "select", [str(it.get("value", it.text.strip())) for it in options])
    if kind == "hidden" or tag.has_attr("readonly"):
        return Control(name, "fixed", [str(tag.get("value", tag.text))])
    if input_type in ("number", "range"):
        is_percentage = (tag.get("min"), tag.get("max")) == ("0", "100")
        return Control(name, "percentages" if is_percentage else "text", _numbers(tag))
    return Control(name, "text", _texts(tag))


def _texts(tag: Tag) -> list[str]:
    """A word, after as much of the text that is there from the start as leaves room for it."""
    start, longest = str(tag.get("value", tag.text)), _bound(tag, "maxlength", float("inf"))
    kept = (int(max(min(len(start), longest - len(word) - 1), 0)) for word in _TEXTS)
    return [f"{start[:end]} {word}".strip() for end, word in zip(kept, _TEXTS, strict=True)]


def _numbers(tag: Tag) -> list[str]:
    most = _bound(tag, "max", float("inf"))
    least = _bound(tag, "min", min(1, most))
    return [f"{least + step:.15g}" for step in range(_NUMBERS_OFFERED) if least + step <= most]


def _bound(tag: Tag, attribute: str, default: float) -> float:
    try:
        return float(str(tag.get(attribute)))
    except ValueError:
        return default
