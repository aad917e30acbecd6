"""Filled templates are read back with Beautiful Soup, which shares nothing with their writer."""

import html
import json

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from crowdpilot import sdk
from crowdpilot.campaign.layout import Layout

PIECES = [*"<>\"'`\\&\n\r =/;{}é😀\u2028a1", "</script>", "-->", "${x}", "${y}", "&amp;", "<b>"]
awkward = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


def filled(source, **cells):
    return BeautifulSoup(Layout(source).fill(cells, ""), "html.parser")


def shape(page):
    return [(tag.name, list(tag.attrs)) for tag in page.find_all()]


EVERYWHERE = """<title>${x}</title><p id=text>[${x}]</p><!-- ${x} --><textarea>[${x}]</textarea>
<i title="${x}" lang='${x}' dir=${x} style="color: ${x}" onclick="f('${x}')"></i>
<style>p::after { content: "${x}" }</style><a href="${x}"></a><iframe srcdoc="<p>[${x}]"></iframe>
<script type="application/json">["${x}", {"bare": ${x}}]</script>
<crowd-classifier name=c header="[${x}]" categories="['${x}', 'b']"></crowd-classifier>"""


@given(awkward)
def test_a_value_stays_text_wherever_it_stands(value):
    page = filled(EVERYWHERE, x=value, y="rescanned")
    assert shape(page) == shape(filled(EVERYWHERE, x="plain"))
    inner = BeautifulSoup(page.iframe["srcdoc"], "html.parser")
    assert {each.text for each in (page.p, page.textarea, page.h2, inner)} == {f"[{value}]"}
    assert {page.i["title"], page.i["lang"], page.i["dir"], page.a["href"]} == {value}
    assert page.select_one("[name=c]")["value"] == value
    assert json.loads(page.script.string)[0] == value
    assert json.loads(f'"{page.i["onclick"][3:-2]}"') == value
    assert page.style.string.count('"') == 2
    assert ";" not in page.i["style"]


