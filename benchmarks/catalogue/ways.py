"""AgentHunt, LazySusan and the bandit survey, each beside its paper's baseline.

Every crowd is simulated: by the mock market, or as a generated recording that is replayed.
"""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from benchmarks.catalogue.running import finished
from benchmarks.report import Figure

OPTIONS = ["yes", "no"]
QUESTION = {"prompt": "Is it so?", "show": [], "options": OPTIONS}
OTHER_WAY = {"name": "other", "prompt": "Is it true?", "show": [], "options": OPTIONS}

_SEEDS = range(3)
#: A wrong answer costs as much as this many votes.
_PENALTY = 100
_GAPS = {"knowing": 0.5, "middling": 0.2, "guessing": 0.0}


class Outcome(NamedTuple):
    error: float
    votes: float

    @property
    def loss(self) -> float:
        return _PENALTY * self.error + self.votes


def truth_of(item: int) -> str:
    return OPTIONS[item % 2]


def record(path: Path, crowds: Iterable[tuple[str, str, np.ndarray]]) -> Path:
    """Each crowd is a question, the start of its workers' ids, and who is right on which item."""
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["item", "question", "worker", "label"])
        for question, prefix, right in crowds:
            table.writerows(
                (item, question, f"{prefix}-{worker}", truth_of(item + (not is_right)))
                for (worker, item), is_right in np.ndenumerate(right)
            )
    return path


def ballots(rng: np.random.Generator, workers: int, items: int) -> np.ndarray:
    """The ballot model: difficulties are uniform, and workers' errors are about 1."""
    errors = rng.normal(1, 0.2, (workers, 1)).clip(0.1)
    return np.asarray(rng.random((workers, items)) < (1 + (1 - rng.random(items)) ** errors) / 2)


def _replay(recording: Path, items: int, mode: str, **tables: Any) -> Outcome:
    market = {"adapter": "replay", "responses": str(recording), "mode": mode}
    document = {"question": QUESTION, "market": market, "aggregator": "majority", **tables}
    with finished(document, [{}] * items) as campaign:
        wrong = [it.answer != truth_of(int(it.item)) for it in campaign.results().answers]
        return Outcome(float(np.mean(wrong)), campaign.status().responses / items)


def _means(runs: Sequence[Mapping[str, Outcome]]) -> dict[str, Outcome]:
    means = {
        name: Outcome(*np.mean([it[name] for it in runs], axis=0).tolist()) for name in runs[0]
    }
    for name, outcome in means.items():
        print(f"{name}: {outcome.error:.1%} wrong on {outcome.votes:.2f} votes an item")
    return means


def _hunts(folder: Path, seed: int, items: int = 500) -> dict[str, Outcome]:
    rng = np.random.default_rng(seed)
    crowds = [(way, way, ballots(rng, 20, items)) for way in ("answer", "other")]
    recording = record(folder / "ways.csv", crowds)
    hunt = {"name": "agenthunt", "ways": [OTHER_WAY]}
    controllers = {
        "one way": {"name": "ballot-pomdp"},
        "agenthunt online": hunt,
        "agenthunt offline": {**hunt, "learning": "offline"},
    }
    goal = {"error_cost": f"{_PENALTY}.00"}
    return {
        name: _replay(recording, items, "posted", controller=controller, goal=goal, seed=seed)
        for name, controller in controllers.items()
    }


def _agenthunt(folder: Path) -> list[Figure]:
    one, online, offline = _means([_hunts(folder, seed) for seed in _SEEDS]).values()
    fewer, saved = 1 - online.error / one.error, 1 - online.loss / one.loss
    apart = online.loss / offline.loss
    return [
        ("agenthunt: share of one way's errors avoided", fewer, "above 0", fewer > 0),
        ("agenthunt: share of one way's loss avoided, votes included", saved, "above 0", saved > 0),
        (
            "agenthunt: loss online over loss with the true parameters",
            apart,
            "to 1.05",
            apart <= 1.05,
        ),
    ]


def _free_answers(seed: int, items: int = 500, votes: int = 5) -> dict[str, Outcome]:
    base = {
        "seed": seed,
        "question": {"kind": "text", "prompt": "What is it called?", "show": []},
        "market": {"adapter": "mock", "workers": 50, "skill": 0.75, "difficulty": 0.15},
        "limits": {"responses": votes * items},
        "trust": {"screen": False},
    }
    methods: dict[str, dict[str, Any]] = {
        "plurality": {"controller": {"name": "fixed", "votes": votes}, "aggregator": "commonest"},
        "lazysusan": {"controller": "lazysusan"},
    }
    outcomes = {}
    for name, tables in methods.items():
        with finished(base | tables, [{}] * items) as campaign:
            summary = campaign.summary()
            outcomes[name] = Outcome(
                1 - (summary.true_accuracy or 0), summary.status.responses / items
            )
    return outcomes


def _lazysusan() -> list[Figure]:
    plurality, ours = _means([_free_answers(seed) for seed in _SEEDS]).values()
    fewer = 1 - ours.error / plurality.error
    return [
        ("lazysusan: share of a five-vote plurality's errors avoided", fewer, "above 0", fewer > 0)
    ]


def _surveys(folder: Path, seed: int, items: int = 300) -> dict[str, Outcome]:
    rng = np.random.default_rng(seed)
    crowds = [
        ("answer", name, rng.random((60, items)) < (1 + gap) / 2) for name, gap in _GAPS.items()
    ]
    recording = record(folder / "segments.csv", crowds)
    survey = {
        "name": "bandit-survey",
        "segments": [{"name": name, "workers": f"{name}-*"} for name in _GAPS],
        "threshold": 2,
        "max_votes": 100,
    }
    tables = {"limits": {"responses": 100 * items}, "trust": {"screen": False}, "seed": seed}
    return {
        f"survey by {rule}": _replay(
            recording, items, "hosted", controller={**survey, "rule": rule}, **tables
        )
        for rule in ("round-robin", "ucb")
    }


def _bandit_survey(folder: Path) -> list[Figure]:
    even, ours = _means([_surveys(folder, seed) for seed in _SEEDS]).values()
    cost, added = ours.votes / even.votes, 100 * (ours.error - even.error)
    return [
        ("bandit-survey: cost over round robin's", cost, "under 1", cost < 1),
        ("bandit-survey: points of error added to round robin's", added, "to 1", added <= 1),
    ]


def figures() -> list[Figure]:
    with TemporaryDirectory() as name:
        return [*_agenthunt(Path(name)), *_lazysusan(), *_bandit_survey(Path(name))]
