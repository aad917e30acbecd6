"""When to stop asking: each controller beside its paper's baseline, on a simulated crowd."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.catalogue.running import finished
from benchmarks.report import Figure

ITEMS = 1500
#: A vote costs 2.4 cents with fees, so a wrong answer costs 100 votes, as in Dai's example.
ERROR_COST, VOTES_PER_ERROR = {"error_cost": "2.40"}, 100
#: The ballot model itself: difficulty is uniform, and g = 1.
BALLOT_CROWD = {"skill": 1, "difficulty": 0.5, "spammers": 0}
#: CrowdScreen's: every question is as hard as the next, and the mean worker errs on a quarter.
SCREENING_CROWD = {"skill": 0.75, "difficulty": 0, "spammers": 0, "workers": 1000}
MACHINE_ACCURACY = 0.85
#: One run is too noisy to show that an error target holds. Nothing was tuned on these.
FRESH_SEEDS = range(101, 111)


@dataclass(frozen=True)
class Outcome:
    accuracy: float
    votes: float

    @property
    def loss(self) -> float:
        """For one item, in votes."""
        return self.votes + VOTES_PER_ERROR * (1 - self.accuracy)


def _items() -> list[dict[str, str]]:
    """With a calibrated machine's chance of yes, from a noisy sight of the truth."""
    rng, gap = np.random.default_rng(0), ndtri(MACHINE_ACCURACY)
    truths = rng.random(ITEMS) < 0.5
    chances = expit(2 * gap * rng.normal(np.where(truths, gap, -gap)))
    return [
        {"text": str(number), "truth": "yes" if truth else "no", "machine": f"{chance:.4f}"}
        for number, (truth, chance) in enumerate(zip(truths, chances, strict=True))
    ]


def _run(name: str, options: Mapping[str, Any], crowd: Mapping[str, Any], **tables: Any) -> Outcome:
    market = {"adapter": "mock", "reward": "0.20", "page_size": 10, "workers": 80}
    document = {
        "question": {"prompt": "Is it so?", "show": ["text"], "options": ["yes", "no"]},
        "market": {**market, "truth": "truth", **crowd},
        "limits": {"budget": "1000.00"},
        "controller": {"name": name, **options},
        **tables,
    }
    with finished(document, _items()) as campaign:
        summary = campaign.summary()
    if summary.answered < ITEMS or summary.true_accuracy is None:
        raise RuntimeError(f"{name} left items unanswered: {summary.status.reason}")
    outcome = Outcome(summary.true_accuracy, summary.status.responses / ITEMS)
    print(f"{name} {dict(options)}: {outcome.accuracy:.1%} right at {outcome.votes:.2f} votes")
    return outcome


def _loses_less(name: str, ours: Outcome, baselines: Mapping[str, Outcome]) -> Figure:
    target = " and ".join(f"{it.loss:.2f} of {label}" for label, it in baselines.items())
    met = all(ours.loss < it.loss for it in baselines.values())
    return f"{name}: loss an item, in votes", ours.loss, f"under {target}", met


def _ballot() -> list[Figure]:
    def run(name: str, **options: Any) -> Outcome:
        return _run(name, options, BALLOT_CROWD, aggregator="majority", goal=ERROR_COST)

    baselines = {"five votes": run("fixed", votes=5), "2 of 3": run("j-of-k")}
    return [
        _loses_less(f"ballot-pomdp, {solver}", run("ballot-pomdp", solver=solver), baselines)
        for solver in ("exact", "lookahead", "uct")
    ]


def _crowdscreen() -> list[Figure]:
    target, rates = 0.05, {"prior": 0.5, "false_yes": 0.25, "false_no": 0.25}
    ours = _run("crowdscreen", {"error": target, **rates}, SCREENING_CROWD, aggregator="majority")
    # Nine is the smallest majority that meets the target, and this is its cheapest form.
    majority = _run("j-of-k", {"j": 5, "k": 9}, SCREENING_CROWD, aggregator="majority")
    uneven = _run("crowdscreen", {"error": target}, {})
    fresh = [_run("crowdscreen", {"error": target}, {}, seed=seed) for seed in FRESH_SEEDS]
    mean_error = 1 - float(np.mean([it.accuracy for it in fresh]))
    most = target + 2 * float(np.sqrt(target * (1 - target) / ITEMS))
    allowed = f"{target}, or {most:.3f} with two standard errors"
    return [
        (
            "crowdscreen: votes an item",
            ours.votes,
            f"under {majority.votes:.2f} of 5 of 9",
            ours.votes < majority.votes,
        ),
        *(
            (f"crowdscreen: error, {label}", 1 - it.accuracy, allowed, 1 - it.accuracy <= most)
            for label, it in [("known rates", ours), ("estimated, with hard items", uneven)]
        ),
        (
            f"crowdscreen: the same, mean of {len(fresh)} more crowds",
            mean_error,
            f"at most {target}",
            mean_error <= target,
        ),
    ]


def _bits() -> list[Figure]:
    def run(name: str, **options: Any) -> Outcome:
        limits = {"budget": "1000.00", "responses": 3 * ITEMS}
        return _run(name, options, {"mode": "hosted", "spammers": 0.3}, limits=limits)

    fixed = run("fixed", votes=3).accuracy
    ours = {"bits": run("bits"), "bits, ranking workers": run("bits", least_share=0.5)}
    target = f"over {fixed:.3f} of three votes each"
    return [
        (f"{label}: accuracy at 3 votes", it.accuracy, target, it.accuracy > fixed)
        for label, it in ours.items()
    ]


def _kamar() -> list[Figure]:
    def run(name: str, **options: Any) -> Outcome:
        aggregator = {"predictions": {"yes": "machine"}}
        return _run(name, options, {}, aggregator=aggregator, goal=ERROR_COST)

    everyone, ours = run("fixed", votes=9), run("crowdsynth", max_votes=9)
    one_step = run("crowdsynth", max_votes=9, depth=1)
    learning = run("lifelong", max_votes=9)
    frozen = run("lifelong", max_votes=9, spread=0.001)
    share, least = ours.votes / everyone.votes, everyone.accuracy - 0.01
    return [
        ("crowdsynth: share of the full crowd's votes", share, "at most 0.47", share <= 0.47),
        (
            "crowdsynth: accuracy",
            ours.accuracy,
            f"within a point of the full crowd's {everyone.accuracy:.3f}",
            ours.accuracy >= least,
        ),
        _loses_less("crowdsynth", ours, {"one-step plans": one_step}),
        _loses_less("lifelong", learning, {"the full crowd": everyone, "not learning": frozen}),
    ]


def figures() -> list[Figure]:
    print(f"Stopping rules, on {ITEMS:,} items. The crowd and the machine are simulated.")
    return [*_ballot(), *_crowdscreen(), *_bits(), *_kamar()]
