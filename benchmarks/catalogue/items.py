"""The item selectors, each beside its paper's baseline, on the mock market's simulated crowd."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks.catalogue.running import finished
from benchmarks.catalogue.ways import QUESTION, truth_of
from benchmarks.report import Figure

_SEEDS = range(3)
_NOISY = {"skill": 0.75, "difficulty": 0, "spammers": 0}


def gaussian_items(seed: int, count: int, features: int, distance: float) -> list[dict[str, str]]:
    """Two round clouds, whose centres are `distance` standard deviations apart."""
    rng = np.random.default_rng(seed)
    direction = rng.normal(size=features)
    sides = np.arange(count)[:, None] % 2 - 0.5
    points = rng.normal(size=(count, features))
    points += sides * distance * direction / np.linalg.norm(direction)
    return [
        {"truth": truth_of(item), **{f"x{at}": f"{value:.3f}" for at, value in enumerate(point)}}
        for item, point in enumerate(points)
    ]


def _accuracy(
    controller: Mapping[str, Any],
    crowd: Mapping[str, Any],
    item_sets: Sequence[Sequence[Mapping[str, str]]],
    responses: int,
    *,
    aggregator: str = "majority",
    unasked: bool = False,
) -> float:
    """In points, over a run on each set of items. With `unasked`, of the items with no vote."""
    right, bought = [], []
    for seed, items in enumerate(item_sets):
        document = {
            "seed": seed,
            "question": QUESTION,
            "market": {"adapter": "mock", "truth": "truth", "workers": 50, **crowd},
            "limits": {"responses": responses},
            "trust": {"screen": False},
            "aggregator": aggregator,
            "controller": controller,
        }
        with finished(document, items) as campaign:
            answers = [it for it in campaign.results().answers if not (unasked and it.responses)]
            right += [it.answer == truth_of(int(it.item)) for it in answers]
            bought.append(campaign.status().responses)
    shown = " ".join(str(value) for key, value in controller.items() if key != "features")
    print(f"{shown}: {np.mean(right):.1%} right on {np.mean(bought):.0f} of {responses} votes")
    return 100 * float(np.mean(right))


def _gain(name: str, points: float) -> Figure:
    return name, points, "above 0", points > 0


def _sheng(count: int = 500, features: int = 8) -> list[Figure]:
    setting = _NOISY, [gaussian_items(seed, count, features, 3) for seed in _SEEDS], 5 * count
    even = _accuracy({"name": "round-robin"}, *setting)
    columns = [f"x{at}" for at in range(features)]
    by_rule = {
        rule: _accuracy({"name": "sheng", "rule": rule, "features": columns}, *setting)
        for rule in ("LU", "MU", "LMU")
    }
    return [
        *(
            _gain(f"sheng {rule}: points over round robin", it - even)
            for rule, it in by_rule.items()
        ),
        _gain("sheng LMU: points over LU", by_rule["LMU"] - by_rule["LU"]),
    ]


def _opt_kg(count: int = 800) -> list[Figure]:
    crowd = {"mode": "hosted", "skill": 0.85, "difficulty": 0.1, "spammers": 0.2}
    setting = crowd, [gaussian_items(seed, count, 1, 0) for seed in _SEEDS], 4 * count
    baseline = {"name": "round-robin"}
    even, plain = (_accuracy(each, *setting) for each in (baseline, {"name": "opt-kg"}))
    even_weighed, paired = (
        _accuracy(each, *setting, aggregator="auto")
        for each in (baseline, {"name": "opt-kg", "reliability": True})
    )
    return [
        _gain("opt-kg: points over round robin, both by majority", plain - even),
        _gain("opt-kg with reliabilities: the same, both by auto", paired - even_weighed),
    ]


def _relabel(count: int = 1500, features: int = 50) -> list[Figure]:
    item_sets = [gaussian_items(seed, count, features, 5) for seed in _SEEDS]
    base = {"name": "relabel", "features": [f"x{at}" for at in range(features)]}

    def gain(classifier: str, skill: float) -> float:
        anew, again = (
            _accuracy(
                {**base, "classifier": classifier, "j": j, "k": k},
                {**_NOISY, "skill": skill},
                item_sets,
                500,
                unasked=True,
            )
            for j, k in ((1, 1), (2, 3))
        )
        return again - anew

    tree, linear, perfect = gain("tree", 0.75), gain("logistic", 0.75), gain("tree", 1)
    return [
        _gain("relabel: a tree's points from 2/3 over single labels", tree),
        _gain("relabel: that gain less a linear classifier's", tree - linear),
        ("relabel: a tree's points from 2/3, perfect workers", perfect, "to 0", perfect <= 0),
    ]


def figures() -> list[Figure]:
    return [*_sheng(), *_opt_kg(), *_relabel()]
