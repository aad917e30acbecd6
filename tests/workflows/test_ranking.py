"""Sorting and finding the best item, through the real loop."""

from pathlib import Path

import pytest
from scipy.stats import kendalltau

from crowdpilot import InputError
from tests.support import PERFECT_CROWD, finish

EXAMPLES = Path(__file__).parents[2] / "examples"
RATING = {"kind": "rating", "options": list("1234567")}
BALLOT = {"kind": "ballot", "options": None, "show": None, "compare": ["text"]}
METHODS = {
    "sort": (RATING, {"name": "hybrid-sort", "ratings": 2, "passes": 4}),
    "tournament": (BALLOT, {"name": "tournament", "votes_per_item": 3}),
    "bubble": (BALLOT, {"name": "tournament", "method": "bubble", "votes": 3}),
    "next-vote": (BALLOT, {"name": "next-vote", "rounds": 2}),
}
each_method = pytest.mark.parametrize("method", ["sort", "tournament", "next-vote"])


def rows(count):
    """The items are i1, the best, to the worst, out of order."""
    places = sorted(range(1, count + 1), key=lambda it: it * 7 % 11)
    return [["id", "text", "merit"], *([f"i{n}", f"Text {n}", 0.9 - n / 30] for n in places)]


def prepare(project, method, count=9, market=PERFECT_CROWD, **options):
    question, controller = METHODS[method]
    project.items(rows(count))
    project.write(
        question=question,
        controller=controller | options,
        policy={"share": 100},
        limits={"skips_per_item": 1},
        market={"comparing": {"merit": "merit"}, "reward": "0.05", "activity": 1, **market},
    )
    return project


def places(campaign):
    return {it.item: it.answer for it in campaign.results().answers}


def winners(campaign):
    return [item for item, place in places(campaign).items() if place == 1]


@pytest.mark.parametrize(
    ("method", "mode"), [*((it, "posted") for it in METHODS), ("sort", "hosted")]
)
def test_a_perfect_crowd_finds_the_best(local, method, mode):
    campaign = prepare(local, method).run(market={"mode": mode})
    assert winners(campaign) == ["i1"]
    assert None not in places(campaign).values()
    files = local.export(campaign)
    table = files.ranking if method == "sort" else files.standings
    assert (table[0]["item"], table[0]["text"], len(table)) == ("i1", "Text 1", 9)
    (story,) = campaign.explain("i1")
    assert story.narrative[-1].endswith("is 1 of 9.")
    assert "i1" in campaign.summary().headlines["answer"]
    assert campaign.audit().ok


@pytest.mark.parametrize(
    "options",
    [{"merge": "in-place"}, {"choose": "overlap"}, {"choose": "random", "size": 7}],
    ids=str,
)
def test_windows_separate_what_ratings_tie(local, options):
    campaign = prepare(local, "sort", passes=10, **options).run()
    assert places(campaign) == {f"i{n}": n for n in range(1, 10)}


def test_the_sort_stops_once_workers_agree_with_it(project):
    campaign = prepare(project, "sort", passes=100).run()
    assert campaign.status().reason == "Workers agree with the order."
    assert campaign.status().responses < 9 * 2 + 30
    assert places(campaign) == {f"i{n}": n for n in range(1, 10)}


@pytest.mark.parametrize("table", [None, {"noise": 0.1}])
def test_ratings_follow_an_invented_merit(local, table):
    prepare(local, "sort", 20, passes=4).write(market={"comparing": None})
    ranking = local.export(local.run(market={"comparing": table})).ranking
    means = [float(it["mean_rating"]) for it in ranking]
    assert means == sorted(means, reverse=True)
    assert len(set(means)) > 3


def test_windows_improve_on_a_noisy_crowds_ratings(local):
    prepare(local, "sort", 24, market={"workers": 100}, ratings=5, passes=0)

    def tau(campaign):
        found = places(campaign)
        return kendalltau([int(it[1:]) for it in found], list(found.values())).statistic

    assert tau(local.run()) < 0.9 < tau(local.run(controller={"passes": 6}))


@pytest.mark.parametrize(
    ("score", "rule"), [("exact", "paired"), ("pagerank", "max"), ("net-wins", "round-robin")]
)
def test_each_score_and_rule_finds_the_best_with_no_pair_judged_twice(local, score, rule):
    campaign = prepare(local, "next-vote", 5, score=score, rule=rule).run()
    assert winners(campaign) == ["i1"]
    judged = [
        (it["worker"], frozenset(it["question"].partition(":")[2].split("-")))
        for it in local.export(campaign).responses
    ]
    assert len(set(judged)) == len(judged) <= 50


