"""Gold mixed in unseen, gold from mutations, screening, ratings, and subjective campaigns."""

from collections import Counter

import numpy as np
import pytest

from crowdpilot import InputError
from crowdpilot.loop import screening
from crowdpilot.reports.trust import trust_from
from tests.aggregators.crowds import simulated
from tests.support import PERFECT_CROWD, cli, finish, item_rows, runtime_of, statement_of
from tests.web.visitors import Site

both_markets = pytest.mark.parametrize("mode", ["posted", "hosted"])


def with_gold(count, known):
    header, *rows = item_rows(count)
    return [[*header, "gold"], *([*row, row[2] if n < known else ""] for n, row in enumerate(rows))]


@both_markets
def test_gold_takes_its_share_of_each_page_and_is_exported_as_known(project, mode):
    project.items(with_gold(230, known=30))
    campaign = project.run(
        market={"mode": mode, "truth": "truth", "page_size": 10},
        trust={"gold": "gold", "gold_share": 0.2},
        controller={"name": "fixed", "votes": 2},
        limits={"responses_per_item": 2},
    )
    files = project.export(campaign)
    on_gold = [row for row in files.responses + files.uncounted if int(row["item"][1:]) < 30]
    assert len(on_gold) / len(files.responses + files.uncounted) == pytest.approx(0.2, abs=0.06)
    assert max(Counter(row["item"] for row in files.responses).values()) > 2
    assert {row["responses"] for row in files.answers[30:]} == {"2"}
    assert [(row["answer"], row["gold"]) for row in files.answers[:2]] == [
        ("yes", "1"),
        ("no", "1"),
    ]
    assert (campaign.status().pending, campaign.audit().ok) == (0, True)


def test_gold_looks_like_any_other_question_and_may_stand_anywhere(local):
    local.items(with_gold(60, known=20))
    site = Site(local, votes=9, market={"page_size": 8}, trust={"gold": "gold", "gold_share": 0.3})
    places = set()
    for _ in range(8):
        worker = site.volunteer()
        places |= {at for at, text in enumerate(worker.shown) if int(text.split()[1]) < 20}
        assert "gold" not in worker.reply.text
        assert (
            len(
                {
                    len(str(each)) - len(each.select_one(".text").text)
                    for each in worker.page.select("section")
                }
            )
            == 1
        )
    assert len(places) >= 6


def test_the_gold_column_can_be_edited_but_is_checked(local):
    local.items(with_gold(20, known=2))
    campaign = local.load(trust={"gold": "gold"})
    campaign.set_answer("i1", "yes")
    rows = with_gold(20, known=4)
    rows[1][3] = ""
    local.items(rows)
    assert "items with new gold: 3" in local.load().changes
    assert [it.answer for it in campaign.results().answers[:5]] == [None, "yes", "yes", "no", None]
    rows[9][3] = "maybe"
    for items, changes, message in [
        (rows, {}, "item 'i8', column 'gold': 'maybe' is not one"),
        (with_gold(20, known=20), {}, "an answer for every item"),
        (with_gold(20, known=2), {"question": {"show": ["text", "gold"]}}, "holds right answers"),
    ]:
        local.items(items)
        with pytest.raises(InputError, match=message):
            local.load(**changes)


def test_a_mutation_makes_gold_from_confident_answers(project):
    (project.folder / "mutate.py").write_text(
        "def negate(cells, answer, question):\n"
        "    other = 'no' if answer == 'yes' else 'yes'\n"
        "    return {'text': 'Not: ' + cells['text'], 'truth': other}, other\n"
    )
    project.items(150)
    market = PERFECT_CROWD | {"mode": "hosted", "truth": "truth"}
    controller = {"name": "fixed", "votes": 3}
    campaign = project.run(
        market=market,
        controller=controller,
        trust={"mutation": "mutate.py:negate"},
        limits={"budget": "40.00"},
    )
    files, truth = project.export(campaign), {row[0]: row[2] for row in item_rows(150)[1:]}
    made = [row for row in files.responses if row["item"].endswith("~gold")]
    assert len(made) > 10
    assert [row["item"] for row in files.answers] == list(truth)
    assert campaign.status().items == 150
    (story,) = campaign.explain(made[0]["item"])
    assert story.shown["text"].startswith("Not: Text")
    assert f'"{truth[made[0]["item"].removesuffix("~gold")]}"' not in story.outcome
    with pytest.raises(InputError, match="cannot load the mutation: KeyError"):
        project.load(trust={"mutation": "mutate.py:missing"})


