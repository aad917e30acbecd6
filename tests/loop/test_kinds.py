"""A small campaign of each kind, answered by the mock crowd."""

import pytest

from tests.support import PERFECT_CROWD, runtime_of

#: Each kind's options, and some true answers.
KINDS = {
    "choice": ({"options": ["${left}", "${right}"]}, ["${left}", "${right}"]),
    "multi-label": ({"options": ["red", "green", "blue"]}, ["red|blue", "(none)", "green"]),
    "number": ({"minimum": 0}, ["1250", "3.75", "80"]),
    "rating": ({}, ["1", "3", "4"]),
    "pairwise": ({"left_label": "The first"}, ["left", "right", "tie"]),
    "text": ({}, ["Lisbon", "New York", "100% 🙂"]),
    "transcript": ({}, ["The ferry leaves at nine, weather permitting.", "Mind the gap, please."]),
    "forecast": ({"options": ["yes", "no"]}, ["yes", "no"]),
}
ITEMS = 24


def run(project, name, **market):
    """Return the share of answers that are right, and the campaign."""
    options, truths = KINDS[name]
    rows = [[f"i{n}", f"Left {n}", f"Right {n}", truths[n % len(truths)]] for n in range(ITEMS)]
    project.items([["id", "left", "right", "truth"], *rows])
    campaign = project.run(
        question={"kind": name, "show": ["left", "right"], "options": None} | options,
        market=market | {"seed": 1},
        controller={"name": "fixed", "votes": 5},
    )
    runtime, answers = runtime_of(campaign), campaign.results().answers
    (kind,) = runtime.lineup.kinds.values()
    truth = runtime.simulator.truth([(each.item, each.question) for each in answers])
    cells = {item: {"left": left, "right": right} for item, left, right, _ in rows}
    right = sum(
        kind.is_right(
            kind.parse_answer(each.answer, cells[each.item]),
            kind.parse_answer(truth[each.item, each.question], cells[each.item]),
        )
        for each in answers
    )
    return right / ITEMS, campaign


@pytest.mark.parametrize("market", [{"truth": "truth"}, {"mode": "hosted"}], ids=str)
@pytest.mark.parametrize("name", KINDS)
def test_a_fallible_crowd_ends_mostly_right(local, name, market):
    accuracy, campaign = run(local, name, **market)
    files = local.export(campaign)
    assert accuracy >= 0.7
    assert len({(row["item"], row["label"]) for row in files.responses}) > ITEMS
    assert "invalid" not in {row["reason"] for row in files.uncounted}
    assert campaign.status().state == "done"
    assert campaign.audit().ok


@pytest.mark.parametrize("name", ["multi-label", "number", "transcript"])
def test_a_perfect_crowd_gives_the_truth_exactly(local, name):
    accuracy, campaign = run(local, name, truth="truth", **PERFECT_CROWD)
    assert accuracy == 1
    assert len({row["label"] for row in local.export(campaign).responses}) == len(KINDS[name][1])
