"""Crowd HTML Elements as plain HTML. Each keeps its attributes, and its old name as a class."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

from crowdpilot import sdk
from crowdpilot.campaign.layout.filling import join, split, write
from crowdpilot.campaign.layout.scripts import read_data
from crowdpilot.campaign.layout.tokens import PLACEHOLDER, End, Tag, Token

MAX_DEPTH = 100

_CLASSIFIERS = {
    f"crowd-{subject}classifier{suffix}": kind
    for subject in ("", "image-")
    for suffix, kind in (("", "radio"), ("-multi-select", "checkbox"))
}
_TICKED = {
    "crowd-radio-button": "radio",
    "crowd-checkbox": "checkbox",
    "crowd-toggle-button": "checkbox",
}
_TYPED = {"crowd-input", "crowd-text-area", "crowd-slider"}
#: Folded away behind a title, which is this one unless the element has its own.
_FOLDED = {
    "full-instructions": "Full instructions",
    "crowd-instructions": "Instructions",
    "crowd-modal": "More",
}
_BOXES = {"classification-target", "short-instructions", "short-summary", "detailed-instructions"}
_BOXES |= {
    "positive-example",
    "negative-example",
    "crowd-card",
    "crowd-alert",
    "crowd-tabs",
    "crowd-tab",
}
_KNOWN = {
    *_CLASSIFIERS,
    *_TICKED,
    *_FOLDED,
    *_BOXES,
    "crowd-form",
    "crowd-radio-group",
    "crowd-button",
}
_RENAMED = {"max-length": "maxlength", "min-length": "minlength", "auto-focus": "autofocus"}
_TITLES = {"positive-example": "Good example", "negative-example": "Bad example"}


@dataclass
class _Element:
    tag: Tag
    children: list[Token] = field(default_factory=list)
    #: A classifier's instructions go first, wherever the template has them.
    instructions: list[Token] = field(default_factory=list)


def convert(tokens: Iterable[Token]) -> list[Token]:
    stack = [_Element(Tag(""))]
    spare_names = ("choice" if number == 1 else f"choice-{number}" for number in count(1))

    def close() -> str:
        element = stack.pop()
        name, parent = element.tag.name, stack[-1]
        first = name.endswith("-instructions") and parent.tag.name in _CLASSIFIERS
        (parent.instructions if first else parent.children).extend(_draw(element, spare_names))
        return name

    for token in tokens:
        if isinstance(token, End) and token.name in _KNOWN | _TYPED:
            while any(each.tag.name == token.name for each in stack) and close() != token.name:
                pass
        elif not isinstance(token, Tag) or not (
            token.name in _KNOWN or token.name.startswith("crowd-")
        ):
            stack[-1].children.append(token)
        elif token.name in _TYPED:
            stack[-1].children += _typed(token)
        elif token.name not in _KNOWN:
            raise sdk.InputError(
                f"Crowdpilot cannot draw <{token.name}>. Replace it with plain HTML and a script "
                "that writes the answer into a hidden <input>."
            )
        elif len(stack) > MAX_DEPTH:
            raise sdk.InputError(f"<{token.name}> is nested too deeply. Close each element.")
        else:
            stack.append(_Element(token))
    while stack[1:]:
        close()
    return stack[0].children


def _wrap(name: str, attrs: dict[str, str], *children: Token) -> list[Token]:
    return [Tag(name, attrs), *children, End(name)]


def _words(name: str, text: str) -> list[Token]:
    return _wrap(name, {}, _as_text(text)) if text else []


def _as_text(text: str) -> Token:
    return re.sub(rf"{PLACEHOLDER.pattern}|&", lambda at: at[0] if at[1] else "&amp;", text)


def _attrs(tag: Tag) -> dict[str, str]:
    attrs = {_RENAMED.get(name, name): value for name, value in tag.attrs.items()}
    return attrs | {"class": f"{tag.name} {attrs.get('class', '')}".strip()}


def _draw(element: _Element, spare_names: Iterator[str]) -> list[Token]:
    name, attrs, children = element.tag.name, _attrs(element.tag), element.children
    title = attrs.get("header") or attrs.get("heading") or attrs.get("link-text", "")
    if name == "crowd-form":
        # Templates find it by this name to hook its submit event, which bubbles up to it.
        return _wrap(name, attrs, *_wrap("form", {}, *children))
    if name in _CLASSIFIERS:
        return _classifier(element, attrs, title)
    if name in _TICKED:
        box = Tag("input", attrs | {"type": _TICKED[name]})
        return _wrap("label", {"class": "crowd-option"}, box, *_wrap("span", {}, *children))
    if name in _FOLDED:
        return _wrap("details", attrs, *_words("summary", title or _FOLDED[name]), *children)
    if name == "crowd-button":
        kind = attrs.get("form-action", "button")
        return _wrap("a" if "href" in attrs else "button", attrs | {"type": kind}, *children)
    if name == "crowd-radio-group":
        _unite(attrs, children, spare_names)
        attrs["role"] = "radiogroup"
    image = [Tag("img", {"src": attrs.pop("image"), "alt": ""})] if "image" in attrs else []
    return _wrap("div", attrs, *image, *_words("h3", title or _TITLES.get(name, "")), *children)


def _typed(tag: Tag) -> list[Token]:
    attrs = _attrs(tag)
    label = attrs.pop("label", "")
    if not label:
        attrs.setdefault("aria-label", attrs.get("placeholder") or attrs.get("name", ""))
    control: list[Token] = [Tag("input", attrs)]
    if tag.name == "crowd-text-area":
        control = _wrap("textarea", attrs, _as_text(attrs.pop("value", "")))
    elif tag.name == "crowd-slider":
        attrs.update(type="range", value=attrs.get("value", attrs.get("min", "0")))
        control += _wrap("output", {})
    return _wrap("label", {"class": "crowd-field"}, *_words("span", label), *control)


def _unite(group: dict[str, str], children: list[Token], spare_names: Iterator[str]) -> None:
    """Give a group's buttons one name, so that they exclude each other and make one field."""
    buttons = [
        each.attrs
        for each in children
        if isinstance(each, Tag) and each.attrs.get("type") == "radio"
    ]
    names = [button.get("name", "") for button in buttons]
    stems = {name.partition(".")[0] for name in names}
    shared = names[0] if len(set(names)) == 1 else ""
    if not shared and len(stems) == 1:
        # Batch results fold `mood.glad` and `mood.sad` into `mood` as well.
        shared, names = stems.pop(), [name.partition(".")[2] for name in names]
    name = shared or group.get("name") or group.get("id") or next(spare_names)
    numbers = [str(number + 1) for number in range(len(buttons))]
    ways = ([button.get("value", "") for button in buttons], names, numbers)
    values = next(way for way in ways if all(way) and len(set(way)) == len(way))
    for button, value in zip(buttons, values, strict=True):
        button.update({"required": ""} if "required" in group else {}, name=name, value=value)


