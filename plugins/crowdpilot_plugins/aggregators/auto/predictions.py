"""A machine's own predictions, as evidence whose weight is learned from the crowd."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crowdpilot.sdk import Evidence, FloatArray, InputError, InvalidResponseError, QuestionKind
from crowdpilot_plugins.aggregators.voting import softmax

#: A column of labels, or for each option its column of probabilities.
Machine: TypeAlias = str | Mapping[str, str]

#: A machine that says "never" is not taken at its word.
_LEAST_CHANCE = 0.005
_MOST_QUESTIONS = 20_000
#: How firmly the classes are held at their shares, against the responses.
_HOLD = 20
#: The log of the odds by which machines must beat knowing nothing, before they answer alone.
_PROOF = 5


def read_scores(machines: Sequence[Machine], evidence: Evidence) -> FloatArray:
    """As (machine, question, class), centred on zero. A row of zeros is no prediction."""
    scores = np.zeros((len(machines), len(evidence.questions), len(evidence.classes)))
    for own, machine in zip(scores, machines, strict=True):
        if isinstance(machine, str):
            _read_labels(own, machine, evidence)
        else:
            _read_chances(own, machine, evidence)
    centred: FloatArray = scores - scores.mean(axis=2, keepdims=True)
    return centred


def fit_weights(
    scores: FloatArray, likelihood: FloatArray, shares: FloatArray
) -> tuple[FloatArray, FloatArray, bool]:
    """Each machine's weight and each class's offset, under which the responses are likeliest,
    and whether the machines have proved to know something.

    Weights start from zero and are held near it, so a useless machine changes nothing. Offsets
    only keep the classes at their `shares`: left free, one class would swallow the others.
    """
    step = len(likelihood) // _MOST_QUESTIONS + 1
    scores, likelihood, machines = scores[:, ::step], likelihood[::step], len(scores)
    count = max(len(likelihood), 1)
    means = scores.sum(axis=1) / count
    centred = scores - means[:, None]
    # So that a timid machine is not held nearer to zero than a bold one.
    scales = np.sqrt((centred**2).sum(axis=(1, 2)) / count).clip(min=0.01)
    centred /= scales[:, None, None]
    stiffness = np.repeat([1.0, 0.1], [machines, len(shares)])

    def loss(values: FloatArray) -> tuple[float, FloatArray]:
        prior = softmax(
            np.tensordot(values[:machines], centred, 1) + values[machines:] + np.log(shares)
        )
        joint, lack = prior * likelihood, shares / (prior.sum(axis=0) / count + 1e-12)
        totals = joint.sum(axis=1)
        slope = prior - joint / totals[:, None]
        slope -= _HOLD * prior * (lack - (prior @ lack)[:, None])
        gradient = np.concatenate([np.tensordot(centred, slope, 2), slope.sum(axis=0)])
        misfit = _HOLD * len(prior) * shares @ np.log(lack) - np.log(totals).sum()
        return stiffness @ values**2 / 2 + misfit, gradient + stiffness * values

    start = np.zeros(len(stiffness))
    best = minimize(loss, start, jac=True, method="L-BFGS-B")
    weights = best.x[:machines] / scales
    gain = loss(start)[0] - best.fun
    trust = expit(2 * gain - _PROOF)
    return trust * weights, trust * (best.x[machines:] - weights @ means), gain > _PROOF


def _label_of(text: str, evidence: Evidence, row: int | None) -> int:
    kind: QuestionKind | None = evidence.kind
    value = kind.parse_answer(text, {} if row is None else evidence.cells[row]) if kind else text
    if value not in evidence.classes:
        raise InvalidResponseError(f"{text!r} is not one of the options.")
    return evidence.classes.index(value)


def _read_labels(scores: FloatArray, column: str, evidence: Evidence) -> None:
    """A language model may answer with something else, which is then no prediction."""
    varies, known = bool(evidence.kind and evidence.kind.form_columns), dict[str, int]()
    for row, cells in enumerate(evidence.cells):
        text = cells.get(column, "").strip()
        if varies or text not in known:
            known[text] = -1
            with suppress(InvalidResponseError):
                known[text] = _label_of(text, evidence, row)
        if known[text] >= 0:
            scores[row, known[text]] = 1
    if len(scores) >= 100 and not scores.any() and (example := max(known)):
        raise InputError(
            f"No prediction in column {column!r} is one of the options; one is {example!r:.80}. "
            "Spell them alike or, for probabilities, give a table of columns by option."
        )


def _read_chances(scores: FloatArray, columns: Mapping[str, str], evidence: Evidence) -> None:
    """Options that have no column share what is left of 1."""
    try:
        labels = [_label_of(option, evidence, None) for option in columns]
    except InvalidResponseError as error:
        raise InputError(f"predictions: {error}") from None
    given = np.array(
        [[_chance(cells.get(it, ""), it) for it in columns.values()] for cells in evidence.cells]
    ).reshape(-1, len(labels))
    left = np.maximum(1 - given.sum(axis=1), 0) / max(scores.shape[1] - len(labels), 1)
    chances = np.repeat(left[:, None], scores.shape[1], axis=1)
    chances[:, labels] = given
    is_whole = ~np.isnan(given).any(axis=1)
    scores[is_whole] = np.log(chances[is_whole] + _LEAST_CHANCE)


def _chance(text: str, column: str) -> float:
    if not (text := text.strip()):
        return np.nan
    with suppress(ValueError):
        chance = float(text.removesuffix("%").replace(",", ".")) / (
            100 if text.endswith("%") else 1
        )
        if 0 <= chance <= 1.001:
            return chance
    raise InputError(f"Column {column!r} holds {text!r:.80}, which is no probability from 0 to 1.")
