"""Cascade through the loop."""

import json
from collections import defaultdict

import pytest

from crowdpilot import InputError
from crowdpilot_plugins.workflows.taxonomy.names import fold
from tests.support import PERFECT_CROWD, finish

LEAVES = ["animals|dogs", "animals|cats", "plants|trees", "plants|herbs"]
PLANTED = {"animals": {"dogs": {}, "cats": {}}, "plants": {"trees": {}, "herbs": {}}}
FEW_VOTES = {"suggestions": 2, "ballots": 1, "votes": 1}


def rows(count, leaves=LEAVES):
    items = ([f"i{n}", f"Text {n}", leaves[n % len(leaves)]] for n in range(count))
    return [["id", "text", "truth"], *items]


def shape(project):
    def of(branch):
        return {it["name"]: of(it) for it in branch["branches"] if it["name"] != "(other)"}

    return of(json.loads((project.folder / "out/taxonomy.json").read_text()))


@pytest.fixture
def things(local):
    local.items(rows(16))
    local.write(
        question={"kind": "text", "options": None},
        controller={"name": "cascade"},
        market={"truth": "truth", "reward": "0.05", "page_size": 10, "activity": 0.8},
    )
    return local


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_noiseless_workers_recover_a_planted_tree(things, mode):
    campaign = things.run(controller=FEW_VOTES, market={**PERFECT_CROWD, "mode": mode})
    files = things.export(campaign)
    assert shape(things) == PLANTED
    assert [it["answer"] for it in files.answers] == [it.replace("|", " > ") for it in LEAVES] * 4
    assert campaign.status().reason == "Every item has its place in the taxonomy."
    assert campaign.explain("i0")[0].narrative[-1] == "It is in animals > dogs."
    assert campaign.audit().ok


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_noisy_workers_recover_it_too_and_never_judge_their_own(things, mode):
    things.items(rows(28))
    campaign = things.run(
        controller={"sample": 14, "leaf_size": 10}, market={"mode": mode, "workers": 15}
    )
    files = things.export(campaign)
    assert shape(things) == PLANTED
    proposed = defaultdict(set)
    for row in sorted(files.responses, key=lambda it: it["submitted_at"]):
        template, _, key = row["question"].partition("/")
        own = proposed[row["item"], row["worker"]]
        assert not (own and template == "ballot")
        assert not (template == "fit" and fold(key) in own)
        if template == "answer":
            own.add(fold(row["label"]))


def test_small_samples_recurse_on_what_is_left(things):
    controller = {**FEW_VOTES, "sample": 3, "leaf_size": 4, "rounds": 9, "suggestions": 4}
    files = things.export(things.run(controller=controller, market=PERFECT_CROWD))
    assert len({it["round"] for it in files.categories}) > 1
    assert "(other)" not in {it["answer"] for it in files.answers}


def test_it_stops_when_a_round_adds_nothing(things):
    things.items([*rows(4, ["dogs"]), ["odd", "Odd", "stones"]])
    campaign = things.run(controller=FEW_VOTES, market=PERFECT_CROWD)
    files = things.export(campaign)
    assert campaign.status().reason == "The last round added nothing to the taxonomy."
    assert [it["answer"] for it in files.answers] == ["dogs"] * 4 + ["(other)"]
    assert [it["fate"] for it in files.categories] == ["kept", "too few items"]


def test_spellings_need_no_ballot_and_synonyms_merge(things):
    things.items(rows(8, ["Dogs|dog|the dogs", "cats|felines"]))
    files = things.export(things.run(controller=FEW_VOTES, market=PERFECT_CROWD))
    assert len(shape(things)) == 2
    assert all(int(it["item"][1:]) % 2 for it in files.responses if "ballot" in it["question"])


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_with_nobody_left_to_judge_the_proposers_word_stands(things, mode):
    things.items(rows(1, ["dogs"]))
    market = {**PERFECT_CROWD, "workers": 2, "reward": None, "mode": mode}
    campaign = things.run(market=market, limits=None)
    assert [it.answer for it in campaign.results().answers] == [["dogs"]]


@pytest.mark.parametrize("budget", ["0.06", "0.40", "1.50"])
def test_a_budget_may_run_out_at_any_step(things, budget):
    campaign = things.run(market=PERFECT_CROWD, limits={"budget": budget})
    assert len(things.export(campaign).answers) == 16
    assert campaign.explain("i0")[0].narrative
    assert shape(things) or budget != "1.50"


def test_items_after_a_pilot_get_a_round_of_their_own(things):
    things.items(rows(6, ["dogs"] * 3 + ["trees"] * 3))
    campaign = things.run(pilot=3, controller={**FEW_VOTES, "rounds": 1}, market=PERFECT_CROWD)
    campaign.resume()
    finish(campaign)
    assert [it.answer for it in campaign.results().answers] == [["dogs"]] * 3 + [["trees"]] * 3


def test_each_tick_may_be_in_a_new_process(project):
    project.items(rows(4, LEAVES[:2]))
    project.start(
        question={"kind": "text", "options": None},
        controller={"name": "cascade", "confidence": 0.6, "suggestions": 2, "ballots": 1},
        market={**PERFECT_CROWD, "truth": "truth", "page_size": 10, "activity": 1},
    )
    while (campaign := project.load()).step().busy:
        campaign.results()
    assert all(it.answer for it in campaign.results().answers)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"question": {"kind": "number"}}, 'kind = "text"'),
        ({"goal": {"accuracy": 0.9}}, r"remove \[goal\]"),
        ({"controller": {"votes": 1, "confidence": 0.5}}, "remove it or 'confidence'"),
    ],
)
def test_what_cannot_work_is_refused(things, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        things.load(**changes)