def _classifier(element: _Element, attrs: dict[str, str], title: str) -> list[Token]:
    name, written = attrs.pop("name", ""), attrs.pop("categories", "")
    categories = read_data(written)
    fixed = isinstance(categories, list) and categories
    if not name or not (fixed or PLACEHOLDER.search(written)):
        raise sdk.InputError(
            f"<{element.tag.name}> needs a name and a list of categories. Write them as "
            """name="mood" categories="['Glad', 'Sad']"."""
        )
    kind = _CLASSIFIERS[element.tag.name]
    box = {"type": kind, "name": name} | ({"required": ""} if kind == "radio" else {})
    if isinstance(categories, list):
        options = [token for each in categories for token in _option(box, str(each))]
    else:
        options = _options_from_cells(box, written)
    if none := re.search(r"""text["']?\s*:\s*(["'])(.*)\1""", attrs.pop("exclusion-category", "")):
        options += _option(box | {"data-alone": ""}, none[2])
    children = element.children
    if "src" in attrs:
        children = [
            Tag("img", {"src": attrs.pop("src"), "alt": "The image to classify"}),
            *children,
        ]
    group = {"class": "crowd-categories", "aria-label": title or name, "data-field": name}
    lead = [*_words("h2", title), *element.instructions]
    return _wrap("div", attrs, *lead, *children, *_wrap("fieldset", group, *options))


def _option(box: dict[str, str], category: str) -> list[Token]:
    control = Tag("input", box | {"value": category})
    return _wrap("label", {"class": "crowd-option"}, control, *_words("span", category))


def _options_from_cells(box: dict[str, str], written: str) -> list[Token]:
    """The list itself is in a cell, so each item has its own number of options."""
    listing, name = split(written, str), split(box["name"], str)
    option = list(write(_option(box | {"name": "${name}"}, "${category}")))

    def options(cells: sdk.Cells) -> str:
        listed = read_data(text := join(listing, cells))
        each = listed if isinstance(listed, list) else re.split(r"[|,]", text.strip("[] "))
        rows = ({"name": join(name, cells), "category": str(one).strip()} for one in each)
        return "".join(join(option, row) for row in rows if row["category"])

    return [options]
