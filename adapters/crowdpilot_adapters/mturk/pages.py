"""A page as an HTMLQuestion, and its answers as they come back.

MTurk refuses four-byte characters, so everything sent is ASCII: text as character references,
and form values percent-encoded. Controls are named as `sdk.join_fields` expects.
"""

import html
import re
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from crowdpilot import sdk

MOST_BYTES = 65_535

SCHEMAS = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/"

_SCHEMA = f"{SCHEMAS}2011-11-11/HTMLQuestion.xsd"
_PAGE = """<!DOCTYPE html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Questions</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 46em; margin: 1em auto; padding: 0 1em }}
p {{ white-space: pre-wrap; overflow-wrap: anywhere }}
fieldset {{ border: 1px solid #bbb; border-radius: 6px; margin: 1em 0 }}
legend {{ font-weight: 600 }}
label {{ display: inline-block; padding: .4em 1.2em .4em 0; cursor: pointer }}
img, video, audio {{ max-width: 100% }}
input, textarea {{ font: inherit; box-sizing: border-box }}
[type=text], textarea {{ width: 100% }}
[type=number] {{ width: 7em; margin-right: .3em }}
.pair {{ display: flex; flex-wrap: wrap; gap: 0 1.5em }}
.pair p {{ flex: 1 1 16em; min-width: 0 }}
.pair p:first-child:nth-last-child(odd) {{ flex-basis: 100% }}
.pair b {{ display: block }}
.sides {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(min(15em, 100%), 1fr)) }}
.sides:has(img) {{ grid-template-columns: repeat(auto-fit, minmax(min(12em, 45%), 1fr)) }}
.sides label {{ margin: .25em; padding: .5em .8em; border: 1px solid #bbb; border-radius: 6px }}
.sides label:has(:checked) {{ border-color: #3454d1; background: #ecf0fd }}
.sides p {{ margin: .3em 0 }}
fieldset > label:last-child {{ color: #595959 }}
button {{ font: inherit; padding: .5em 2em }}
</style></head>
<body><form method="post">
<input type="hidden" name="assignmentId">
<p dir="auto">{instructions}</p>
{questions}<button type="submit" disabled>Accept the HIT to submit</button>
</form>
<script>
const query = new URLSearchParams(location.search), form = document.forms[0];
const id = query.get("assignmentId"), button = form.querySelector("button");
if (id && id !== "ASSIGNMENT_ID_NOT_AVAILABLE") {{
  form.elements.assignmentId.value = id;
  form.action = new URL("/mturk/externalSubmit", query.get("turkSubmitTo"));
  button.disabled = false;
  button.textContent = "Submit";
}}
{checks}</script></body></html>"""
#: For pages with more than choices. HTML cannot require an answer unless a box is ticked.
_CHECKS = """form.noValidate = true;
const all = (within, selector) => [...within.querySelectorAll(selector)];
function objectTo(question) {
  if (question.querySelector("[value='']:checked")) return false;
  const boxes = all(question, "[value]:not([value=''], [type=text])");
  const typed = all(question, "[name$=-typed]"), same = question.querySelector("[data-same]");
  const say = (control, text) => control?.setCustomValidity(text);
  for (const control of question.elements) say(control, "");
  const total = typed.reduce((sum, it) => sum + Number(it.value), 0);
  if (typed.length > 1 && Math.abs(total - 100) > 1) say(typed[0], "These must add up to 100.");
  const blank = typed.find((it) => !it.value.trim() && !it.validity.badInput);
  const unticked = boxes.some((it) => it.checked) ? null : boxes[0];
  say(unticked ?? blank, "Please answer this question, or skip it.");
  say(boxes.find((it) => it.matches("[data-ranked]:not(:checked)")), "Please give each a place.");
  if (same && !same.disabled && !same.checked) {
    say(typed[0], "Please edit the text, or say that it needs no change.");
  }
  return [...question.elements].some((it) => !it.reportValidity());
}
form.addEventListener("submit", (event) => {
  if (all(form, "fieldset").some(objectTo)) event.preventDefault();
});
form.addEventListener("input", ({ target }) => {
  const question = target.closest("fieldset"), alone = "[value=''], [data-alone]";
  for (const control of question.elements) {
    control.setCustomValidity("");
    if (control !== target && (target.matches(alone) || control.matches(alone))) {
      control.checked = false;
    }
  }
  for (const same of all(question, "[data-same]")) {
    const field = question.querySelector("[name$=-typed]");
    const tidy = (it) => it.match(/\\S+/g)?.join(" ");
    same.disabled = tidy(field.value) !== tidy(field.defaultValue);
    same.checked &&= !same.disabled;
  }
});
form.addEventListener("keydown", (event) => {
  const { target, key, isComposing } = event;
  if (key !== "Enter" || isComposing || !target.matches("input[name$=-typed]")) return;
  event.preventDefault();
  const stops = all(form, "fieldset :is(input:enabled:not([value='']), textarea), button");
  stops[stops.indexOf(target) + 1].focus();
});
form.addEventListener("formdata", ({ formData }) => {
  for (const name of new Set(all(form, "[name$=-typed]").map((it) => it.name))) {
    formData.set(name, formData.getAll(name).map(encodeURIComponent).join("|"));
  }
});
"""
#: All of a HIT's workers get the one page, so each browser shuffles its sides afresh.
#: Sides to order take their places as they are ticked.
_SIDES = """for (const group of all(form, ".sides")) {
  const left = [...group.children];
  while (left.length) group.append(...left.splice(Math.random() * left.length, 1));
  const boxes = all(group, "[data-ranked]");
  let order = [];
  form.addEventListener("input", () => {
    order = [...new Set([...order, ...boxes])].filter((it) => it.checked);
    for (const box of boxes) {
      const text = box.checked ? `Place ${order.indexOf(box) + 1}` : "";
      const badge = box.nextElementSibling;
      if (badge.textContent !== text) badge.textContent = text;
    }
  });
  form.addEventListener("formdata", ({ formData }) => {
    if (order.length) formData.set(order[0].name, order.map((it) => it.value).join("|"));
  });
}
"""