@pytest.mark.parametrize(
    ("cell", "seen"),
    [
        ("-1.5e3", -1500),
        ("007", "007"),
        ("", ""),
        ("alert(1)", "alert(1)"),
        ('{"a": ["</script>", true]}', {"a": ["</script>", True]}),
        ("['a', \"it's\"]", ["a", "it's"]),
        ("[" * 5000, "[" * 5000),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_cell_outside_quotes_is_data(cell, seen):
    assert json.loads(filled("<script>${x}</script>", x=cell).script.string) == seen


@pytest.mark.parametrize(
    "url", ["javascript:f()", " JaVa\tScript:f()", "data:text/html,x", "data:image/svg+xml,x"]
)
def test_a_url_that_would_run_is_blanked(url):
    page = filled('<a href="${a}${b}"></a><iframe src=${x}></iframe>', a=url[:3], b=url[3:], x=url)
    assert page.a["href"] == page.iframe["src"] == "about:blank"


def test_what_the_template_wrote_is_kept():
    source = '<a href="/?a=1&copy=2&amp;b=${b}">&eacute; ${other}</a><svg><path d="M0"/><g/></svg>'
    page = filled(source, b="3&c=4")
    assert (page.a["href"], page.a.text) == ("/?a=1&copy=2&b=3&c=4", "é ${other}")
    assert page.g.parent.name == "svg"


def test_column_names_may_be_odd():
    layout = Layout("<img alt=${größe in cm}> ${a.b-c} ${Q&A}")
    assert layout.placeholders == {"größe in cm", "a.b-c", "Q&A"}
    assert 'alt="1 2"> 3 4' in layout.fill({"größe in cm": "1 2", "a.b-c": "3", "Q&A": "4"}, "")


DOCUMENT = """<!DOCTYPE html><html lang=de><head><meta http-equiv=refresh content=1>
<script src="https://s3.amazonaws.com/mturk-public/externalHIT_v1.js"></script>
<script src="https://assets.crowd.aws/crowd-html-elements.js"></script>
<script src="https://code.jquery.com/jquery.js"></script></head>
<body class=wide><form id=own><input name=assignmentId id=assignmentId><input name=a></form>"""
QUESTION = '<?xml version="1.0"?><HTMLQuestion xmlns="x"><HTMLContent>{}</HTMLContent>'
QUESTION += "<FrameHeight>450</FrameHeight></HTMLQuestion>"


@pytest.mark.parametrize(
    "source",
    [DOCUMENT, QUESTION.format(f"<![CDATA[{DOCUMENT}]]>"), QUESTION.format(html.escape(DOCUMENT))],
    ids=["document", "cdata", "escaped"],
)
def test_a_document_keeps_its_own_parts_and_loses_mturks(source):
    layout = Layout(source)
    page = BeautifulSoup(layout.fill({}, '<script src="ours"></script>'), "html.parser")
    assert [each["src"] for each in page("script")] == ["ours", "https://code.jquery.com/jquery.js"]
    assert (page.html["lang"], page.body["class"], page.text.strip()) == ("de", ["wide"], "")
    assert [form["id"] for form in page("form")] == ["own"]
    assert not page.select("[http-equiv]")
    assert layout.fields == {"a": None}


def test_fields_list_their_fixed_values():
    layout = Layout("""
        <input type=RADIO name=r value=1><input type=radio name=r value=2>
        <input type=radio name=cell value="${x}"><input type=submit name=go><button name=b></button>
        <select name=s><option value="">Choose<option> A &amp; B <option value=c>C</select>
        <datalist><option>hint</datalist><textarea name=t><input name=no></textarea>
        <crowd-checkbox name=box value=1>One</crowd-checkbox><crowd-slider name=n></crowd-slider>
        <crowd-image-classifier name=c src="${x}" categories='["it&apos;s", "b"]' />""")
    fixed = {"r": ("1", "2"), "s": ("A & B", "c"), "c": ("it's", "b")}
    assert layout.fields == fixed | dict.fromkeys(["cell", "t", "box", "n"])


@pytest.mark.parametrize(
    ("group", "first", "second", "fields"),
    [
        ("", "name=m value=a", "name=m value=b", {"m": ("a", "b")}),
        ("", "name=m.a", "name=m.b", {"m": ("a", "b")}),
        ("name=g", "name=x value=a", "name=y value=b", {"g": ("a", "b")}),
        ("", "name=x", "name=y", {"choice": ("x", "y")}),
        ("", "name=m", "name=m", {"m": ("1", "2")}),
    ],
)
def test_a_radio_group_is_one_field(group, first, second, fields):
    buttons = "".join(f"<crowd-radio-button {b}>B</crowd-radio-button>" for b in (first, second))
    assert Layout(f"<crowd-radio-group {group}>{buttons}</crowd-radio-group>").fields == fields


@pytest.mark.parametrize("cell", ['["<a>", "${x}"]', "['<a>', '${x}']", "<a>|${x}", "<a>, ${x}"])
def test_a_cell_may_hold_all_the_categories(cell):
    source = '<crowd-classifier name=c categories="${x}"></crowd-classifier>'
    assert Layout(source).fields == {"c": None}
    assert [each["value"] for each in filled(source, x=cell).select("[name=c]")] == ["<a>", "${x}"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("<crowd-bounding-box>", "cannot draw <crowd-bounding-box>"),
        ("<crowd-classifier name=c categories='a, b'>", "list of categories"),
        ("<crowd-card>" * 200, "too deeply"),
        ("<h${level}>", "name of a tag"),
        ("<input ${checked}>", "name of a tag or an attribute"),
        ("<script src='${url}'></script>", "https://host/"),
        ("<svg><set attributeName=href to='${url}'/>", "fixed value"),
        ("<QuestionForm></QuestionForm>", "holds no HTML"),
        ("é" * 600_000, "over 1 MiB"),
    ],
    ids=lambda each: each[:20],
)
def test_what_cannot_be_shown_is_refused(source, message):
    with pytest.raises(sdk.InputError, match=message):
        Layout(source)