@both_markets
def test_spammers_stop_getting_work_and_are_still_paid(local, mode):
    local.items(1200)
    market = {"mode": mode, "page_size": 10, "spammers": 0.25, "workers": 24}
    campaign = local.run(market=market, limits={"budget": "100.00"})
    habits = {name: it.habit for name, it in runtime_of(campaign).market.crowd.workers.items()}
    workers = campaign.workers()
    assert [it.worker for it in workers if it.excluded and not habits[it.worker]] == []
    spammers = [it for it in workers if habits[it.worker]]
    dropped = [it for it in spammers if it.excluded]
    assert len(dropped) >= len(spammers) - 1 >= 4
    assert all(it.paid_cents and it.responses < 100 for it in spammers)
    assert len(statement_of(campaign).charges) == len(statement_of(campaign).submissions)

    campaign.readmit(dropped[0].worker)
    campaign.set_limits(budget="115.00")
    campaign.resume()
    finish(campaign)
    assert not next(it for it in campaign.workers() if it.worker == dropped[0].worker).excluded


def test_a_subjective_campaign_asks_five_people_and_drops_nobody_for_dissent(local):
    local.items(200)
    campaign = local.run(
        subjective=True,
        market={"spammers": 0.3, "workers": 12, "page_size": 10},
        limits={"budget": "60.00"},
    )
    files = local.export(campaign)
    assert {row["excluded"] for row in files.workers} == {""}
    assert {row["responses"] for row in files.answers} == {"5"}
    assert all(
        float(row["probability"]) == pytest.approx((int(row["votes"]) + 0.5) / 6, abs=1e-4)
        for row in files.distribution
    )
    assert 0 < float(files.agreement[0]["alpha"]) < 1
    assert all(float(row["seconds"]) > 0 for row in files.responses)


def test_when_everyone_fails_gold_spending_still_stops_within_the_budget(local):
    local.items(with_gold(300, known=40))
    trust = {"gold": "gold", "gold_share": 0.5, "least_accuracy": 0.9}
    campaign = local.run(
        market={"spammers": 1, "workers": 4, "truth": "truth", "mode": "hosted"}, trust=trust
    )
    assert {it.excluded for it in campaign.workers()} == {screening.FAILED_GOLD}
    assert campaign.status().spent_cents < 2000


@pytest.mark.parametrize(("accuracy", "most"), [(0.8, 0.002), (0.65, 0.02)])
def test_false_dismissals_by_gold_are_rare_however_often_it_looks(accuracy, most):
    """The exact recursion over right and wrong counts, with a look after every answer."""
    alive, dismissed = np.array([1.0]), 0.0
    for asked in range(1, 301):
        alive = np.convolve(alive, [1 - accuracy, accuracy])
        right = np.arange(asked + 1.0)
        fails = screening.fails_gold(right, asked - right, floor=0.5)
        dismissed += alive[fails].sum()
        alive[fails] = 0
    assert 0 < dismissed < most


@pytest.mark.parametrize(("yes_share", "weak"), [(0.5, 0.72), (0.95, 0.82)])
def test_guessers_are_told_from_weak_but_honest_workers(yes_share, weak):
    accuracies = np.array([0.5] * 4 + [weak] * 6 + [0.9] * 20)
    evidence, _ = simulated(accuracies, 4000, 3, yes_share=yes_share)
    odds = screening.guessing_log_odds(evidence, accuracies)
    assert odds[4:].max() < np.log(200)
    assert yes_share > 0.5 or odds[:4].min() > np.log(200)


