"""A blind check of a random sample of answers, to set beside the model's claim."""

from dataclasses import dataclass
from random import SystemRandom
from statistics import fmean
from typing import Any

import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.control.curating import make_gold
from crowdpilot.control.steering import steer
from crowdpilot.loop import asks
from crowdpilot.loop.results import read_answers
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.store import bulk
from crowdpilot.store.tables import questions, spot_checks
from crowdpilot.store.view import THIS_STAGE, View

MOST_SAMPLED = 1000

_KEYS = sa.select(*questions.c["number", "key", "template"]).where(
    questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.number)
)
_LATEST = (
    sa.select(spot_checks)
    .where(spot_checks.c.stage_id == THIS_STAGE)
    .order_by(spot_checks.c.number.desc())
    .limit(1)
)


@dataclass(frozen=True)
class SpotCheck:
    size: int
    right: int
    wrong: int
    #: Questions that the requester could not answer. They are left out of the measure.
    passed: int
    #: The expected accuracy of the answers that the sample was drawn from, at that time.
    claimed: float
    measured: float | None
    #: Clopper and Pearson's 95% interval, which covers the truth at least that often.
    interval: tuple[float, float] | None
    #: The next to judge, as a worker sees it. None once all are judged.
    question: sdk.PageQuestion | None


def start(engine: Engine, campaign_id: int, size: int) -> None:
    """Draw from the answers that rest on the crowd alone, and note what they are now."""
    if not 1 <= size <= MOST_SAMPLED:
        raise sdk.InputError(f"A spot check takes from 1 to {MOST_SAMPLED:,} questions.")
    with engine.view(campaign_id) as view:
        answers, _ = read_answers(view, engine.runtime(view))
        confidence = {
            n: it.confidence for n, it in answers.items() if it.confidence and not it.gold
        }
        drawn = SystemRandom().sample(list(confidence), min(size, len(confidence)))
        asked = {row.number: row for row in view.rows_among(_KEYS, drawn)}
    if not drawn:
        raise sdk.InputError("There are no answers with a confidence to check yet.")
    with steer(engine, campaign_id) as change:
        latest = change.execute(_LATEST).first()
        row = {
            "number": latest.number + 1 if latest else 0,
            "claimed": fmean(confidence.values()),
            "sample": [
                {"key": asked[n].key, "template": asked[n].template, "answer": answers[n].answer}
                for n in drawn
            ],
        }
        change.insert(spot_checks, [row])


def judge(engine: Engine, campaign_id: int, key: str, answer: JsonValue) -> None:
    """Take the requester's own answer, which becomes gold, or None if they cannot tell."""
    with steer(engine, campaign_id) as change:
        latest = change.execute(_LATEST).first()
        entry = (
            next((each for each in latest.sample if each["key"] == key), None) if latest else None
        )
        if latest is None or entry is None:
            raise sdk.InputError("That question is not in the current spot check.")
        entry["mark"] = "passed"
        if answer is not None:
            runtime, cells = engine.runtime(change), asks.read_cells(change, key)
            kind, truth = (
                runtime.lineup.template(entry["template"]).kind,
                make_gold(change, runtime, key, answer),
            )
            is_right = kind.is_right(kind.parse_answer(entry["answer"], cells), truth)
            entry["mark"] = "right" if is_right else "wrong"
        change.update(spot_checks, [{"number": latest.number, "sample": latest.sample}])


def read_latest(view: View, runtime: Runtime) -> SpotCheck | None:
    latest = view.execute(_LATEST).first()
    if latest is None:
        return None
    marks: list[Any] = [each.get("mark") for each in latest.sample]
    right, wrong = marks.count("right"), marks.count("wrong")
    upcoming = [each["key"] for each in latest.sample if "mark" not in each][:1]
    return SpotCheck(
        size=len(marks),
        right=right,
        wrong=wrong,
        passed=marks.count("passed"),
        claimed=latest.claimed,
        measured=right / (right + wrong) if right + wrong else None,
        interval=interval(right, wrong) if right + wrong else None,
        question=next(iter(asks.build_questions(view, runtime, upcoming).values()), None),
    )


def interval(right: int, wrong: int) -> tuple[float, float]:
    # Imported here, as it would add a third of a second to every command.
    from scipy.special import betaincinv

    low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0
    return low, high