def test_losers_of_one_step_share_a_place(local):
    campaign = prepare(local, "tournament", 8, size=2, votes=1).run()
    assert sorted(places(campaign).values()) == [1, 2, 3, 3, 5, 5, 5, 5]
    assert campaign.status().responses == 7


@each_method
def test_a_small_budget_still_places_every_item(local, method):
    campaign = prepare(local, method).run(limits={"budget": "0.36"})
    assert None not in places(campaign).values()
    assert len(winners(campaign)) == 1


@pytest.mark.parametrize("method", ["tournament", "next-vote"])
def test_a_search_that_cannot_reach_every_item_waits_for_more(local, method):
    prepare(local, method, market={**PERFECT_CROWD, "reward": None})
    campaign = local.run(limits={"budget": None, "responses": 1})
    assert "Nothing was bought" in campaign.status().reason
    assert set(places(campaign).values()) == {None}
    campaign.set_limits(responses=30)
    campaign.resume()
    finish(campaign)
    assert winners(campaign) == ["i1"]


@each_method
def test_items_may_come_and_go(local, method):
    campaign = prepare(local, method, 6).run(pilot=4)
    assert sum(it is not None for it in places(campaign).values()) == 4
    local.items([*rows(6)[:-1], ["new", "New", 0.99]])
    campaign = local.load()
    campaign.resume()
    finish(campaign)
    assert winners(campaign) == ["new"]
    assert len(places(campaign)) == 6


@each_method
def test_discarded_votes_reopen_no_old_round(local, method):
    campaign = prepare(local, method).run()
    before = local.export(campaign).responses
    campaign.exclude(before[0]["worker"], discard_responses=True)
    campaign.resume()
    finish(campaign)
    assert winners(campaign) == ["i1"]
    assert campaign.status().responses <= len(before) + 10


@each_method
@pytest.mark.parametrize(
    ("count", "market"),
    [(1, {}), (4, {"workers": 2}), (4, {"skips": 1})],
    ids=["one item", "tiny crowd", "all skip"],
)
def test_it_ends_whatever_is_lacking(local, method, count, market):
    campaign = prepare(local, method, count, {**PERFECT_CROWD, **market}).run()
    assert campaign.status().state == "done"
    assert winners(campaign) == ([] if "skips" in market else ["i1"])
    campaign.explain("i1")


@pytest.mark.parametrize(
    ("method", "changes", "complaint"),
    [
        ("sort", {"question": {"kind": "choice"}}, 'needs kind = "rating"'),
        ("sort", {"controller": {"stride": 10}}, "windows would never move"),
        ("sort", {"goal": {"accuracy": 0.9}}, r"remove \[goal\]"),
        ("tournament", {"question": {"kind": "order"}}, 'needs kind = "ballot"'),
        ("next-vote", {"market": {"comparing": {"merit": "worth"}}}, "worth"),
    ],
)
def test_what_does_not_suit_is_refused(local, method, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        prepare(local, method).load(**changes)


@pytest.mark.parametrize("cell", ["high", "7", "nan"])
def test_a_bad_merit_is_refused(local, cell):
    prepare(local, "sort").items([*rows(2), ["odd", "Odd", cell]])
    with pytest.raises(InputError, match=f"'odd', column 'merit': '{cell}' is not a merit"):
        local.load()


@pytest.mark.parametrize("method", ["tournament", "next-vote"])
def test_three_volunteers_are_enough(local, method):
    market = {**PERFECT_CROWD, "reward": None, "mode": "hosted", "workers": 3}
    campaign = prepare(local, method, 6, market, votes_per_item=10).run(limits=None)
    assert "no more workers" not in campaign.status().reason
    assert winners(campaign) == ["i1"]


@pytest.mark.parametrize("example", ["sort", "best", "idioms"])
def test_the_examples_run(local, example):
    campaign = local.workspace().load(EXAMPLES / example / "campaign.toml")
    campaign.start()
    assert finish(campaign).state == "done"
    assert None not in places(campaign).values()


@each_method
def test_a_pilot_leaves_most_of_a_tight_budget_for_the_other_items(local, method):
    more = {"ratings": 20, "passes": 0} if method == "sort" else {"votes_per_item": 50}
    campaign = prepare(local, method, 12, **more).run(pilot=3, limits={"budget": "1.20"})
    assert 0 < campaign.status().spent_cents <= 60


def test_a_sort_can_take_over_from_the_default_controller_but_not_give_way_to_it(local):
    prepare(local, "sort", 4).run(controller=None, limits={"responses": 4})
    campaign = local.run(controller=METHODS["sort"][1], limits={"responses": None})
    assert campaign.status().state == "done"
    assert winners(campaign) == ["i1"]
    with pytest.raises(InputError, match="its workflow has responses to questions of its own"):
        local.load(controller=None)
