"""Deluge beside five votes on every item and label, and Cascade on a planted tree."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.catalogue.running import finished
from benchmarks.report import Figure
from benchmarks.workflows.taxonomy_ticks import Plugin
from crowdpilot import sdk

#: The model was tuned on none of these.
SEEDS = (101, 102, 103)
VOTES, ITEMS, SHARE = 5, 1000, 0.099
MODELS = ("co-occurrence", "independent")
MOCK = {"adapter": "mock", "truth": "truth"}
MOST_RECORDED_ITEMS = 300
CASCADE_ITEMS = 200

#: By item number and label, whether it applies.
Truth = Mapping[tuple[int, str], bool]


def planted(*branching: int) -> list[tuple[str, ...]]:
    """The path to each leaf."""
    return [
        tuple("kind " + "".join(steps[: depth + 1]) for depth in range(len(steps)))
        for steps in product(*("123456789"[:count] for count in branching))
    ]


def items_in(
    leaves: Sequence[tuple[str, ...]], count: int, seed: int, twice: float = 0.0
) -> list[dict[str, str]]:
    """Each has the labels on the way to a random leaf, and a share `twice`, to another as well."""
    rng = Random(seed)
    paths = (rng.sample(leaves, 1 + (rng.random() < twice)) for _ in range(count))
    names = (sorted({name for path in each for name in path}) for each in paths)
    return [{"text": f"Item {n}", "truth": sdk.SEPARATOR.join(it)} for n, it in enumerate(names)]


@dataclass(frozen=True)
class Outcome:
    votes: int
    #: The rows of labels.csv by item number and label, and the answers in the items' order.
    pairs: Mapping[tuple[int, str], Mapping[str, Any]]
    answers: Sequence[Any]

    def f_score(self, truth: Truth, least_yes: int | None = None) -> float:
        said = {
            pair
            for pair, row in self.pairs.items()
            if pair in truth and (row["yes"] >= least_yes if least_yes else row["applies"])
        }
        return 2 * sum(truth[it] for it in said) / (len(said) + sum(truth.values()))

    def best_f_score(self, truth: Truth) -> float:
        """By the threshold that hindsight would choose."""
        return max(self.f_score(truth, least) for least in range(1, VOTES + 1))

    def overconfidence(self, truth: Truth) -> float:
        """The mean confidence, less the share of sets that are exactly right."""
        wrong = {
            item
            for (item, label), row in self.pairs.items()
            if row["applies"] != truth[item, label]
        }
        return fmean(
            it.confidence - (item not in wrong)
            for item, it in enumerate(self.answers)
            if it.answer is not None
        )


def deluge(
    items: Sequence[Mapping[str, str]],
    labels: Sequence[str],
    market: Mapping[str, Any],
    seed: int,
    share: float = 1.0,
    **options: Any,
) -> Outcome:
    """With a share of the votes that five on every pair would take."""
    document = {
        "seed": seed,
        "question": {
            "kind": "multi-label",
            "prompt": "Which?",
            "show": ["text"],
            "options": labels,
        },
        "controller": {"name": "deluge", **options},
        "market": market,
        "limits": {"responses": int(share * VOTES * len(items) * len(labels)), "budget": "1000.00"},
    }
    with finished(document, items, [Plugin()]) as campaign:
        results = campaign.results()
        (report,) = results.reports.values()
        pairs = {(int(str(it["item"])), str(it["label"])): it for it in report.tables["labels"]}
        return Outcome(campaign.status().responses, pairs, results.answers)


def simulated(seeds: Sequence[int]) -> Iterator[Figure]:
    leaves = planted(3, 3, 3)
    labels = sorted({name for path in leaves for name in path})
    # Paid, so that items are asked about one label at a time, as on a real market.
    market = {**MOCK, "reward": "0.01"}
    scores: dict[str, list[float]] = {}
    for seed in seeds:
        items = items_in(leaves, ITEMS, seed, twice=0.15)
        truth = _truth([it["truth"] for it in items], labels)
        five = deluge(items, labels, market, seed, votes=VOTES)
        found = {"majority": five.f_score(truth), "best": five.best_f_score(truth)}
        for model in MODELS:
            ours = deluge(items, labels, market, seed, SHARE, model=model)
            found |= {
                model: ours.f_score(truth),
                f"{model} share": ours.votes / five.votes,
                f"{model} gap": ours.overconfidence(truth),
            }
        for name, score in found.items():
            scores.setdefault(name, []).append(score)
    mean = {name: fmean(each) for name, each in scores.items()}
    name, ours_f = f"Simulated, {len(labels)} labels", mean["co-occurrence"]
    yield _reported(f"{name}: F, five votes, majority", mean["majority"])
    yield _reported(f"{name}: F, five votes, best threshold", mean["best"])
    yield f"{name}: F, co-occurrence", ours_f, f"{mean['best']:.3f} or more", ours_f >= mean["best"]
    yield _reported(f"{name}: F, independent", mean["independent"])
    share = max(max(scores[f"{model} share"]) for model in MODELS)
    yield f"{name}: Deluge's share of the votes", share, "under 0.1", share < 0.1
    for model in MODELS:
        yield _reported(f"{name}: confidence less accuracy, {model}", mean[f"{model} gap"])


def recorded(folder: Path, seeds: Sequence[int]) -> Iterator[Figure]:
    name = folder.name.removeprefix("multilabel_").capitalize()
    responses, known = _read(folder / "responses.csv"), _read(folder / "truth.csv")
    labels = sorted(
        {label for it in responses for label in it["label"].split(sdk.SEPARATOR)} - {""}
    )
    keys = sorted({it["item"] for it in known})
    keys = Random(0).sample(keys, min(len(keys), MOST_RECORDED_ITEMS))
    numbers = {key: number for number, key in enumerate(keys)}
    if is_whole := "label" in known[0]:
        sets = {it["item"]: it["label"] for it in known}
        truth = _truth([sets[key] for key in keys], labels)
    else:
        truth = {
            (numbers[it["item"]], it["relation"]): it["expert"] == "1"
            for it in known
            if it["item"] in numbers
        }
    with TemporaryDirectory() as scratch:
        ticks = Path(scratch, "ticks.csv")
        rows = (
            (numbers[it["item"]], it["worker"], it["label"] or sdk.NONE_OF_THESE)
            for it in responses
            if it["item"] in numbers
        )
        with ticks.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("item", "worker", "label"), *rows])
        market, items = {"adapter": "ticks", "responses": str(ticks)}, [{"text": it} for it in keys]
        fives = [deluge(items, labels, market, seed, votes=VOTES) for seed in seeds]
        yield _reported(
            f"{name}: F, five votes, majority", fmean(it.f_score(truth) for it in fives)
        )
        best = fmean(it.best_f_score(truth) for it in fives)
        yield _reported(f"{name}: F, five votes, best threshold", best)
        for model, share in product(MODELS, (0.1, 0.4)):
            runs = [
                deluge(items, labels, market, seed, share, model=model, batch=1) for seed in seeds
            ]
            how = f"{model}, {share:.0%} of the votes"
            yield _reported(f"{name}: F, {how}", fmean(it.f_score(truth) for it in runs))
            if is_whole:
                gap = fmean(it.overconfidence(truth) for it in runs)
                yield _reported(f"{name}: confidence less accuracy, {how}", gap)


def cascade(seed: int, **options: Any) -> tuple[float, float, int]:
    """The F-score of the tree's paths, the share of items in just their leaf, and the responses."""
    leaves = planted(4, 3)
    items = items_in(leaves, CASCADE_ITEMS, seed)
    document = {
        "seed": seed,
        "question": {"kind": "text", "prompt": "Name a category.", "show": ["text"]},
        "controller": {"name": "cascade", **options},
        "market": {**MOCK, "reward": "0.01"},
        "limits": {"budget": "1000.00"},
    }
    with finished(document, items) as campaign:
        results, responses = campaign.results(), campaign.status().responses
    (report,) = results.reports.values()
    found = {it["path"] for it in report.tables["categories"] if it["fate"] == "kept"}
    wanted = {" > ".join(path[:depth]) for path in leaves for depth in (1, 2)}
    placed = fmean(
        it.answer == [item["truth"].replace(sdk.SEPARATOR, " > ")]
        for it, item in zip(results.answers, items, strict=True)
    )
    return 2 * len(found & wanted) / (len(found) + len(wanted)), placed, responses


