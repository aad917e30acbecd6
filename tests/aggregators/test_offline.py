"""`aggregate` and `compare`: arrays, data frames, agreement, and options that differ by item."""

import json
from itertools import permutations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdpilot
from crowdpilot import InputError
from tests.aggregators.crowds import simulated
from tests.support import cli, read_csv, write_csv


@pytest.fixture
def frame():
    evidence, truth = simulated([0.95, 0.9, 0.8, 0.6, 0.5] * 2, 300, 3)
    names = {"task": evidence.rows, "worker": [f"w{it}" for it in evidence.workers]}
    return pd.DataFrame(names | {"label": evidence.labels}), pd.Series(truth)


def test_a_frame_arrays_and_a_file_agree_and_keep_their_types(frame):
    responses, _ = frame
    responses.to_csv("responses.csv", index=False)
    from_frame = crowdpilot.aggregate(responses).answers
    assert (from_frame[7].item, type(from_frame[7].answer)) == (7, int)
    assert (
        crowdpilot.aggregate(tuple(responses[it].to_numpy() for it in responses)).answers
        == from_frame
    )
    from_file = crowdpilot.aggregate("responses.csv").answers
    assert [it.answer for it in from_file] == [str(it.answer) for it in from_frame]
    assert list(pd.DataFrame(from_frame))[:3] == ["item", "answer", "confidence"]


@pytest.mark.parametrize("dtype", ["float", "Int64", "object", "string", "category"])
def test_a_missing_label_is_a_skip_whatever_the_columns_type(dtype):
    labels = pd.Series([1, None, 0, None], dtype="Int64" if dtype == "string" else dtype).astype(
        dtype
    )
    results = crowdpilot.aggregate(
        pd.DataFrame({"item": [*"aabc"], "worker": [*"xyxx"], "label": labels})
    )
    assert [(it.answer and int(it.answer), it.responses) for it in results.answers] == [
        (1, 1),
        (0, 1),
        (None, 0),
    ]


@pytest.mark.parametrize(
    ("responses", "more", "message"),
    [
        ({"itme": [1], "worker": [1], "label": [1]}, {}, "no column 'item'. Did you mean 'itme'"),
        (([1, 2], [1], [1]), {}, "of one length"),
        (([1, None], [1, 1], [1, 1]), {}, "a row has no item"),
        ([1, 2, 3], {}, "as a file, a data frame"),
        (([1], [1], ["a"]), {"kind": "number"}, "row 0: 'a'"),
        (([1], [1], ["1"]), {"kind": "number", "method": "glad"}, "does not suit"),
        (([1], [1], ["a"]), {"gold": {2: "a"}}, "No gold item"),
        (([1], [1], ["a"]), {"options": {"smothing": 1}}, "Did you mean 'smoothing'"),
        (([1], [1], ["a"]), {"items": {"item": [2]}}, "no row among the items"),
    ],
)
def test_bad_input_is_named(responses, more, message):
    with pytest.raises(InputError, match=message):
        crowdpilot.aggregate(responses, **more)


#: Krippendorff's own example, "Computing Krippendorff's alpha-reliability" (2011), by observer.
OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


@pytest.mark.parametrize(
    ("kind", "expected"), [("choice", 0.743), ("rating", 0.815), ("number", 0.849)]
)
def test_alpha_is_the_published_figure(kind, expected):
    rows = [
        (unit, who, it)
        for who, row in enumerate(OBSERVERS)
        for unit, it in enumerate(row)
        if it != "."
    ]
    results = crowdpilot.aggregate(tuple(zip(*rows, strict=True)), kind=kind, out="out")
    assert results.findings["answer"].alpha == pytest.approx(expected, abs=5e-4)


@given(
    st.lists(
        st.lists(st.sets(st.sampled_from("abc")), min_size=2, max_size=4), min_size=2, max_size=5
    )
)
def test_alpha_on_sets_is_that_of_all_pairs(units):
    def apart(values):
        return sum(len(one ^ other) for one, other in permutations(values, 2)) / (len(values) - 1)

    rows = [(unit, who, it) for unit, values in enumerate(units) for who, it in enumerate(values)]
    expected = apart([it for values in units for it in values])
    results = crowdpilot.aggregate(
        tuple(zip(*rows, strict=True)), kind="multi-label", options={"options": [*"abc"]}
    )
    assert results.findings["answer"].alpha == (
        pytest.approx(1 - sum(map(apart, units)) / expected) if expected else None
    )


def test_a_subjective_question_keeps_its_dissenters_votes(tmp_path):
    rows = [[item, who, "no" if who == 0 else "yes"] for item in range(30) for who in range(4)]
    cli(
        "aggregate",
        write_csv(tmp_path / "r.csv", [["item", "worker", "label"], *rows]),
        "--subjective",
    )
    first = [
        (it["label"], it["votes"], it["probability"])
        for it in read_csv(tmp_path / "out/distribution.csv")[:2]
    ]
    assert first == [("no", "1", "0.3000"), ("yes", "3", "0.7000")]


def test_options_may_differ_by_item():
    items = {"item": [1, 2], "a": ["Paris", "Oslo"], "b": ["Rome", "Paris"], "c": ["Bern", ""]}
    options = {"show": [*"abc"], "options": ["${a}", "${b}", "${c}"]}
    responses = [1, 1, 2, 2], [*"xyxy"], ["Paris", "paris", "Paris", "Paris"]
    results = crowdpilot.aggregate(responses, items=items, options=options)
    assert [it.answer for it in results.answers] == ["Paris", "Paris"]
    assert results.findings["answer"].evidence.labels.tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="'Bern' is not one of the options"):
        crowdpilot.aggregate(([2], ["x"], ["Bern"]), items=items, options=options)


def test_compare_scores_every_method_that_applies(frame):
    responses, truth = frame
    responses.to_csv("responses.csv", index=False)
    truth.rename("label").rename_axis("item").to_csv("truth.csv")
    scores = {
        it["method"]: it
        for it in json.loads(cli("compare", "responses.csv", "--truth=truth.csv", "--json").stdout)
    }
    assert {"auto", "glad", "kos", "majority"} <= scores.keys()
    assert not {"raykar", "mean", "consensus"} & scores.keys()
    by_hand = (responses.groupby("task").label.mean().round() == truth).mean()
    assert scores["majority"]["accuracy"] == pytest.approx(by_hand)


def test_compare_never_scores_its_gold_and_ignores_the_names_of_classes(frame):
    responses, truth = frame
    plain, noisy = (
        crowdpilot.compare(responses, truth, methods=["auto"], gold=0.2, noise=it)[0]
        for it in (0, 0.6)
    )
    renamed = crowdpilot.compare(
        responses.assign(label=responses.label.map({0: "z", 1: "a"})),
        truth.map({0: "z", 1: "a"}),
        methods=["auto"],
        gold=0.2,
    )[0]
    assert plain.scored == 240
    assert noisy.accuracy < plain.accuracy - 0.1
    assert (renamed.accuracy, renamed.calibration_error) == pytest.approx(
        (plain.accuracy, plain.calibration_error)
    )
    assert (
        crowdpilot.compare(responses, truth, methods=["majority"], votes=1)[0].accuracy
        < plain.accuracy
    )
