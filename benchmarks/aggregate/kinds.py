"""Each kind's default aggregator against its plain baseline, on recorded crowds."""

import csv
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from statistics import fmean
from typing import cast

import numpy as np

import crowdpilot
from crowdpilot.offline.compare import calibration_error

Figure = tuple[str, float, str, bool]

#: The set, its kind, the kind's default and the baseline.
WITH_TRUTH = (
    ("multilabel_emotion", "multi-label", "label-auto", "label-majority"),
    ("numeric_emotion", "number", "weighted-mean", "mean"),
    ("politifact", "rating", "ordinal", "mean"),
    ("text_crowdspeech", "transcript", "consensus", "commonest"),
    ("text_wsa_t1", "transcript", "consensus", "commonest"),
)
PAIRWISE = ("pairwise_llmfao", "pairwise_melody")
FOLDS = 5


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def lower(name: str, ours: float, baseline: str, theirs: float) -> Figure:
    return name, ours, f"under {theirs:.4f} ({baseline})", ours < theirs


def against_truth(folder: Path, kind: str, default: str, baseline: str) -> Figure:
    scores = crowdpilot.compare(
        folder / "responses.csv", folder / "truth.csv", kind=kind, methods=[default, baseline]
    )
    for it in scores:
        print(
            f"{folder.name:<20}{it.method:<16}{it.error_name} {it.error:.4f}, "
            f"right {it.accuracy:.3f}, expected {it.expected_accuracy:.3f}, "
            f"calibration error {it.calibration_error:.3f}, {it.seconds:.1f} s"
        )
    errors = {it.method: cast(float, it.error) for it in scores}
    name = f"{folder.name}: {scores[0].error_name}"
    return lower(name, errors[default], baseline, errors[baseline])


def medical(folder: Path) -> Figure:
    """Its truth says only whether one or two of the options apply, so sets cannot be scored."""
    truth, errors = read(folder / "truth.csv"), {}
    for method in ("label-auto", "label-majority"):
        results = crowdpilot.aggregate(folder / "responses.csv", method=method)
        answers = {it.item: cast(list[str], it.answer) for it in results.answers}
        wrong = {
            column: fmean(
                (row["relation"] in answers[row["item"]]) != (row[column] == "1")
                for row in truth
                if row[column] and row["item"] in answers
            )
            for column in ("expert", "adjudicated")
        }
        errors[method] = wrong["expert"]
        print(
            f"{folder.name:<20}{method:<16}wrong by the expert {wrong['expert']:.4f}, "
            f"after adjudication {wrong['adjudicated']:.4f}"
        )
    name = f"{folder.name}: share wrong"
    return lower(name, errors["label-auto"], "label-majority", errors["label-majority"])


def held_out_votes(folder: Path) -> None:
    """How often a pair's answer misses a vote that was withheld, on pairs that kept a vote."""
    rows = read(folder / "responses.csv")
    Random(0).shuffle(rows)
    items = {name: [row[name] for row in rows] for name in ("item", "left", "right")}
    ours, theirs, chances = list[float](), list[float](), list[float]()
    for fold in range(FOLDS):
        kept = [row for at, row in enumerate(rows) if at % FOLDS != fold]
        columns = {name: [row[name] for row in kept] for name in ("item", "worker", "label")}
        (finding,) = crowdpilot.aggregate(columns, kind="pairwise", items=items).findings.values()
        votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row in kept:
            votes[row["item"]][row["label"]] += 1
        next_vote = np.asarray(finding.beliefs.probabilities) @ np.asarray(
            finding.model.confusion()
        )
        places = {it.item: at for at, it in enumerate(finding.answers)}
        for row in rows[fold::FOLDS]:
            if tally := votes.get(row["item"]):
                answer = finding.answers[places[row["item"]]].answer
                ours.append(answer == row["label"])
                chances.append(
                    next_vote[places[row["item"]], finding.evidence.classes.index(answer)]
                )
                # An even vote gets the credit that a draw would on average.
                leaders = [it for it, count in tally.items() if count == max(tally.values())]
                theirs.append((row["label"] in leaders) / len(leaders))
    print(
        f"{folder.name:<20}{'bradley-terry':<16}votes foretold {fmean(ours):.4f} "
        f"(majority {fmean(theirs):.4f}), expected {fmean(chances):.3f}, "
        f"calibration error {calibration_error(np.array(chances), np.array(ours, float)):.3f}"
    )


def figures(data: Path) -> list[Figure]:
    other = data / "other"
    # With no truth, these are only reported.
    for name in PAIRWISE:
        held_out_votes(other / name)
    return [
        *(against_truth(other / name, *methods) for name, *methods in WITH_TRUTH),
        medical(other / "multilabel_medical"),
    ]
