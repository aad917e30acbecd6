"""The routers beside their papers' baselines, on simulated crowds.

A crowd is a recording in which every worker has answered every item, so that any worker can be
given any question. Each router meets the same crowds, whose visits come in the same order.
"""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.catalogue.running import finished
from benchmarks.report import Figure
from crowdpilot import sdk
from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.routers.dual import Dual

_OPTIONS = ("no", "yes")
_ANYONE = {"name": "most-valuable"}


class Greedy(Dual):
    """Ho and Vaughan's baseline: each worker's best type, whatever others need."""

    def prices(self, skill: FloatArray, arrivals: IntArray, tasks: FloatArray) -> FloatArray:
        return np.zeros(len(tasks))


class Baselines:
    @sdk.hookimpl
    def register_routers(self) -> list[sdk.Entry]:
        return [sdk.Entry("greedy", "", Greedy)]


@dataclass(frozen=True)
class Outcome:
    #: The share of answers that are wrong.
    error: float
    #: Of each response, oldest first.
    workers: IntArray
    items: IntArray
    is_right: sdk.BoolArray


@dataclass(frozen=True)
class Crowd:
    seed: int
    #: By worker and item, the chance of a right response.
    accuracy: FloatArray
    columns: Mapping[str, Sequence[object]] = field(default_factory=dict)

    def run(self, router: Mapping[str, Any], votes: int, **tables: Any) -> Outcome:
        rng = np.random.default_rng([self.seed, 1])
        truth = rng.integers(2, size=(len(self.accuracy.T),))
        is_right = rng.random(self.accuracy.shape) < self.accuracy
        items = [
            {name: str(cells[item]) for name, cells in self.columns.items()}
            for item in range(len(truth))
        ]
        with TemporaryDirectory() as name:
            folder = Path(name)
            _record(folder / "crowd.csv", np.where(is_right, truth, 1 - truth))
            document = {
                "seed": self.seed,
                "question": {"prompt": "Is it so?", "show": [], "options": list(_OPTIONS)},
                "market": {
                    "adapter": "replay",
                    "mode": "hosted",
                    "responses": str(folder / "crowd.csv"),
                },
                "controller": {"name": "fixed", "votes": votes},
                "aggregator": {"name": "weighted-vote"},
                "router": router,
                # Screening would do some of a router's work for it, and for its baseline.
                "trust": {"screen": False},
                **tables,
            }
            with finished(document, items, [Baselines()]) as campaign:
                campaign.export(folder / "out")
            answers = _read(folder / "out" / "answers.csv", "item", "answer")
            bought = np.array(_read(folder / "out" / "responses.csv", "worker", "item"), np.int64)
        error = np.mean([answer != _OPTIONS[truth[int(item)]] for item, answer in answers])
        return Outcome(float(error), bought[:, 0], bought[:, 1], is_right[tuple(bought.T)])

    def quality(self, outcome: Outcome) -> float:
        """The expected share of right responses."""
        return float(self.accuracy[outcome.workers, outcome.items].mean())


def _record(path: Path, labels: IntArray) -> None:
    rows = (f"{item},{worker},{_OPTIONS[it]}\n" for (worker, item), it in np.ndenumerate(labels))
    path.write_text("item,worker,label\n" + "".join(rows))


def _read(path: Path, *columns: str) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [[row[column] for column in columns] for row in csv.DictReader(file)]


def _alike_on_all(accuracy: FloatArray, items: int) -> FloatArray:
    return np.repeat(accuracy[:, None], items, axis=1)


def _compare(name: str, ours: float, baseline: str, theirs: float, *, lower: bool) -> Figure:
    target = f"{'under' if lower else 'over'} {baseline}, {theirs:.3f}"
    return f"{name} (simulated crowd)", ours, target, ours < theirs if lower else ours > theirs


def _regular() -> list[Figure]:
    """Three workers in ten are always right, and the rest guess. L = R = 10."""
    errors = []
    for seed in range(2):
        knows = np.random.default_rng(seed).permutation(260) < 78
        crowd = Crowd(seed, _alike_on_all(np.where(knows, 1, 0.5), 200))
        tables: dict[str, Any] = {"aggregator": {"name": "kos"}}
        tables["limits"] = {"responses_per_worker": 10}
        ours = crowd.run({"name": "regular", "votes": 10}, 10, **tables)
        right = np.bincount(ours.items, ours.is_right) / np.bincount(ours.items)
        majority = np.mean((right < 0.5) + (right == 0.5) / 2)
        errors.append([ours.error, majority, crowd.run(_ANYONE, 10, **tables).error])
    error, majority, in_blocks = np.mean(errors, axis=0).tolist()
    return [
        _compare("regular: error with kos", error, "a majority's", majority, lower=True),
        _compare("regular: error with kos", error, "most-valuable's", in_blocks, lower=True),
    ]