def test_only_a_fast_worker_who_is_no_good_is_too_fast():
    paces = dict(enumerate([8, 9, 7, 10, 8, 1, 1, 0.3, 0.3]))
    lead = np.array([0, 0, 0, 0, -0.3, -0.2, 0, 0, 0.1])
    assert np.flatnonzero(screening._too_fast(paces, lead)).tolist() == [5, 7]


def test_one_rating_gives_the_worked_example():
    trust = trust_from([("ada", (5, 4, 3, 4))])
    assert (trust.plain_mean, trust.mean, trust.band) == (
        pytest.approx(0.4),
        pytest.approx(7 / 12),
        "mixed",
    )


def test_one_rater_cannot_outweigh_many_by_repeating():
    many = [(f"rater {n}", (1, 1, 1, 1)) for n in range(9)]
    trust = trust_from(many + [("friend", (5, 5, 5, 5))] * 99)
    assert (trust.mean, trust.band) == (pytest.approx(2 / 12), "unreliable")
    assert trust.plain_mean > 0.45
    assert trust.low < trust.mean < trust.high < trust_from(many[:1]).high


def test_ratings_come_by_command_or_api_and_reach_the_export(local):
    site = Site(local)
    site.volunteer().answer()
    (name,) = (it.worker for it in site.campaign.workers())
    said = cli("rate", "test", name, "--attitude=5", "--fit=4", "--cost=3", "--time=4").stdout
    assert "Trust 58.3%" in said
    marks = {"worker": name, "attitude": 5, "fit": 5, "cost": 5, "time": 5, "rater": "bob"}
    site.api.post("ratings", json=marks).raise_for_status()
    assert "from 1 to 5" in site.api.post("ratings", json=marks | {"fit": 6}).text
    (row,) = site.export().workers
    assert (row["trust"], row["trust_band"], row["trust_plain_mean"]) == (
        "0.6875",
        "reliable",
        "0.4500",
    )


def test_skill_carries_over_to_the_next_campaign_on_request(local):
    local.items(300)
    market = {"truth": "truth", "spammers": 0.3, "workers": 12}
    first = local.run(market=market, limits={"budget": "50.00"}, trust={"screen": False})
    first.export("first")
    earlier = {it.worker: it.skill for it in first.workers() if it.responses > 30}
    second = local.run(
        name="second",
        controller={"name": "fixed", "votes": 1},
        trust={"earlier_workers": "first/workers.csv"},
    )
    pairs = [(earlier[it.worker], it.skill) for it in second.workers() if it.worker in earlier]
    assert np.corrcoef(np.transpose(pairs))[0, 1] > 0.9


def test_options_that_differ_by_item_are_asked_and_exported_as_their_text(local):
    local.items([["q", "a", "b"], ["Capital?", "Paris", "Lyon"], ["Largest?", "Oslo", "Paris"]])
    site = Site(local, question={"show": ["q", "a", "b"], "options": ["${a}", "${b}", "neither"]})
    worker = site.volunteer()
    assert worker.shown == ["Capital?", "Largest?"]
    worker.answer("Paris")
    files = site.export()
    assert (
        [row["answer"] for row in files.answers]
        == [row["label"] for row in files.responses]
        == ["Paris"] * 2
    )
    assert [row["label"] for row in files.distribution[:3]] == ["Paris", "Lyon", "neither"]
    assert site.campaign.judge(site.campaign.start_spot_check(1).question.key, "Paris").right == 1


def test_a_simulated_crowd_with_no_truth_column_still_knows_the_gold(local):
    rows = [
        [key, text, truth * (n < 30)] for n, (key, text, truth) in enumerate(item_rows(150)[1:])
    ]
    local.items([["id", "text", "gold"], *rows])
    campaign = local.run(trust={"gold": "gold", "gold_share": 0.3}, market=PERFECT_CROWD)
    gold = {key: it for key, _, it in rows if it}
    tested = [row for row in local.export(campaign).responses if row["item"] in gold]
    assert len(tested) > 30
    assert all(row["label"] == gold[row["item"]] for row in tested)
