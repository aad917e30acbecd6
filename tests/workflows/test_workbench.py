"""The contract, through a workflow of its own: two people write, and others pick the better."""

from collections import Counter

import pytest

from crowdpilot import InputError, sdk
from crowdpilot.loop.results import read_bench
from crowdpilot_plugins.questions.sides import side_cells
from tests.support import PERFECT_CROWD, finish

QUESTION = {"kind": "text", "options": None, "reward": "0.10", "page_size": 1}


class Duel(sdk.Workflow):
    votes: int = 3

    def templates(self, given):
        return {"duel": {"kind": "ballot", "prompt": "Which is right?", "compare": ["said"]}}

    def advance(self, bench):
        for item in bench.items:
            own = bench.task(item)
            if bench.ask(own, 2, "two answers are needed") or len(own.votes) < 2:
                continue
            bench.ask(
                bench.task(item, "duel", sdk.digest(*(it.label for it in own.votes))),
                self.votes,
                "the answers are to be judged",
                cells=side_cells([{"said": it.label} for it in own.votes], ["said"]),
                barred=[it.worker for it in own.votes],
            )

    def conclude(self, bench):
        answers = {}
        for duel in filter(lambda it: it.votes, bench.tasks("duel")):
            ((side, _),) = Counter(it.label for it in duel.votes).most_common(1)
            answers[duel.item] = sdk.Conclusion(bench.task(duel.item).votes[side].label)
        return sdk.Report(
            answers=answers,
            headline=f"{len(answers)} duels",
            tables={"duels": [{"count": len(answers)}]},
            tree=sdk.Branch("all", branches=[sdk.Branch("judged", ["i0"])]),
        )

    def narrate(self, bench, item):
        return [f"{it.worker} wrote {it.label}." for it in bench.task(item).votes]


@pytest.fixture
def duel(project):
    project.install(duel=Duel)
    project.write(question=QUESTION, controller="duel", market={"truth": "truth"})
    return project


def workers_by_template(rows):
    found = {}
    for row in rows:
        found.setdefault((row["item"], row["question"].partition("/")[0]), set()).add(row["worker"])
    return found


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_each_sort_of_question_has_its_own_pages_and_pay(duel, mode):
    campaign = duel.run(market={"mode": mode, "fee_percent": 0, "skill": 0.7, "spammers": 0})
    files = duel.export(campaign)
    assert [it["responses"] for it in files.answers] == ["5"] * 20
    paid = Counter(int(it["spent_cents"]) for it in files.ledger if it["worker"])
    assert paid.keys() == {10, 20}
    assert paid[10] == 40
    assert paid[20] >= 60 / 5
    by_page = {}
    for row in files.responses:
        by_page.setdefault((row["worker"], row["submitted_at"]), []).append(row["question"][:4])
    assert all(page == ["answ"] or set(page) == {"duel"} for page in by_page.values())
    workers = workers_by_template(files.responses)
    assert all(workers[f"i{n}", "answer"].isdisjoint(workers[f"i{n}", "duel"]) for n in range(20))
    assert files.duels == [{"count": "20", "question": "answer"}]
    assert '"judged"' in (duel.folder / "out/taxonomy.json").read_text()
    assert campaign.audit().ok
    summary = campaign.summary()
    assert (summary.headlines, summary.expected_accuracy) == ({"answer": "20 duels"}, None)
    assert campaign.status().expected_accuracy is None
    (story,) = campaign.explain("i3")
    assert len(story.narrative) == 2
    assert story.outcome is None


def test_a_market_that_ignores_bars_cannot_make_anyone_their_own_judge(duel):
    campaign = duel.run(market={"workers": 6, "faults": {"ignore_bars": 0.5}})
    files = duel.export(campaign)
    assert "barred from the question" in {it["reason"] for it in files.uncounted}
    workers = workers_by_template(files.responses)
    assert all(
        it.isdisjoint(workers[item, "answer"])
        for (item, name), it in workers.items()
        if name == "duel"
    )


def test_it_goes_on_when_nobody_is_left_to_answer(duel):
    duel.items(4)
    campaign = duel.run(market={**PERFECT_CROWD, "workers": 3})
    assert campaign.status().state == "done"
    assert [(it.answer, it.responses) for it in campaign.results().answers] == [
        ("yes", 3),
        ("no", 3),
    ] * 2


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_sides_are_shown_in_random_order(local, monkeypatch, mode):
    """These workers always take the side that is shown first."""
    monkeypatch.setattr(
        "crowdpilot_adapters.mock.comparing.Comparing.recognise",
        lambda _, form, it: form.options[0],
    )
    local.install(duel=Duel)
    local.items(60)
    market = {**PERFECT_CROWD, "mode": mode}
    campaign = local.run(
        question=QUESTION, controller="duel", market=market, limits={"budget": "50.00"}
    )
    with campaign.reading() as (view, runtime):
        picks = [vote.label for it in read_bench(view, runtime).tasks("duel") for vote in it.votes]
    assert len(picks) == 180
    assert 0.3 < sum(picks) / 180 < 0.7


def test_cheap_questions_are_bought_when_dear_ones_no_longer_can_be(duel):
    campaign = duel.run(
        question={"reward": "1.00"},
        market={**PERFECT_CROWD, "reward": "0.01", "fee_percent": 0},
        limits={"budget": "6.50"},
    )
    assert campaign.status().reason == "The budget cannot pay for another page."
    assert sorted(it.responses for it in campaign.results().answers)[-4:] == [0, 5, 5, 5]


def test_a_pilot_gold_and_blank_items(duel):
    duel.items([["id", "text", "truth"], ["a", "A", "yes"], ["b", "", "no"], ["c", "C", "no"]])
    campaign = duel.run(pilot=2, market=PERFECT_CROWD)
    assert [it.responses for it in campaign.results().answers] == [5, 0, 0]
    campaign.set_answer("c", "perhaps")
    campaign.resume()
    finish(campaign)
    assert [(it.answer, it.gold) for it in campaign.results().answers] == [
        ("yes", False),
        (None, False),
        ("perhaps", True),
    ]
    assert "nothing to show" in campaign.explain("b")[0].outcome


def test_a_page_that_the_market_cannot_hold_is_split(duel, monkeypatch):
    def fits(_, page):
        return len(page.questions) < 3 and all(it.item != "i1" for it in page.questions)

    monkeypatch.setattr(sdk.Adapter, "fits", fits)
    campaign = duel.run(market=PERFECT_CROWD, limits={"budget": "50.00"})
    assert [it.responses for it in campaign.results().answers] == [5, 0, *[5] * 18]
    assert "too long for the market" in campaign.explain("i1")[0].outcome


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"question": {"page_size": 6}}, "Raise 'page_size' under"),
        ({"market": {"reward": None}}, "'duel': it would be unpaid among paid work"),
        ({"market": {"reward": None}, "limits": None}, "a paid market needs a budget"),
        (
            {"question": {"kind": "ballot", "compare": ["text"]}, "controller": "fixed"},
            "a workflow must choose what to compare",
        ),
    ],
)
def test_what_cannot_work_is_refused(local, changes, complaint):
    local.install(duel=Duel)
    local.write(question=QUESTION, controller="duel")
    with pytest.raises(InputError, match=complaint):
        local.load(**changes)
