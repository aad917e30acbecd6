"""Krippendorff's alpha, in time that follows the responses."""

from typing import cast

import numpy as np
from pydantic import JsonValue

from crowdpilot import sdk


def alpha(evidence: sdk.Evidence) -> float | None:
    """1 for full agreement and 0 for chance. None if there is nothing to compare."""
    counts = evidence.response_counts
    paired = counts[evidence.rows] > 1
    if not paired.any():
        return None
    rows, labels, kind = evidence.rows[paired], evidence.labels[paired], evidence.kind
    answers = [kind.answer_in(each) if kind else each for each in evidence.classes]
    if kind and not kind.is_categorical and not kind.form_columns:
        # Typed answers that differ only in case or spacing agree.
        answers = [sdk.fold_label(it) if isinstance(it, str) else it for it in answers]
    disagreement = _MEASURES[kind.scale if kind else "nominal"]
    within = disagreement(rows, labels, answers, counts)
    overall = disagreement(np.zeros_like(rows), labels, answers, np.array([len(rows)]))[0]
    observed = (within[counts > 1] / (counts[counts > 1] - 1)).sum()
    return float(1 - observed * (len(rows) - 1) / overall) if overall > 1e-9 else None


# Each gives, by group, the squared distances summed over ordered pairs, up to one factor.


def _nominal(
    groups: sdk.IntArray, labels: sdk.IntArray, answers: list[JsonValue], sizes: sdk.IntArray
) -> sdk.FloatArray:
    codes = np.unique([repr(each) for each in answers], return_inverse=True)[1]
    owners, equal = _tallies(groups, codes[labels], len(answers))
    return sizes.astype(np.float64) ** 2 - np.bincount(owners, equal**2, len(sizes)).astype(
        np.float64
    )


def _interval(
    groups: sdk.IntArray, labels: sdk.IntArray, answers: list[JsonValue], sizes: sdk.IntArray
) -> sdk.FloatArray:
    values = np.array(answers, np.float64)[labels]
    means = np.bincount(groups, values, len(sizes)) / np.maximum(sizes, 1)
    return np.bincount(groups, (values - means[groups]) ** 2, len(sizes)).astype(np.float64) * sizes


def _ordinal(
    groups: sdk.IntArray, labels: sdk.IntArray, answers: list[JsonValue], sizes: sdk.IntArray
) -> sdk.FloatArray:
    """The ordinal distance is the interval one between mid-ranks. Classes are in order."""
    counts = np.bincount(labels, minlength=len(answers))
    return _interval(groups, labels, (np.cumsum(counts) - counts / 2).tolist(), sizes)


def _sets(
    groups: sdk.IntArray, labels: sdk.IntArray, answers: list[JsonValue], sizes: sdk.IntArray
) -> sdk.FloatArray:
    """Two sets differ by the number of options that only one of them has."""
    sets, total = cast(list[list[str]], answers), np.zeros(len(sizes))
    for option in {option for each in sets for option in each}:
        has_it = np.array([option in each for each in sets])
        ticked = np.bincount(groups, has_it[labels], len(sizes))
        total += ticked * (sizes - ticked)
    return total


def _tallies(
    groups: sdk.IntArray, codes: sdk.IntArray, width: int
) -> tuple[sdk.IntArray, sdk.IntArray]:
    cells, counts = np.unique(groups * width + codes, return_counts=True)
    return cells // width, counts


_MEASURES = {"nominal": _nominal, "ordinal": _ordinal, "interval": _interval, "sets": _sets}
