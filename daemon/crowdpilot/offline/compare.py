"""Every method that applies, on the same responses and truth (Sheshadri and Lease, 2013)."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import JsonValue

from crowdpilot import host, sdk
from crowdpilot.offline import sources
from crowdpilot.offline.aggregate import split_options, usual_kind
from crowdpilot.offline.study import Study, Survey

_BINS = 10


@dataclass(frozen=True)
class Score:
    method: str
    #: Over the scored answers: those with a true answer that was not given as gold.
    scored: int
    accuracy: float
    expected_accuracy: float
    calibration_error: float
    #: The mean of the question kind's own measure, if it has one.
    error_name: str | None
    error: float | None
    seconds: float


def compare(
    responses: sources.Source,
    truth: sources.Source,
    *,
    kind: str | None = None,
    methods: Sequence[str] | str = (),
    options: Mapping[str, Any] | None = None,
    items: sources.Source | None = None,
    gold: float = 0,
    noise: float = 0,
    votes: int | None = None,
    seed: int = 0,
    answer: str | None = None,
    plugins: Iterable[object] = (),
    watch: Callable[[str], object] | None = None,
) -> list[Score]:
    """The most accurate first.

    `gold` is the share of the truth that methods are told, `noise` the share of responses that
    are swapped for random ones, and `votes` the most responses kept for a question.
    """
    if not (0 <= gold < 1 and 0 <= noise <= 1 and (votes is None or votes > 0)):
        raise sdk.InputError("Gold and noise are shares, such as 0.1, and votes is at least 1.")
    if seed < 0:
        raise sdk.InputError("The seed must be a whole number, zero or more.")
    installed, rng = host.Host(plugins), np.random.default_rng(seed)
    methods = [methods] if isinstance(methods, str) else methods
    # Models of a choice also serve some other kinds, so the more particular method decides.
    kinds = (usual_kind(installed, name) for name in methods)
    kind = kind or next((it for it in kinds if it != "choice"), "choice")
    kind_class = installed.find(host.QUESTION, kind, "kind")
    of_kind, of_methods = split_options(kind_class, options)
    candidates = _candidates(installed, methods, of_methods)
    survey = Survey(installed, responses, kind, options=of_kind, answer=answer, items=items)
    known = survey.read_truth(truth, "truth")
    trials = []
    for study in survey.studies([it for each in candidates.values() for it in each.columns], known):
        hidden = study.answers_from(known, sources.name_of(truth, "truth"))
        given = rng.permutation(list(hidden))[: int(gold * len(hidden))].tolist()
        told = {row: hidden.pop(row) for row in given}
        trials.append((_disturbed(study, noise, votes, rng).with_gold(told), hidden))
    if not any(hidden for _, hidden in trials):
        raise sdk.InputError("No true answer is for an item with responses. Spell them the same.")

    scores = []
    for name, aggregator in candidates.items():
        objections = [it for study, _ in trials if (it := aggregator.objection(study.kind))]
        if objections and methods:
            raise sdk.InputError(
                f"The method {name!r} does not suit these responses: {objections[0]}."
            )
        if not objections:
            if watch:
                watch(name)
            scores.append(_score(name, aggregator, trials))
    return sorted(scores, key=lambda each: (each.error or 0, -each.accuracy))


def calibration_error(confidence: sdk.FloatArray, right: sdk.FloatArray) -> float:
    """The gap between confidence and accuracy in ten equal bins, weighted by their sizes."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(right))


def _candidates(
    installed: host.Host, names: Sequence[str], options: Mapping[str, Any]
) -> dict[str, sdk.Aggregator]:
    """Each gets the options that it knows. Unless named, one that needs others is left out."""
    every = [it["name"] for it in installed.catalogue() if it["kind"] == host.AGGREGATOR.name]
    built, known = {}, set[str]()
    for name in names or every:
        fields = installed.find(host.AGGREGATOR, name, "method").model_fields
        own = {key: value for key, value in options.items() if key in fields}
        known.update(fields)
        try:
            built[name] = installed.build(host.AGGREGATOR, name, own, f"method {name!r}")
        except sdk.InputError:
            if names or own:
                raise
    for key in options.keys() - known:
        raise sdk.InputError(f"No method has the option {key!r}. {sdk.suggest(key, known)}")
    return built


def _disturbed(study: Study, noise: float, votes: int | None, rng: np.random.Generator) -> Study:
    evidence = study.evidence
    size = len(evidence.rows)
    kept = np.arange(size)
    if votes:
        order = np.lexsort((rng.random(size), evidence.rows))
        kept = order[kept - np.searchsorted(evidence.rows, evidence.rows) < votes]
    swapped = rng.random(len(kept)) < noise
    labels = evidence.labels[kept]
    labels[swapped] = rng.integers(max(len(evidence.classes), 1), size=swapped.sum())
    changed = replace(
        evidence, rows=evidence.rows[kept], workers=evidence.workers[kept], labels=labels
    )
    return replace(study, evidence=changed)


def _score(
    name: str, aggregator: sdk.Aggregator, trials: Sequence[tuple[Study, dict[int, JsonValue]]]
) -> Score:
    seconds, confidence, right, errors = 0.0, list[float](), list[bool](), list[float]()
    for study, hidden in trials:
        started = time.perf_counter()
        beliefs, kind = study.find(aggregator).beliefs, study.kind
        seconds += time.perf_counter() - started
        for row, truth in hidden.items():
            answer = beliefs.answers[row]
            confidence.append(beliefs.confidence[row])
            right.append(answer is not None and kind.is_right(answer, truth))
            errors += [kind.error(answer, truth)] if kind.error_name and answer is not None else []
    return Score(
        method=name,
        scored=len(right),
        accuracy=fmean(right),
        expected_accuracy=fmean(confidence),
        calibration_error=calibration_error(np.array(confidence), np.array(right, np.float64)),
        error_name=trials[0][0].kind.error_name,
        error=fmean(errors) if errors else None,
        seconds=seconds,
    )