def html_question(page: sdk.Page) -> str:
    # An empty page is for measuring, so it is as large as any.
    widgets = {each.form.widget for each in page.questions} or {"order"}
    checks = "" if widgets == {"choice"} else _CHECKS
    # Escaping ">" also keeps "]]>" out of the CDATA.
    body = _PAGE.format(
        instructions=_text(page.instructions),
        questions="".join(map(question_html, page.questions)),
        checks=checks + (_SIDES if widgets & {"ballot", "order"} else ""),
    )
    return (
        f'<HTMLQuestion xmlns="{_SCHEMA}"><HTMLContent><![CDATA[{body}]]></HTMLContent>'
        "<FrameHeight>0</FrameHeight></HTMLQuestion>"
    )


def question_html(question: sdk.PageQuestion) -> str:
    media = [question.media.get(column) for column in question.shown]
    is_pair = len(media) > 1 and media[-1] == media[-2]
    shown = "".join(
        _exhibit(question, question.shown, column, is_pair) for column in question.shown
    )
    if is_pair:
        shown = f'<div class="pair">{shown}</div>'
    return (
        f'<fieldset><legend dir="auto">{_text(question.form.prompt)}</legend>'
        f"{shown}{_controls(question)}</fieldset>\n"
    )


def _controls(question: sdk.PageQuestion) -> str:
    name, form = question.key, question.form
    has_radios = form.widget in ("choice", "ballot", "forecast")
    box = f'type="radio" name="{name}" required' if has_radios else f'type="checkbox" name="{name}"'
    boxes = "" if form.sides else "".join(_box(box, option, option) for option in form.options)
    typed = f'name="{name}-typed" autocomplete="off"'
    field = f'{typed} aria-label="{_text(form.prompt)}"'
    text = f'{field} dir="auto"{_limits(maxlength=form.high)}'
    start = form.start.strip()
    same = '<label><input type="checkbox" data-same> It needs no change</label>' if start else ""
    match form.widget:
        case "choice":
            rest = ""
        case "checkboxes":
            rest = _box(f"{box} data-alone", sdk.NONE_OF_THESE, form.aside)
        case "number":
            limits = _limits(min=form.low, max=form.high)
            rest = f'<input type="number" step="any" {field}{limits}> '
        case "line":
            value = f' value="{_text(" ".join(start.split()))}"' if start else ""
            rest = f'<input type="text" {text}{value}>{same}'
        case "paragraph":
            rest = f'<textarea rows="{8 if start else 4}" {text}>{_text(start)}</textarea>{same}'
        case "ballot":
            rest = _sides(question, box)
        case "order":
            hint = "<p>Tick them one by one, from first place to last. Untick one to undo it.</p>"
            rest = hint + _sides(question, f"{box} data-ranked", '<b aria-live="polite"></b>')
        case "forecast":
            share = f'<input type="number" step="any" min="0" max="100" {typed}>'
            shares = "".join(f"<label>{_text(it)} {share}%</label>" for it in form.options)
            rest = f'<p dir="auto">{_text(form.aside)}</p>{shares}'
        case _:
            raise sdk.InputError(
                f"The MTurk adapter cannot draw a {form.widget!r} question. Add external = true "
                "under [market], and a template under [site]."
            )
    return boxes + rest + _box(box, "", "Skip")


