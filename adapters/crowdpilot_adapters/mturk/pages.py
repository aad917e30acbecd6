"""A page as an HTMLQuestion, and its answers as they come back.

MTurk refuses four-byte characters, so everything sent is ASCII: text as character references,
and form values percent-encoded.
"""

import html
import re
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from pydantic import JsonValue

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
img, video {{ max-width: 100% }}
label:last-child {{ color: #595959 }}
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
</script></body></html>"""


def html_question(page: sdk.Page) -> str:
    # Escaping ">" also keeps "]]>" out of the CDATA.
    body = _PAGE.format(
        instructions=_text(page.instructions), questions="".join(map(question_html, page.questions))
    )
    return (
        f'<HTMLQuestion xmlns="{_SCHEMA}"><HTMLContent><![CDATA[{body}]]></HTMLContent>'
        "<FrameHeight>0</FrameHeight></HTMLQuestion>"
    )


def question_html(question: sdk.PageQuestion) -> str:
    form, name = question.form, question.key
    if form.widget != "choice":
        raise sdk.InputError(
            f"The MTurk adapter cannot draw a {form.widget!r} question. Use a choice."
        )
    shown = "".join(_exhibit(question, column) for column in question.shown)
    choices = "".join(
        f'<label><input type="radio" name="{name}" value="{quote(value, safe="")}" required> '
        f"{_text(label)}</label>"
        for value, label in [*((option, option) for option in form.options), ("", "Skip")]
    )
    return (
        f'<fieldset><legend dir="auto">{_text(form.prompt)}</legend>{shown}{choices}</fieldset>\n'
    )


def _exhibit(question: sdk.PageQuestion, column: str) -> str:
    text, medium = question.shown[column], question.media.get(column)
    if not (medium and text.strip()):
        label = f"<b>{_text(column)}:</b> " if len(question.shown) > 1 else ""
        return f'<p dir="auto">{label}{_text(text)}</p>'
    if not sdk.is_url(text):
        raise sdk.InputError(
            f"Item {question.item!r} names a local file, which a HIT cannot hold. "
            "Use URLs, or add external = true under [market]."
        )
    source = f'src="{_text(text.strip())}"'
    element = f"<img {source}>" if medium == "image" else f"<{medium} {source} controls></{medium}>"
    return f"<p>{element}</p>"


def widest_question(
    item: str, template: str, kind: sdk.QuestionKind, cells: sdk.Cells
) -> sdk.PageQuestion:
    """An item's question under a key as long as any, for measuring."""
    shown = {column: cells[column] for column in kind.show}
    return sdk.PageQuestion("k" * 24, item, template, shown, kind.form(cells), kind.media)


def read_answers(document: str) -> dict[str, JsonValue]:
    """Fields by name, from QuestionFormAnswers. A page that cannot be read is still paid."""
    try:
        found = ElementTree.fromstring(document).iterfind("{*}Answer")
    except (ElementTree.ParseError, UnicodeError):
        return {}
    fields = {
        each.findtext("{*}QuestionIdentifier", ""): each.findtext("{*}FreeText", "")
        for each in found
    }
    return {name: unquote(value) for name, value in sdk.form_answers(fields).items()}


def is_worker_id(name: str) -> bool:
    """Imported responses may be by people who are not on MTurk."""
    return re.fullmatch("A[A-Z0-9]{1,63}", name) is not None


def without_emoji(text: str) -> str:
    return re.sub("[\U00010000-\U0010ffff]", "", text)


def _text(text: str) -> str:
    return re.sub(r"[^\n -~]", lambda match: f"&#{ord(match[0])};", html.escape(text))
