"""The truth and the next vote as the aggregator sees them, whichever parts it provides."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Sheet
from crowdpilot_plugins.aggregators.voting import coin_confusion
from crowdpilot_plugins.controllers.selecting import contenders

_MANY = 100
_MOST_DOUBT = 0.1


def confusion_of(sheet: Sheet, worker: int | None = None) -> FloatArray:
    """The chance of each vote (column) given each truth (row). By default, for whoever comes."""
    classes, known = len(sheet.evidence.classes), sheet.model.confusion(worker)
    if known is not None and known.shape == (classes, classes):
        return known
    number = sheet.evidence.worker_count if worker is None else worker
    return coin_confusion(float(sheet.model.skill(np.array([number]))[0]), classes)


def chances_of(sheet: Sheet, doubt: float = 0.0) -> FloatArray:
    """Each question's chance of each class, without the share `doubt` that is spread evenly."""
    classes, chances = sheet.evidence.classes, sheet.beliefs.probabilities
    if chances is None:
        leads = sheet.evidence.vote_counts.argmax(axis=1)[:, None] == np.arange(len(classes))
        sure = sheet.beliefs.confidence.clip(min=1 / len(classes))[:, None]
        chances = np.where(leads, sure, (1 - sure) / max(len(classes) - 1, 1))
    return _without_doubt(chances, doubt)


def leader_rates(confusion: FloatArray) -> tuple[FloatArray, FloatArray]:
    """By class, the chance of a vote for it if it is true, and on average if it is not."""
    hits = confusion.diagonal()
    return hits, (confusion.sum(axis=0) - hits) / max(len(hits) - 1, 1)


def ease_of(sheet: Sheet, doubt: float) -> FloatArray:
    """For each question, the chance that its next vote tells as much as a usual one, not nothing.

    A confusion matrix is for an average question, but one that has split its voters is likely
    hard. So the model is shown a vote for the leader and one against, to see how far it moves.
    """
    if sheet.beliefs.probabilities is None or len(sheet.evidence.classes) < 2:
        return np.ones(len(sheet.questions))
    leader, runner_up = contenders(sheet.beliefs.probabilities).T
    rows = np.arange(len(leader))
    backed, opposed = (_after_vote(sheet, it, doubt)[rows, leader] for it in (leader, runner_up))
    hits, false_alarms = leader_rates(confusion_of(sheet))
    usual = _edge(hits, false_alarms)[leader]
    ease: FloatArray = (_edge(backed, opposed) / usual.clip(min=1e-6)).clip(0, 1)
    # No vote moves a belief that is already certain, which says nothing about the question.
    return np.where(opposed > 1 - 1e-6, 1.0, ease)


def lasting_doubt(sheet: Sheet) -> float:
    """The share of belief that the model spreads evenly however many agree. No vote removes it."""
    newcomers = sheet.evidence.worker_count + np.arange(_MANY)
    agreed = replace(
        without_responses(sheet.evidence.select(sheet.questions == sheet.questions[0])),
        rows=np.zeros_like(newcomers),
        workers=newcomers,
        labels=np.zeros_like(newcomers),
        worker_count=int(newcomers[-1]) + 1,
    )
    chances = sheet.model.infer(agreed).probabilities
    return 0.0 if chances is None else min(float(chances.min()) * chances.size, _MOST_DOUBT)


def without_responses(evidence: Evidence) -> Evidence:
    """The same questions before anyone answered, when only a machine could tell them apart."""
    nothing = np.empty(0, np.int64)
    return replace(evidence, rows=nothing, workers=nothing, labels=nothing, gold=None)


def _after_vote(sheet: Sheet, labels: IntArray, doubt: float) -> FloatArray:
    """The chances once one newcomer has given each question its label."""
    evidence = sheet.evidence
    longer = replace(
        evidence,
        rows=np.concatenate([evidence.rows, np.arange(len(labels))]),
        workers=np.concatenate([evidence.workers, np.full(len(labels), evidence.worker_count)]),
        labels=np.concatenate([evidence.labels, labels]),
        worker_count=evidence.worker_count + 1,
        read_cells=lambda: evidence.cells,
    )
    return _without_doubt(np.asarray(sheet.model.infer(longer).probabilities), doubt)


def _edge(higher: FloatArray, lower: FloatArray) -> FloatArray:
    """2p - 1, for the accuracy p at which a yes and a no would leave two beliefs this far apart."""
    log_odds = logit(np.clip([higher, lower], 1e-9, 1 - 1e-9))
    edge: FloatArray = np.tanh((log_odds[0] - log_odds[1]) / 4)
    return edge


def _without_doubt(chances: FloatArray, doubt: float) -> FloatArray:
    firm = np.maximum(chances - doubt / chances.shape[1], 1e-9)
    shares: FloatArray = firm / firm.sum(axis=1, keepdims=True)
    return shares
