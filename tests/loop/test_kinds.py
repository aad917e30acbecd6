"""A small campaign of each kind, answered by the mock crowd."""

import pytest

from crowdpilot import sdk
from crowdpilot.loop import mutating
from tests.support import PERFECT_CROWD, item_rows, runtime_of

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


def mutate(project, result, **changes):
    (project.folder / "mutate.py").write_text(f"def it(cells, answer, question): return {result}")
    project.items([[*row, row[2] if n else "model"] for n, row in enumerate(item_rows(60))])
    return project.run(
        market=PERFECT_CROWD | {"mode": "hosted", "truth": "truth"},
        controller={"name": "fixed", "votes": 3},
        trust={"mutation": "mutate.py:it", "gold_share": 0.3},
        **changes,
    )


def test_generated_gold_has_its_own_truth_and_no_stale_predictions(local):
    negated = "{'text': 'Not ' + cells['text']}, 'no' if answer == 'yes' else 'yes'"
    campaign = mutate(local, negated)
    truth = {row[0]: row[2] for row in item_rows(60)}
    made = [row for row in local.export(campaign).responses if "~" in row["item"]]
    assert made
    assert all(row["label"] != truth[row["item"].removesuffix("~gold")] for row in made)

    lineup = runtime_of(local.load(name="other", aggregator={"predictions": "model"})).lineup
    source = sdk.Item(0, "i0", {"text": "Good", "model": "yes"}, None, None)
    mutant = mutating._mutant(lineup, source, "answer", "yes", ({"text": "Bad"}, "no"))
    assert mutant.cells["model"] == ""


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("cells", "Return (changed cells, answer)"),
        ("{'txet': 'Not'}, 'no' if answer == 'yes' else 'yes'", "nothing that workers see"),
    ],
)
def test_a_faulty_mutation_pauses_the_campaign(local, result, reason):
    status = mutate(local, result).status()
    assert status.state == "paused"
    assert reason in status.reason
