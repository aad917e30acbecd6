"""Selection among free answers, through the real loop."""

from collections import Counter, defaultdict

import pytest

from crowdpilot import InputError
from tests.support import PERFECT_CROWD, finish

HARD = {"skill": 0.5, "difficulty": 0.4, "workers": 100}


@pytest.fixture
def idioms(local):
    local.items([["id", "text", "truth"], *([f"i{n}", f"Idiom {n}", f"m{n}"] for n in range(15))])
    local.write(
        question={"kind": "text", "options": None},
        controller={"name": "selection"},
        policy={"share": 100},
        market={"truth": "truth", "reward": "0.05", "fee_percent": 0, **HARD},
    )
    return local


def right(answers):
    return sum(answer == f"m{item[1:]}" for item, answer in answers.items())


def answers_of(campaign):
    return {it.item: it.answer for it in campaign.results().answers}


@pytest.mark.parametrize(("method", "mode"), [("tournament", "posted"), ("elimination", "hosted")])
def test_sound_judges_find_a_right_answer_in_a_minority(idioms, monkeypatch, method, mode):
    monkeypatch.setattr(
        "crowdpilot_adapters.mock.comparing.Comparing.recognise",
        lambda _, form, it: (
            max(form.sides, key=lambda side: it.truth in side.shown.values()).option
        ),
    )
    campaign = idioms.run(controller={"method": method}, market={"mode": mode, "spammers": 0})
    files, written = idioms.export(campaign), defaultdict(dict)
    for row in filter(lambda it: it["question"] == "answer", files.responses):
        written[row["item"]][row["worker"]] = row["label"]
    ballots = [it for it in files.responses if it["question"] != "answer"]
    assert all(written[it["item"]].get(it["worker"]) != it["label"] for it in ballots)
    majority = {item: Counter(it.values()).most_common(1)[0][0] for item, it in written.items()}
    given = sum(f"m{item[1:]}" in it.values() for item, it in written.items())
    # A tournament's draws can miss a rare answer. In elimination every answer plays.
    assert right(answers_of(campaign)) >= (
        given if method == "elimination" else right(majority) + 1
    )
    first = {it["item"]: it["answer"] for it in files.candidates if it["place"] == "1"}
    assert first == answers_of(campaign)
    (story,) = campaign.explain("i0")
    assert story.narrative[0].startswith("Workers gave")
    assert story.narrative[-1] == f'The answer is "{first["i0"]}".'


@pytest.mark.parametrize("method", ["tournament", "elimination"])
def test_agreement_needs_no_ballot(idioms, method):
    campaign = idioms.run(controller={"method": method, "answers": 3}, market=PERFECT_CROWD)
    assert (right(answers_of(campaign)), campaign.status().responses) == (15, 45)


def test_authors_of_either_side_are_barred(idioms):
    """Both of these workers wrote a side of every ballot."""
    controller = {"method": "elimination", "answers": 2, "losses": 1}
    campaign = idioms.run(controller=controller, market={"workers": 2, "activity": 1})
    assert campaign.status().state == "done"
    assert {it.responses for it in campaign.results().answers} == {2}
    assert None not in answers_of(campaign).values()


@pytest.mark.parametrize("budget", ["0.15", "1.00"])
def test_a_small_budget_answers_every_item(idioms, budget):
    assert None not in answers_of(idioms.run(limits={"budget": budget})).values()


def test_an_answer_goes_with_its_discarded_authors_and_gold_stands(idioms):
    campaign = idioms.start(controller={"answers": 2, "rounds": 1})
    campaign.set_answer("i1", "known")
    finish(campaign)
    responses = idioms.export(campaign).responses
    before = answers_of(campaign)["i0"]
    for row in responses:
        if (row["item"], row["question"], row["label"]) == ("i0", "answer", before):
            campaign.exclude(row["worker"], discard_responses=True)
    assert answers_of(campaign)["i0"] != before
    assert answers_of(campaign)["i1"] == "known"


def test_it_needs_free_answers(idioms):
    with pytest.raises(InputError, match='needs kind = "text"'):
        idioms.load(question={"kind": "number"})
