"""Tables that could be read in more than one way, or that do not fit each other."""

import numpy as np
import pandas as pd
import pytest

import crowdpilot
from crowdpilot import InputError
from crowdpilot.campaign.track_records import read_track_records
from tests.support import cli, read_csv, write_csv

FRAME = pd.DataFrame(
    {"task": [1, 1, 2, 2, 3, 3], "worker": [*"ababab"], "label": [0, 0, 1, 1, 1, 0]}
)
FORECASTS = FRAME.assign(label=["yes|90|10", "no|80|20"] * 3)
TWO_QUESTIONS = pd.concat([FRAME.assign(question="size"), FRAME.assign(question="shape")])
BY_ITEM = {"show": [*"abc"], "options": ["${a}", "${b}", "${c}"]}


def answers(responses, **more):
    return [it.answer for it in crowdpilot.aggregate(responses, **more).answers]


@pytest.mark.parametrize(
    ("responses", "more", "message"),
    [
        (FORECASTS, {"kind": "forecast"}, "which percentage is for which"),
        (FRAME.assign(label=["good", "bad", "fair"] * 2), {"kind": "rating"}, "order of the scale"),
        (FRAME, {"kind": "rating", "gold": {1: 0.5}}, "'0.5' is not one of the options"),
        (FRAME, {"kind": "rating", "options": BY_ITEM}, "only a choice or a forecast"),
        (FRAME, {"gold": {1: "no", 2: "yes"}}, "Spell them the same"),
        (FRAME, {"gold": {1: None}}, "No gold item"),
        (FRAME, {"gold": pd.Series([0, 1], [3, 3])}, "two different labels"),
        (TWO_QUESTIONS, {"gold": {1: 0}}, "has several questions"),
        (FRAME, {"items": {"task": [1, 2, 3, None]}}, "a row has no item"),
        (FRAME, {"earlier_workers": FRAME}, "as the path"),
        (FRAME.assign(left=[*"xyxxxx"], right=[*"yxyyyy"]), {"kind": "pairwise"}, "its own id"),
        (FRAME.assign(p="1,200"), {"method": "raykar", "options": {"features": ["p"]}}, "1200 or"),
        (([1], [1], [1]), {"options": {"predictions": "p"}}, "Give the items too"),
        ({"item": 1, "worker": 2, "label": 3}, {}, "must be one column"),
        (
            {"item": range(12), "worker": [0] * 12, "label": [0] * 12, "question": range(12)},
            {},
            "If it holds the items' text",
        ),
    ],
)
def test_what_would_be_misread_is_refused(responses, more, message):
    with pytest.raises(InputError, match=message):
        crowdpilot.aggregate(responses, **more)


@pytest.mark.parametrize(
    "gold",
    [
        {"item": [3], "label": [2]},
        pd.DataFrame({"task": [3], "label": [2]}).set_index("task"),
        pd.DataFrame({"task": [3], "question": ["Which is it?"], "label": [2]}),
    ],
)
def test_gold_may_be_any_table_and_keeps_its_type(gold):
    assert answers(FRAME, gold=gold) == [0, 1, 2]


def test_gold_finds_the_only_question_of_its_item():
    responses = FRAME.assign(question=[*"ppqqqq"])
    findings = crowdpilot.aggregate(responses, gold={3: 7}).findings
    assert ["7" in it.evidence.classes for it in findings.values()] == [False, True]


def test_values_mean_what_they_would_in_a_file():
    assert answers(([7, "7"], [*"ab"], ["x", "x"])) == ["x"]
    assert answers(([1, 1], [*"ab"], [pd.NaT, "x"]))[0] == "x"
    assert answers(([1], ["a"], [np.array(["x", "y"])]), kind="multi-label") == [["x", "y"]]


def test_typed_answers_keep_their_spelling_and_still_agree():
    responses = FRAME.assign(label=["Polish", "Polish", "polish", "polish", "polish", "POLISH"])
    assert answers(responses, kind="text")[:2] == ["Polish", "polish"]
    responses = FRAME.assign(label=["Oslo", "oslo", "Rome", "ROME", "Bern", "Bern"])
    assert crowdpilot.aggregate(responses, kind="text").findings["answer"].alpha == 1


def test_an_option_that_an_item_lacks_has_no_chance():
    size = 600
    items = {"item": range(size), "a": [f"a{n}" for n in range(size)], "c": [""] * size}
    items["b"] = [f"b{n}" for n in range(size)]
    responses = [*range(size)] * 2, ["x"] * size + ["y"] * size, items["a"] + items["b"]
    results = crowdpilot.aggregate(responses, items=items, options=BY_ITEM, method="majority")
    assert {(round(it.confidence, 6), it.tied) for it in results.answers} == {(0.5, True)}
    with pytest.raises(InputError, match="not one of the options"):
        crowdpilot.aggregate(([1], ["x"], ["${c}"]), items=items, options=BY_ITEM)


@pytest.mark.parametrize(
    ("kind", "labels", "votes"),
    [
        ("forecast", ["yes|90|10", "yes|80|20", "no|50|50"], {"yes": "2", "no": "1"}),
        ("multi-label", ["yes|no", "yes", ""], {"yes": "2", "no": "1", "(none)": "1"}),
    ],
)
def test_the_distribution_counts_options(tmp_path, kind, labels, votes):
    responses, options = ([1] * 3, [*"abc"], labels), {"options": ["yes", "no"]}
    crowdpilot.aggregate(responses, kind=kind, options=options, out=tmp_path)
    assert {it["label"]: it["votes"] for it in read_csv(tmp_path / "distribution.csv")} == votes


def test_compare_takes_the_kind_from_a_named_method():
    (score,) = crowdpilot.compare(FRAME, {3: 0.5}, methods="mean")
    assert score.error == 0


def test_rows_that_are_left_out_are_reported(tmp_path):
    rows = [["item", "worker", "label"], [1, "a", "x"], [1, "a", "y"], [1, "b", ""]]
    assert "2 row(s)" in cli("aggregate", write_csv(tmp_path / "r.csv", rows)).stdout


@pytest.mark.parametrize("count", ["1200", "1200.0", "1,200", "1.200", "1 200"])
def test_a_track_record_survives_a_spreadsheet(tmp_path, count):
    path = write_csv(tmp_path / "w.csv", [["worker", "responses", "skill"], ["a", count, "0,5"]])
    assert read_track_records(path) == {"a": [15, 15]}
