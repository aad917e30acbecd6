"""Accuracy and calibration of the choice aggregators on real crowds, with no gold."""

import csv
from pathlib import Path
from statistics import fmean

import crowdpilot
from crowdpilot.offline.compare import Score

#: EBCC's mean on these sets, by its authors' code.
PUBLISHED_EBCC = 0.876
METHODS = [
    "auto",
    "majority",
    "weighted-vote",
    "one-coin",
    "dawid-skene",
    "glad",
    "mace",
    "bwa",
    "ebcc",
    "community-bcc",
]
DRAWS = range(10)
#: Each of auto's options at half and at twice its default.
SETTINGS: list[dict[str, float]] = [
    {},
    *({"smoothing": it} for it in (0.5, 2)),
    *({"correlation": it} for it in (0.05, 0.2)),
    *({"doubt": it} for it in (0.025, 0.1)),
]


class CrowdSet:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        with (folder / "responses.csv").open(encoding="utf-8") as file:
            rows = [(it["item"], it["worker"], it["label"]) for it in csv.DictReader(file)]
        self._responses, self._truth = tuple(zip(*rows, strict=True)), folder / "truth.csv"

    def scores(
        self, methods: list[str], votes: int | None = None, seed: int = 0, **options: float
    ) -> dict[str, Score]:
        found = crowdpilot.compare(
            self._responses, self._truth, methods=methods, options=options, votes=votes, seed=seed
        )
        return {each.method: each for each in found}


def figures(data: Path) -> list[tuple[str, float, str, bool]]:
    sets = [CrowdSet(it.parent) for it in sorted(data.glob("choice/*/truth.csv"))]
    if not sets:
        raise SystemExit(f"{data} has no choice/SET/truth.csv. Give the recordings with --data.")
    whole = [each.scores(METHODS) for each in sets]
    sparse = [each.scores(METHODS, 3, seed) for each in sets for seed in DRAWS]

    print(f"\n{'':14}" + "".join(f"{name[:10]:>11}" for name in METHODS))
    for each, scores in zip(sets, whole, strict=True):
        print(f"{each.name:14}" + "".join(f"{scores[it].accuracy:11.1%}" for it in METHODS))
    for label, runs, field, style in [
        ("mean", whole, "accuracy", ".1%"),
        ("calibration", whole, "calibration_error", ".3f"),
        ("3 votes", sparse, "accuracy", ".1%"),
        ("calibration", sparse, "calibration_error", ".3f"),
    ]:
        print(f"{label:14}" + "".join(f"{_mean(runs, it, field):11{style}}" for it in METHODS))

    accuracy, to_beat = (
        _mean(whole, "auto", "accuracy"),
        max(PUBLISHED_EBCC, _mean(whole, "ebcc", "accuracy")),
    )
    worst = 100 * min(it["auto"].accuracy - it["majority"].accuracy for it in whole)
    errors = [_mean(runs, "auto", "calibration_error") for runs in (whole, sparse)]
    held_out = _leave_one_set_out(sets)
    print(
        f"Options chosen on the other sets: {held_out[0]:.1%}, calibration error {held_out[1]:.3f}"
    )
    return [
        (
            "auto, mean accuracy",
            100 * accuracy,
            f"over EBCC's {100 * to_beat:.1f}",
            accuracy > to_beat,
        ),
        ("auto less majority, worst set", worst, "at least -1", worst >= -1),
        ("calibration error, all votes", errors[0], "at most 0.05", errors[0] <= 0.05),
        ("calibration error, 3 votes", errors[1], "at most 0.05", errors[1] <= 0.05),
    ]


def _mean(runs: list[dict[str, Score]], method: str, field: str) -> float:
    return fmean(getattr(each[method], field) for each in runs)


def _leave_one_set_out(sets: list[CrowdSet]) -> tuple[float, float]:
    """Each set's score under the options that do best on all the others."""
    table = [[each.scores(["auto"], None, 0, **it)["auto"] for each in sets] for it in SETTINGS]
    held_out = []
    for left in range(len(sets)):
        merits = [
            sum(it.accuracy - it.calibration_error for at, it in enumerate(row) if at != left)
            for row in table
        ]
        held_out.append(table[merits.index(max(merits))][left])
    return fmean(it.accuracy for it in held_out), fmean(it.calibration_error for it in held_out)