def _iethresh() -> list[Figure]:
    """Twenty workers from 50% to 100% right, and three votes an item under a majority."""
    errors = []
    for seed in range(3):
        crowd = Crowd(seed, _alike_on_all(np.random.default_rng(seed).uniform(0.5, 1, 20), 600))
        errors.append(
            [
                crowd.run(router, 3, aggregator={"name": "majority"}).error
                for router in ({"name": "iethresh"}, _ANYONE)
            ]
        )
    ours, anyone = np.mean(errors, axis=0).tolist()
    return [_compare("iethresh: error", ours, "random workers'", anyone, lower=True)]


def _dual() -> list[Figure]:
    """Twenty workers. All do one type well; on each of two more, skill runs from 50% to 95%."""
    shares = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        skill = rng.uniform([0.9, 0.5, 0.5], [1, 0.95, 0.95], (20, 3))
        types = rng.permutation(600) % 3
        crowd = Crowd(seed, skill[:, types], {"type": types.tolist()})
        routers = {"name": "dual"}, {"name": "greedy"}, _ANYONE
        shares.append([crowd.quality(crowd.run(router, 3)) for router in routers])
    ours, greedy, anyone = np.mean(shares, axis=0).tolist()
    return [
        _compare("dual: right responses", ours, "random's", anyone, lower=False),
        _compare("dual: right responses", ours, "greedy's", greedy, lower=False),
    ]


def _epsilon_first() -> list[Figure]:
    """Twenty workers from 50% to 100% right. The budget fills the caps of six."""
    shares = []
    for seed in range(3):
        accuracy = np.random.default_rng(seed).uniform(0.5, 1, 20)
        crowd = Crowd(seed, _alike_on_all(accuracy, 600))
        limits = {"responses": 1800, "responses_per_worker": 300}
        routers = {"name": "epsilon-first", "cap": 300}, _ANYONE
        informed = np.sort(accuracy)[-6:].mean()
        shares.append([crowd.quality(crowd.run(it, 3, limits=limits)) / informed for it in routers])
    ours, uniform = np.mean(shares, axis=0).tolist()
    name = "epsilon-first: share of the informed optimum"
    return [_compare(name, ours, "uniform's", uniform, lower=False)]


def _parallel() -> list[Figure]:
    """Bragg's simulated skills, for 12 workers and 198 questions of known difficulty."""
    labour = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        skill = rng.normal(0.7936, 0.2861, 100)
        difficulty = rng.random(198)
        accuracy = (1 + (1 - difficulty) ** (1 / skill[skill > 0][:12, None])) / 2
        crowd = Crowd(seed, accuracy, {"difficulty": difficulty.tolist()})
        routers = {"name": "parallel", "difficulty": "difficulty"}, _ANYONE
        labour.append([_labour(crowd, crowd.run(router, 12)) for router in routers])
    ours, in_turn = np.mean(labour, axis=0).tolist()
    name = "parallel: votes an item for 95% of full accuracy"
    return [_compare(name, ours, "round robin's", in_turn, lower=True)]


def _labour(crowd: Crowd, outcome: Outcome) -> float:
    """Accuracy is that expected under the true skills, which is less noisy than a count."""
    chances = crowd.accuracy[outcome.workers, outcome.items].clip(max=1 - 1e-9)
    steps = np.zeros((len(chances), crowd.accuracy.shape[1]))
    weights = np.log(chances / (1 - chances))
    steps[np.arange(len(chances)), outcome.items] = np.where(outcome.is_right, weights, -weights)
    accuracy = (1 / (1 + np.exp(-np.abs(steps.cumsum(axis=0))))).mean(axis=1)
    return float(np.argmax(accuracy >= 0.95 * accuracy[-1]) + 1) / steps.shape[1]


def figures() -> list[Figure]:
    return [*_regular(), *_iethresh(), *_dual(), *_epsilon_first(), *_parallel()]
