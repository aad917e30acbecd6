import datetime
import json

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crowdpilot import InputError, sdk
from crowdpilot.campaign.draft import read_items
from crowdpilot.sdk.tables import as_name, read_table, write_table
from tests.support import read_csv, write_csv

CLEAN = 'id,text\n007,"Größe – „gut“, sehr\nzweite Zeile"\n2,NA\n3,1.50\n'  # noqa: RUF001
EXPECTED = {"007": "Größe – „gut“, sehr\nzweite Zeile", "2": "NA", "3": "1.50"}  # noqa: RUF001
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def texts(path):
    return {key: cells["text"] for key, cells in read_items(path, ["text"]).items()}


def saved(tmp_path, content, name="items.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def delimited(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"“{delimiter}", "“,")


AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n").replace("sehr\r\n", "sehr\n"),
    "semicolons": delimited(";"),
    "tabs": delimited("\t"),
    "Excel's separator line": "sep=;\n" + delimited(";"),
    "a title": "Reviews, March\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n,\n2") + "\n\n",
    "loose header": CLEAN.replace("id,text", " ID , Text "),
    "trailing delimiters": CLEAN.replace("text\n", "text,\n").replace("NA", "NA,,"),
    "no last line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("content", AS_PEOPLE_SAVE_IT.values(), ids=AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert texts(saved(tmp_path, content)) == EXPECTED


def test_json_lines_keep_numbers_as_typed(tmp_path):
    lines = [
        json.dumps({"id": "007", "text": EXPECTED["007"]}),
        "",
        '{"text": "NA", "id": 2, "x": [1]}',
        '{"id": 3, "text": 1.50}',
    ]
    assert texts(saved(tmp_path, "\n".join(lines), "items.jsonl")) == EXPECTED


def test_a_workbook_reads_as_it_looks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    for row in [
        ["A title"],
        [],
        ["id", "text"],
        [7, EXPECTED["007"]],
        [2, "NA"],
        [3.0, 1.5],
        [4, datetime.date(2027, 3, 1)],
        [5, 0.25],
    ]:
        sheet.append(row)
    sheet["A4"].number_format, sheet["B6"].number_format, sheet["B8"].number_format = (
        "000",
        "0.00",
        "0%",
    )
    book.save(tmp_path / "items.xlsx")
    assert texts(tmp_path / "items.xlsx") == {**EXPECTED, "4": "2027-03-01", "5": "25%"}

    book.copy_worksheet(sheet)
    book.save(tmp_path / "items.xlsx")
    with pytest.raises(InputError, match="sheets 'data' and 'data Copy'"):
        texts(tmp_path / "items.xlsx")


def test_rows_without_ids_are_numbered_from_one(tmp_path):
    assert texts(saved(tmp_path, "text\na; b\n\nc; d\n")) == {"1": "a; b", "2": "c; d"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("items.csv", "", "items.csv: the file is empty"),
        ("items.csv", "id,text\n\n", "no rows below the header"),
        ("items.csv", "id,txet\n1,a\n", "line 1: no column 'text'. Did you mean 'txet'"),
        ("items.csv", "id,text\n1,a\n2,b\n1,c\n", "line 4: id '1' is already used on line 2"),
        ("items.csv", "id,text\n,a\n", "line 2: the id is empty"),
        ("items.csv", "id,text,text\n1,a,b\n", "two columns are called 'text'"),
        ("items.csv", "id,text\n1,a, b\n", "line 2: 3 cells under a header of 2"),
        ("items.csv", 'id,text\n1,"a\n2,b\n', "line 2: unexpected end of data"),
        ("items.csv", "id,text\n1," + "x" * 1_000_001, "line 2: field larger"),
        ("items.csv", b"\x00\x01\x02", "not a text file"),
        ("items.jsonl", '{"text": "a"}\n{"text": ', "line 2: Expecting value"),
        ("items.jsonl", "[1]", "line 1: this is not an object"),
        ("items.jsonl", "[" * 100_000, "line 1: maximum recursion"),
        ("items.jsonl", '{"text": "\\ud800"}', "half of a surrogate pair"),
        ("items.xlsx", "id,text", "not a readable xlsx"),
        ("items.xls", "id,text", "not supported"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        texts(saved(tmp_path, content, name))


cell_text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


@reusing_files
@given(st.lists(cell_text, min_size=1, max_size=5))
def test_any_cell_text_survives(tmp_path, cells):
    path = write_csv(tmp_path / "items.csv", [["id", "text"], *enumerate(cells)])
    assert list(texts(path).values()) == cells


@reusing_files
@given(
    st.binary(max_size=60) | st.text('id,text;\t"\n\r{}:1', max_size=40).map(str.encode),
    st.sampled_from(["a.csv", "a.jsonl", "a.xlsx"]),
)
def test_no_bytes_crash_the_reader(tmp_path, content, name):
    try:
        rows = list(read_table(saved(tmp_path, content, name), ["text"]).rows)
    except InputError as error:
        rows = [error] if name in str(error) else []
    assert rows


def test_exported_text_is_not_a_formula_and_reads_back(tmp_path):
    names = ["=1+1", "@SUM(A1)", "+x", "-x", "'=a", "-1", "+2.5", "it's"]
    write_table(tmp_path / "out.csv", ["name"], ([name] for name in names))
    cells = [row["name"] for row in read_csv(tmp_path / "out.csv")]
    assert cells == ["'=1+1", "'@SUM(A1)", "'+x", "'-x", "''=a", "-1", "+2.5", "it's"]
    assert list(map(as_name, cells)) == names


def test_responses_keep_a_workers_first_vote_and_one_spelling(tmp_path):
    path = saved(tmp_path, "item,worker,label\n1,a,\n1,a,yes\n1,a,no\n1,b, Yes \n2,a,yes\n2,b,\n")
    assert [(r.item, r.worker, r.label) for r in sdk.read_responses(path)] == [
        ("1", "a", "yes"),
        ("1", "b", "yes"),
        ("2", "a", "yes"),
    ]


def test_a_truth_file_may_not_contradict_itself(tmp_path):
    with pytest.raises(InputError, match="line 3: item '1' has two different labels"):
        sdk.read_truth(saved(tmp_path, "item,label\n1,a\n1,b\n"))


def test_whole_numbers_have_one_spelling_but_single_letters_keep_their_case(tmp_path):
    path = saved(tmp_path, "item,worker,label\n1,a,1\n1,b,1\n1,c,1.0\n2,a,x\n2,b,X\n")
    assert [each.label for each in sdk.read_responses(path)] == ["1", "1", "1", "x", "X"]
