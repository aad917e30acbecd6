"""One replay, scored from its exported files."""

import csv
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import crowdpilot


@dataclass(frozen=True)
class Setup:
    votes: float
    market: str = "posted"
    tables: Mapping[str, Any] = field(default_factory=dict)
    #: How often a simulated machine's prediction is the truth. With 0 it is a random label.
    machine: float | None = None


@dataclass(frozen=True)
class Outcome:
    #: An item with no answer counts as wrong.
    accuracy: float
    expected: float
    #: Over a majority of the same votes, whose ties share the credit.
    lead: float
    votes: float
    reached_target: bool
    facts: Mapping[str, int]


def run(folder: Path, setup: Setup, seed: int) -> Outcome:
    truth = {row["item"]: row["label"] for row in _rows(folder / "truth.csv")}
    with TemporaryDirectory() as scratch:
        out, tables, items = Path(scratch, "out"), dict(setup.tables), None
        if setup.machine is not None:
            items = _predict(truth, setup.machine, Random(seed), Path(scratch, "items.csv"))
            tables["aggregator"] = {"predictions": "machine"}
        summary = crowdpilot.replay(
            folder / "responses.csv",
            votes_per_item=setup.votes,
            market=setup.market,
            seed=seed,
            items=items,
            tables=tables,
            out=out,
        )
        answers = {row["item"]: row["answer"] for row in _rows(out / "answers.csv")}
        votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row in _rows(out / "responses.csv"):
            votes[row["item"]][row["label"]] += 1
    accuracy = mean(answers[item] == label for item, label in truth.items())
    return Outcome(
        accuracy=accuracy,
        expected=summary.expected_accuracy or 0,
        lead=accuracy - mean(_credit(votes[item], label) for item, label in truth.items()),
        votes=summary.status.responses / len(answers),
        reached_target="reached the target" in summary.status.reason,
        facts=summary.crowd_facts,
    )


def _credit(votes: Counter[str], truth: str) -> float:
    leaders = [label for label, count in votes.items() if count == max(votes.values())]
    return 1 / len(leaders) if truth in leaders else 0.0


def _predict(truth: Mapping[str, str], right: float, rng: Random, path: Path) -> Path:
    labels = sorted(set(truth.values()))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["item", "machine"])
        for item, label in truth.items():
            others = [it for it in labels if it != label or not right]
            writer.writerow([item, label if rng.random() < right else rng.choice(others)])
    return path


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
