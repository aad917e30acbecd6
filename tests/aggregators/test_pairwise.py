from itertools import combinations

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import crowdpilot
from crowdpilot import sdk
from crowdpilot_plugins.questions.pairwise import Pairwise

KIND = Pairwise(prompt="Which?", show=("left", "right"), left_label="First")


def run(votes, pairs, **more):
    left, right, *rest = zip(*pairs, strict=True)
    items = {"item": range(len(pairs)), "left": left, "right": right, "query": (*rest, left)[0]}
    columns = tuple(zip(*votes, strict=True))
    return crowdpilot.aggregate(columns, kind="pairwise", items=items, **more)


def test_a_response_is_an_outcome_however_it_was_named():
    cells = {"left": "tea", "right": "left"}
    said = ["first", "Tea", "About the same", "left", "RIGHT"]
    assert [KIND.parse(it, cells) for it in said] == ["left", "left", "tie", "left", "right"]
    with pytest.raises(sdk.InvalidResponseError):
        KIND.parse("tea", {"left": "tea", "right": "tea"})
    with pytest.raises(sdk.InvalidResponseError):
        KIND.model_copy(update={"ties": False}).parse("tie", cells)


@pytest.mark.parametrize("options", [{"sides": ("left", "b")}, {"left_label": "Right"}])
def test_unshown_sides_and_misleading_labels_are_refused(options):
    with pytest.raises(ValidationError):
        Pairwise(prompt="Which?", show=("left", "right"), **options)


def test_strengths_from_gold_match_a_generic_solver():
    rng, planted = np.random.default_rng(0), np.linspace(-2, 2, 5)
    left, right = np.array(list(combinations(range(5), 2)) * 60).T
    signs = np.where(rng.random(600) < expit(planted[left] - planted[right]), 1, -1)
    gold = {at: "left" if sign > 0 else "right" for at, sign in enumerate(signs)}
    votes = [(at, 0, it) for at, it in gold.items()]
    results = run(votes, np.c_[left, right].tolist(), gold=gold, options={"ties": False})
    best = minimize(lambda x: x @ x / 4 - log_expit(signs * (x[left] - x[right])).sum(), planted).x
    for row in results.findings["answer"].tables["ranking"]:
        assert row["strength"] == pytest.approx(best[int(row["thing"])], abs=0.01)


def test_it_answers_unasked_pairs_and_sees_through_a_bias_to_one_side():
    rng = np.random.default_rng(0)
    pairs = [rng.permutation(15)[:2].tolist() for _ in range(300)] + [[2, 12], [2, 99]]
    truth = ["tie" if abs(a - b) < 2 else "left" if a > b else "right" for a, b in pairs]
    votes = [
        (item, worker, truth[item] if worker > 2 and rng.random() < 0.9 else "left")
        for item in range(300)
        for worker in rng.permutation(8)[:3].tolist()
    ]
    results = run(votes, pairs)
    assert np.mean([it.answer == truth[it.item] for it in results.answers[:300]]) > 0.92
    assert [it.answer for it in results.answers[300:]] == ["right", None]
    assert results.findings["answer"].model.confusion(0)[1, 0] > 0.8


def test_a_pairs_own_votes_can_overturn_the_ranking():
    pairs = [*combinations(range(6), 2), (5, 0)]
    results = run([(item, who, "left") for item in range(16) for who in range(9)], pairs)
    assert {it.answer for it in results.answers} == {"left"}


def test_things_are_ranked_within_their_group():
    votes = [(item, who, side) for item, side in enumerate(["left", "right"]) for who in range(3)]
    results = run(votes, [("a", "b", "x"), ("a", "b", "y")], options={"group": "query"})
    rows = results.findings["answer"].tables["ranking"]
    assert [f"{it['group']}{it['rank']}{it['thing']}" for it in rows] == [
        "x1a",
        "x2b",
        "y1b",
        "y2a",
    ]
