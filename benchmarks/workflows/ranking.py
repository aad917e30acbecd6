"""Sorting, finding the best item and choosing among free answers, on the simulated crowd."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import kendalltau

from benchmarks.catalogue.running import finished
from benchmarks.report import Figure, report
from crowdpilot import Campaign
from crowdpilot.loop.results import read_bench

#: No default was chosen on these seeds.
FIRST_SEED = 1000
ITEMS = 40
TARGET_TAU = 0.95
#: Five things cannot be sorted in fewer comparisons.
WINDOW_EFFORT = 7
#: Marcus's own baseline covered all pairs with windows of five, each of which holds ten.
PAIRS_IN_WINDOW = 10

RATING = {"kind": "rating", "prompt": "How big?", "show": ["text"], "options": list("1234567")}
BALLOT = {"kind": "ballot", "prompt": "Which is bigger?", "compare": ["text"]}
TEXT = {"kind": "text", "prompt": "What does it mean?", "show": ["text"]}
#: A whole round goes out at once, which saves ticks.
WHOLE_ROUNDS = {"share": 100}


class Run(NamedTuple):
    tau: float
    #: The true place of the item that came first, or of each that did.
    winners: Sequence[int]
    responses: Counter[str]
    rounds: int


def figures() -> Iterator[Figure]:
    yield from sorting()
    yield from tournaments()
    yield from next_votes()
    yield from selection()


def sorting(seeds: int = 12) -> Iterator[Figure]:
    def hybrid(**options: Any) -> list[Run]:
        return _runs(RATING, {"name": "hybrid-sort", **options}, seeds)

    yield _reported("sort: tau from five ratings alone", _tau(hybrid(passes=0)), "paper: 0.78")
    baselines = {}
    for votes in 1, 2, 5:
        every_pair = {"score": "net-wins", "opening": 1, "votes_per_item": votes * (ITEMS - 1) / 2}
        baselines[votes] = runs = _runs(BALLOT, {"name": "next-vote", **every_pair}, seeds // 2)
        yield _reported(f"sort: tau of all pairs, {votes} vote(s) each", _tau(runs))

    runs = hybrid(passes=6)
    yield "sort: tau after six passes", _tau(runs), f"{TARGET_TAU}", _tau(runs) >= TARGET_TAU
    ratings, orders = (fmean(it.responses[name] for it in runs) for name in ("answer", "window"))
    for votes, baseline in baselines.items():
        ballots = fmean(it.responses.total() for it in baseline)
        for pricing, price in ("one question", 1), (f"{WINDOW_EFFORT} questions", WINDOW_EFFORT):
            name = f"sort: cost over all pairs at {votes} vote(s), a window as {pricing}"
            share = (ratings + price * orders) / ballots
            yield (name, share, "under 0.5", share < 0.5) if votes == 5 else _reported(name, share)
    covering = 5 * ITEMS * (ITEMS - 1) / 2 / PAIRS_IN_WINDOW
    yield _reported(
        "sort: cost over all pairs in windows at 5 votes, a window as five ratings",
        (ratings / 5 + orders) / covering,
        "paper: under 0.5",
    )
    variants: dict[str, dict[str, Any]] = {
        "by default": {},
        "after six passes, by overlap": {"passes": 6, "choose": "overlap"},
        "after six passes, at random": {"passes": 6, "choose": "random"},
        "after six passes, in place": {"passes": 6, "merge": "in-place"},
        "after ten passes, in place with five votes": {"merge": "in-place", "votes": 5},
    }
    for name, options in variants.items():
        yield _reported(f"sort: tau {name}", _tau(hybrid(**options)))


def tournaments() -> Iterator[Figure]:
    """A page holds one question, so that a bubble's lone heats cost no more than others."""
    for method in "tournament", "bubble":
        yield from _best(method, {"name": "tournament", "method": method}, page_size=1)


def next_votes() -> Iterator[Figure]:
    for score in "net-wins", "pagerank", "halving", "exact":
        controller = {"name": "next-vote", "score": score, "rule": "round-robin"}
        yield from _best(f"{score} and round robins", controller)
    yield from _best("halving and greedy pairs", {"name": "next-vote"})


def _best(name: str, controller: Mapping[str, Any], **market: Any) -> Iterator[Figure]:
    controller = {**controller, "votes_per_item": 5}
    runs = _runs(BALLOT, controller, seeds=40, policy=WHOLE_ROUNDS, **market)
    found = fmean(it.winners.count(1) / len(it.winners) for it in runs)
    yield _reported(f"best: {name}, share of runs that find it", found)
    yield _reported(
        f"best: {name}, true place of its pick", fmean(fmean(it.winners) for it in runs)
    )
    yield _reported(f"best: {name}, votes", fmean(it.responses.total() for it in runs))
    yield _reported(f"best: {name}, rounds", fmean(it.rounds for it in runs))


def selection(seeds: int = 3, idioms: int = 100) -> Iterator[Figure]:
    """Hard questions, on which most answers are wrong and many are wrong alike."""
    items = [{"text": f"Idiom {n}", "truth": f"meaning {n}"} for n in range(idioms)]
    market = {"truth": "truth", "skill": 0.6, "difficulty": 0.4}

    def measure(name: str, controller: Mapping[str, Any]) -> Iterator[Figure]:
        right, responses = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            with finished(_document(TEXT, controller, seed, market), items) as campaign:
                answers = campaign.results().answers
            right += [it.answer == item["truth"] for it, item in zip(answers, items, strict=True)]
            responses += [it.responses for it in answers]
        yield _reported(f"idioms: {name}, share right", fmean(right))
        yield _reported(f"idioms: {name}, responses each", fmean(responses))

    for method in "tournament", "elimination":
        yield from measure(method, {"name": "selection", "method": method})
    for answers in 8, 24:
        yield from measure(
            f"majority of {answers}", {"name": "selection", "answers": answers, "rounds": 0}
        )


def _runs(
    question: Mapping[str, Any],
    controller: Mapping[str, Any],
    seeds: int,
    policy: Mapping[str, Any] | None = None,
    **market: Any,
) -> list[Run]:
    """Merits are evenly spaced, as the sizes of Marcus's squares were."""
    runs = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        places = np.random.default_rng(seed).permutation(ITEMS) + 1
        items = [{"text": f"#{it}", "merit": str((ITEMS - it) / (ITEMS - 1))} for it in places]
        document = _document(
            question, controller, seed, {"comparing": {"merit": "merit"}, **market}
        )
        with finished({**document, "policy": policy or {}}, items) as campaign:
            found = np.array([it.answer for it in campaign.results().answers])
            winners = places[found == 1].tolist()
            runs.append(Run(kendalltau(found, places).statistic, winners, *_work_of(campaign)))
    return runs


def _work_of(campaign: Campaign) -> tuple[Counter[str], int]:
    with campaign.reading() as (view, runtime):
        tasks = read_bench(view, runtime).tasks()
    rounds = {it.key.partition("x")[0] for it in tasks if it.key}
    return Counter(it.template for it in tasks for _ in it.votes), len(rounds)


def _document(
    question: Mapping[str, Any], controller: Mapping[str, Any], seed: int, market: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "seed": seed,
        "question": dict(question),
        "market": {"adapter": "mock", "reward": "0.10", "page_size": 10, **market},
        "limits": {"budget": "1000.00"},
        "controller": dict(controller),
    }


def _tau(runs: Sequence[Run]) -> float:
    return fmean(it.tau for it in runs)


def _reported(name: str, figure: float, target: str = "none") -> Figure:
    return name, figure, target, True


if __name__ == "__main__":
    report(list(figures()))
