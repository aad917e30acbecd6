"""Pay by the bit, against the definition of mutual information and on a simulated crowd."""

import numpy as np
import pytest

from crowdpilot import sdk
from crowdpilot_plugins.controllers.bits import expected_bits
from tests.support import runtime_of

EVEN = np.array([[0.5, 0.5]])


def test_a_vote_that_is_right_three_times_in_four_tells_a_fifth_of_a_bit():
    confusion = np.array([[0.75, 0.25], [0.25, 0.75]])
    assert expected_bits(EVEN, confusion) == pytest.approx(0.188722, abs=1e-6)
    assert expected_bits(EVEN, 1 - confusion) == pytest.approx(0.188722, abs=1e-6)


def test_a_constant_answerer_tells_nothing():
    assert expected_bits(EVEN, np.array([[1.0, 0], [1, 0]])) == 0


@pytest.mark.parametrize("ease", [1, 0.4])
def test_bits_are_the_mean_log_ratio_of_the_belief_after_to_that_before(ease):
    rng = np.random.default_rng(3)
    before, confusion = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(4), 4)
    joint = before[:, None] * (ease * confusion + (1 - ease) * confusion.mean(axis=0))
    expected = sum(
        joint[truth, vote] * np.log2(joint[truth, vote] / joint[:, vote].sum() / before[truth])
        for truth, vote in np.ndindex(4, 4)
    )
    assert expected_bits(before[None], confusion, ease) == pytest.approx(expected)


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_a_budget_goes_to_the_doubtful_questions(local, mode):
    local.items(100)
    campaign = local.run(controller="bits", market={"mode": mode}, limits={"budget": "12.00"})
    answers = sorted(campaign.results().answers, key=lambda it: it.responses)
    assert campaign.status().spent_cents > 1100
    assert 1 <= answers[0].responses < 3 < answers[-1].responses


def test_dearer_bits_are_bought_only_at_a_higher_bit_price(local):
    local.write(limits={"budget": "99"})
    low, high = (
        local.run(name=f"at-{price}", controller={"name": "bits", "bit_price": price}).status()
        for price in ("0.05", "1.00")
    )
    assert low.responses == 40 < high.responses


def test_ranking_workers_gives_spammers_less_work(local):
    local.items(200)
    market = {"mode": "hosted", "workers": 16, "spammers": 0.25, "page_size": 10, "activity": 1}
    # Screening would drop the same workers, and hide what the ranking does.
    local.write(market=market | {"difficulty": 0}, trust={"screen": False})

    def spam(name, least_share):
        campaign = local.run(name=name, controller={"name": "bits", "least_share": least_share})
        crowd = runtime_of(campaign).market.crowd.workers
        assert campaign.status().state == "done"
        return sum(it.responses for it in campaign.results().workers if crowd[it.worker].habit)

    assert spam("ranked", 0.5) < 0.8 * spam("anyone", None)


def test_workers_cannot_be_ranked_on_a_posted_market(local):
    with pytest.raises(sdk.InputError, match="needs a hosted market"):
        local.load(controller={"name": "bits", "least_share": 0.5})


@pytest.mark.parametrize("controller", ["bits", "crowdsynth"])
@pytest.mark.parametrize(
    "changes",
    [
        {"question": {"options": ["yes", "no", "maybe", "never"]}},
        {"aggregator": "majority"},
        {"aggregator": "shares"},
        {"question": {"kind": "rating", "options": ["1", "2", "3"]}, "aggregator": "mean"},
    ],
)
def test_any_model_of_a_choice_can_be_followed(local, controller, changes):
    campaign = local.run(controller={"name": controller, "max_votes": 4}, **changes)
    assert campaign.status().state == "done"
    assert all(1 <= it.responses <= 4 for it in campaign.results().answers)