def _sides(question: sdk.PageQuestion, attributes: str, badge: str = "") -> str:
    labels = "".join(
        f'<label><input {attributes} value="{quote(side.option, safe="")}"> {badge}'
        f"{''.join(_exhibit(question, side.shown, column) for column in side.shown)}</label>"
        for side in question.form.sides
    )
    return f'<div class="sides">{labels}</div>'


def _box(attributes: str, value: str, label: str) -> str:
    return f'<label><input {attributes} value="{quote(value, safe="")}"> {_text(label)}</label>'


def _limits(**limits: float | None) -> str:
    return "".join(f' {name}="{it:.15g}"' for name, it in limits.items() if it is not None)


def _exhibit(
    question: sdk.PageQuestion, cells: sdk.Cells, column: str, is_pair: bool = False
) -> str:
    text, medium = cells[column], question.media.get(column)
    is_labelled = is_pair or (len(cells) > 1 and not medium)
    label = f"<b>{_text(column)}: </b>" if is_labelled else ""
    if not (medium and text.strip()):
        return f'<p dir="auto">{label}{_text(text)}</p>'
    if not sdk.is_url(text):
        raise sdk.InputError(
            f"Item {question.item!r} names a local file, which a HIT cannot hold. "
            "Use URLs, or add external = true under [market]."
        )
    source = f'src="{_text(text.strip())}"'
    if medium == "image":
        return f'<p>{label}<img {source} alt="The image in question"></p>'
    return f"<p>{label}<{medium} {source} controls></{medium}></p>"


def widest_question(
    item: str, template: str, kind: sdk.QuestionKind, cells: sdk.Cells
) -> sdk.PageQuestion:
    """An item's question under a key as long as any, for measuring."""
    shown = {column: cells[column] for column in kind.show if column not in kind.form_columns}
    return sdk.PageQuestion("k" * 24, item, template, shown, kind.form(cells), kind.media)


def read_answers(document: str) -> dict[str, str]:
    """Fields by name, from QuestionFormAnswers. A page that cannot be read is still paid."""
    try:
        found = ElementTree.fromstring(document).iterfind("{*}Answer")
    except (ElementTree.ParseError, UnicodeError):
        return {}
    fields = {
        each.findtext("{*}QuestionIdentifier", ""): each.findtext("{*}FreeText", "")
        for each in found
    }
    # MTurk has joined the controls of one name. A separator that was typed is still encoded.
    return sdk.join_fields(
        (name, unquote(value))
        for name, joined in sdk.form_answers(fields).items()
        for value in joined.split(sdk.SEPARATOR)
    )


def is_worker_id(name: str) -> bool:
    """Imported responses may be by people who are not on MTurk."""
    return re.fullmatch("A[A-Z0-9]{1,63}", name) is not None


def without_emoji(text: str) -> str:
    return re.sub("[\U00010000-\U0010ffff]", "", text)


def _text(text: str) -> str:
    return re.sub(r"[^\n -~]", lambda match: f"&#{ord(match[0])};", html.escape(text))
