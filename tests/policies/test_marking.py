"""A batch's accuracy, as estimated without the truth."""

import numpy as np
import pytest

from crowdpilot import sdk
from crowdpilot_plugins.aggregators.majority import Majority
from tests.support import item_rows


class Calibrated(sdk.Model):
    """Goes by the first vote, which it knows to be right four times in five."""

    def infer(self, evidence):
        chances = np.full((len(evidence.questions), 2), 0.5)
        rows, first = np.unique(evidence.rows, return_index=True)
        chances[rows] = np.where(evidence.labels[first, None] == np.arange(2), 0.8, 0.2)
        return sdk.Beliefs.from_probabilities(chances, evidence)

    def skill(self, workers):
        return np.full(len(workers), 0.8)


class FirstVote(Majority):
    def model(self, parameters):
        return Calibrated()


def test_agreement_with_a_doubtful_answer_is_scaled_up_and_gold_counts_in_full(local):
    header, *rows = item_rows(100)
    local.items([[*header, "known"], *([*row, row[2] * (n < 10)] for n, row in enumerate(rows))])
    local.install(first=FirstVote)
    campaign = local.run(
        market={"truth": "truth", "drop_outs": 0, "stragglers": 0},
        aggregator="first",
        controller={"name": "fixed", "votes": 2},
        trust={"gold": "known", "screen": False},
        policy="thompson",
    )
    out, first, gold, agreed = local.export(campaign), {}, [], []
    for each in out.responses:
        if (number := int(each["item"][1:])) < 10:
            gold.append(each["label"] == rows[number][2])
        elif number in first:
            agreed.append(each["label"] == first[number])
        first[number] = each["label"]
    # One who is right with chance a agrees with chance 0.2 + 0.6 a, which tells 0.6 ** 2 as much.
    # Each of a pair is set against the other.
    weights = [len(gold), 2 * 0.36 * len(agreed)]
    expected = np.average([np.mean(gold), (np.mean(agreed) - 0.2) / 0.6], weights=weights)
    (row,) = out.policy
    assert min(weights) > 0
    assert float(row["accuracy"]) == pytest.approx(expected, abs=0.001)
    assert int(row["checked"]) == round(sum(weights))
