from collections import Counter
from math import ceil
from random import Random

import pytest

import crowdpilot
from crowdpilot import sdk
from crowdpilot.loop.site import WorkSite
from tests.support import read_csv, write_csv

both_markets = pytest.mark.parametrize("market", ["posted", "hosted"])


@pytest.fixture
def recording(tmp_path):
    """Item n has n % 6 + 1 responses, and the first row is recorded twice."""
    rng = Random(0)
    rows = [
        (f"i{n}", f"w{w}", rng.choice("aab"))
        for n in range(60)
        for w in rng.sample(range(8), n % 6 + 1)
    ]
    write_csv(tmp_path / "recorded.csv", [("item", "worker", "label"), *rows, rows[0]])
    return rows


def bought(tmp_path, **options):
    summary = crowdpilot.replay(tmp_path / "recorded.csv", out=tmp_path / "out", **options)
    assert summary.succeeded
    return [
        (row["item"], row["worker"], row["label"])
        for row in read_csv(tmp_path / "out/responses.csv")
    ]


@both_markets
def test_the_budget_is_votes_times_items_and_each_is_a_recorded_response(
    tmp_path, recording, market
):
    rows = bought(tmp_path, votes_per_item=1.5, market=market)
    assert len(set(rows)) == len(rows) == 90
    assert set(rows) < set(recording)


@both_markets
def test_asks_with_nothing_left_cost_nothing_and_the_run_ends(tmp_path, recording, market):
    rows = bought(
        tmp_path,
        votes_per_item=9,
        market=market,
        tables={"controller": {"name": "fixed", "votes": 9}},
    )
    assert sorted(rows) == sorted(recording)


def test_a_question_that_an_item_was_never_asked_adds_nothing_to_the_budget(tmp_path, recording):
    rows = [(*it, "all") for it in recording] + [(*it, "few") for it in recording[:6]]
    write_csv(tmp_path / "recorded.csv", [("item", "worker", "label", "question"), *rows])
    assert len(bought(tmp_path, votes_per_item=1)) == 60 + 3


def test_a_posted_ask_gets_a_random_response_fixed_by_the_seed(tmp_path, recording):
    first, again, other = (bought(tmp_path, votes_per_item=1, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_hosted_worker_visits_once_for_every_ten_responses(tmp_path, recording, monkeypatch):
    visits, next_page = Counter(), WorkSite.next_page

    def counting(site, visit):
        visits[visit.worker] += 1
        page = next_page(site, visit)
        assert isinstance(page, sdk.NoPage) or len(page.questions) <= 10
        return page

    monkeypatch.setattr(WorkSite, "next_page", counting)
    bought(
        tmp_path,
        votes_per_item=9,
        market="hosted",
        tables={"controller": {"name": "fixed", "votes": 9}},
    )
    assert visits == {
        worker: ceil(n / 10) for worker, n in Counter(row[1] for row in recording).items()
    }


def test_the_truth_changes_the_score_and_nothing_else(tmp_path, recording):
    truth = write_csv(tmp_path / "truth.csv", [("item", "label"), ("i0", "b"), ("i1", "a")])
    assert bought(tmp_path, votes_per_item=2, truth=truth) == bought(tmp_path, votes_per_item=2)


def test_results_never_overwrite_their_input(tmp_path, recording):
    source = (tmp_path / "recorded.csv").rename(tmp_path / "responses.csv")
    with pytest.raises(crowdpilot.InputError, match="would be overwritten"):
        crowdpilot.replay(source, votes_per_item=1, out=tmp_path)


def test_aggregate_does_not_depend_on_the_order_of_rows(tmp_path, recording):
    backwards = write_csv(
        tmp_path / "backwards.csv", [("item", "worker", "label"), *reversed(recording)]
    )
    one, other = (
        crowdpilot.aggregate(path).answers for path in (tmp_path / "recorded.csv", backwards)
    )
    assert one == other[::-1]