def planted_trees() -> Iterator[Figure]:
    ways: dict[str, dict[str, int]] = {
        "Deluge": {},
        "three of five votes": {"votes": VOTES},
        "four of five votes": {"votes": VOTES, "least_yes": 4},
    }
    for how, options in ways.items():
        paths, placed, responses = map(
            fmean, zip(*(cascade(it, **options) for it in SEEDS), strict=True)
        )
        name = f"Cascade with {how}, simulated"
        figure = f"{name}: F of the tree's paths", paths
        yield _reported(*figure) if options else (*figure, "0.95 or more", paths >= 0.95)
        yield _reported(f"{name}: items in just their leaf", placed)
        yield _reported(f"{name}: responses an item", responses / CASCADE_ITEMS)


def figures(data: Path | None) -> Iterator[Figure]:
    yield from simulated(SEEDS[:2])
    yield from planted_trees()
    if data is None:
        print("Skipped Deluge on the recorded multi-label sets, which need --data.")
        return
    yield from recorded(data / "other/multilabel_emotion", SEEDS)
    yield from recorded(data / "other/multilabel_medical", SEEDS[:1])


def _truth(sets: Sequence[str], labels: Sequence[str]) -> Truth:
    return {
        (item, label): label in text.split(sdk.SEPARATOR)
        for item, text in enumerate(sets)
        for label in labels
    }


def _reported(name: str, figure: float) -> Figure:
    return name, figure, "none, reported", True


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
