"""What a vote can do for a question's confidence, by the aggregator's account."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from crowdpilot.sdk import FloatArray, Review, Sheet
from crowdpilot_plugins.controllers.fitted import Fit, fits_of
from crowdpilot_plugins.controllers.next_vote import lasting_doubt, without_responses
from crowdpilot_plugins.controllers.worth import unanswered

_SKILL_QUANTILES = (1 / 6, 1 / 2, 5 / 6)
#: Wrong numbers, texts and sets seldom agree, so such votes tell even if most of them are wrong.
_LEAST_WEIGHT, _LEAST_OPEN_WEIGHT = 0.1, 1.0
_MANY, _MOST_DOUBT = 100, 0.1


def size_up(sheet: Sheet, review: Review) -> Fit:
    """The log-odds that a vote adds at a few levels of skill, rounded so that plans are reused."""
    skill = sheet.model.skill(np.arange(max(len(review.workers), 1)))
    classes, kind = _classes(sheet), sheet.evidence.kind
    weights = logit(np.quantile(skill, _SKILL_QUANTILES).clip(0.01, 0.99)) + np.log(classes - 1) / 2
    is_open = sheet.beliefs.probabilities is None and kind is not None and not kind.is_categorical
    least = _LEAST_OPEN_WEIGHT if is_open else _LEAST_WEIGHT
    return {"weights": np.round(weights.clip(min=least), 1).tolist(), "doubt": _doubt(sheet)}


def range_of_confidence(sheet: Sheet, review: Review) -> tuple[float, float]:
    """Its floor and span. No votes remove the model's last doubt, so none is bought to that end."""
    doubt = fits_of(review)[sheet.template]["doubt"]
    return 0.0 if sheet.beliefs.probabilities is None else doubt / _classes(sheet), 1 - doubt


def log_odds_of(sheet: Sheet, review: Review) -> FloatArray:
    floor, span = range_of_confidence(sheet, review)
    # With many classes the leader may be under evens, which is as doubtful as evens.
    firm = np.clip((sheet.beliefs.confidence - floor) / span, 0.5, 1 - 1e-6)
    return np.where(unanswered(sheet), 0.0, logit(firm))


def _classes(sheet: Sheet) -> int:
    return 2 if sheet.beliefs.probabilities is None else max(len(sheet.evidence.classes), 2)


def _doubt(sheet: Sheet) -> float:
    """What is left however many agree."""
    evidence = sheet.evidence
    if sheet.beliefs.probabilities is not None:
        return lasting_doubt(sheet) if len(evidence.classes) > 1 else 0.0
    if not len(evidence.rows):
        return 0.0
    newcomers = evidence.worker_count + np.arange(_MANY)
    agreed = replace(
        without_responses(evidence.select(np.arange(len(sheet.questions)) == evidence.rows[0])),
        rows=np.zeros_like(newcomers),
        workers=newcomers,
        labels=np.full(_MANY, evidence.labels[0]),
        worker_count=evidence.worker_count + _MANY,
    )
    return min(1 - float(sheet.model.infer(agreed).confidence[0]), _MOST_DOUBT)
