"""Finding the workers whose responses are not worth having. They are still paid for what they did.

Each test is one-sided and strict, since it is repeated as responses grow, and a worker who is
wrongly dropped has no way to know why.
"""

from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import Reader
from crowdpilot.store.tables import submissions, workers
from crowdpilot.store.view import THIS_CAMPAIGN, View

FAILED_GOLD = "too many gold questions were wrong"
GUESSES = "their responses are no better than guesses"
TOO_FAST = "too fast to have read the questions"

#: Screen each time responses have grown by this factor.
GROWTH = 1.05
_SURE = 0.99
_LEAST_GOLD = 5
#: Without `least_accuracy`, the floor is this share of the crowd's accuracy on gold.
_SHARE_OF_CROWD = 0.6
_ODDS_OF_GUESSING = 200
#: A suspect's skill is this far under the median. On hard follow-ups, anyone can seem to guess.
_BEHIND = -0.05
_LEAST_TIMED_QUESTIONS, _LEAST_TIMED_WORKERS = 20, 5
_FAST_SHARE, _BLINK_SECONDS = 0.25, 0.5

_ALLOWED = sa.bindparam("allowed", type_=sa.Float)
# A page that was left open overnight is not a night's work.
SECONDS_WORKED = (
    sa.select(
        submissions.c.worker,
        sa.func.sum(
            sa.case((submissions.c.seconds > _ALLOWED, _ALLOWED), else_=submissions.c.seconds)
        ),
    )
    .where(submissions.c.campaign_id == THIS_CAMPAIGN)
    .group_by(submissions.c.worker)
)
_SEEN = sa.select(workers.c.number, workers.c.seen).where(
    workers.c.campaign_id == THIS_CAMPAIGN, workers.c.seen >= _LEAST_TIMED_QUESTIONS
)


def read_paces(view: View, runtime: Runtime) -> dict[int, float]:
    """Seconds a question, for the workers who have done enough to tell."""
    if len(runtime.lineup.pay_groups) > 1 or runtime.lineup.position:
        # Whoever happened to get the quick sort of question would seem to rush.
        return {}
    worked = dict(view.rows(SECONDS_WORKED, allowed=runtime.lineup.offer.work_seconds))
    return {
        number: worked[number] / seen for number, seen in view.rows(_SEEN) if worked.get(number)
    }


def suspects(runtime: Runtime, reader: Reader, paces: Mapping[int, float]) -> dict[str, str]:
    """By worker, the reason to give them no more work."""
    board, spec = runtime.board, runtime.lineup.spec
    size = len(board.workers)
    right, tested, log_odds = np.zeros((3, size))
    for topic, numbers in board.split(np.flatnonzero(board.counted.values)):
        evidence = board.evidence(topic, numbers, reader.cells)
        on_gold, marks = _mark_gold(evidence)
        right += np.bincount(evidence.workers[on_gold], marks, size)
        tested += np.bincount(evidence.workers[on_gold], minlength=size)
        if (
            not spec.subjective
            and evidence.kind
            and evidence.kind.classes
            and evidence.kind.is_categorical
        ):
            log_odds += guessing_log_odds(evidence, topic.model.skill(np.arange(size)))
    if np.isnan(skill := board.skills()).all():
        return {}
    # On a question of opinion, dissent is no sign of anything.
    lead = np.zeros(size) if spec.subjective else skill - np.nanmedian(skill)
    floor = spec.trust.least_accuracy or _SHARE_OF_CROWD * right.sum() / max(tested.sum(), 1)
    found = {
        TOO_FAST: _too_fast(paces, lead),
        GUESSES: (log_odds > np.log(_ODDS_OF_GUESSING)) & (lead < _BEHIND),
        FAILED_GOLD: fails_gold(right, tested - right, floor),
    }
    return {
        board.workers[n]: why
        for why, which in found.items()
        for n in np.flatnonzero(which).tolist()
    }


def fails_gold(right: sdk.FloatArray, wrong: sdk.FloatArray, floor: float) -> sdk.BoolArray:
    """Whether their accuracy is surely under `floor`, from a flat prior."""
    is_tested: sdk.BoolArray = right + wrong >= _LEAST_GOLD
    if not is_tested.any():
        return is_tested
    # Imported here, as it would add a third of a second to every command.
    from scipy.special import betainc

    return is_tested & (betainc(1 + right, 1 + wrong, floor) > _SURE)


def guessing_log_odds(evidence: sdk.Evidence, skill: sdk.FloatArray) -> sdk.FloatArray:
    """For each worker: that they answer by habit alone, against knowing about as much as others do.

    Each response is set against what the other votes on its question, or gold, make likely.
    """
    classes, size = len(evidence.classes), len(skill)
    gold = np.full(len(evidence.questions), -1) if evidence.gold is None else evidence.gold
    checked = (evidence.response_counts > 1) | (gold >= 0)
    evidence, gold = evidence.select(checked), gold[checked]
    rows, voters, labels = evidence.rows, evidence.workers, evidence.labels
    if not len(rows):
        return np.zeros(size)
    shares = (np.bincount(labels, minlength=classes) + 1) / (len(labels) + classes)
    chance = float(shares @ shares)
    knowing = np.clip((skill - chance) / (1 - chance), 0, 0.9)
    weights = np.log1p(knowing[voters] / (1 - knowing[voters]) / shares[labels])

    cells, cell_of = np.unique(rows * classes + labels, return_inverse=True)
    support = np.bincount(cell_of, weights)
    mass = shares[cells % classes] * np.expm1(np.minimum(support, 30))
    others = shares[labels] * np.expm1(np.minimum(support[cell_of] - weights, 30))
    rivals = np.maximum(np.bincount(cells // classes, mass)[rows] - mass[cell_of], 0)
    likely = np.where(
        gold[rows] >= 0, gold[rows] == labels, (shares[labels] + others) / (1 + rivals + others)
    )

    # Each label's mean chance over all questions.
    totals = 1 + np.bincount(cells // classes, mass)
    owners, said = np.divmod(cells, classes)
    mean_chance = shares * (1 / totals).sum() + np.bincount(said, mass / totals[owners], classes)
    mean_chance /= mean_chance.sum()

    _, habit_of, uses = np.unique(
        voters * classes + labels, return_inverse=True, return_counts=True
    )
    counts = np.bincount(voters, minlength=size)
    habit = (uses[habit_of] - 1 + 4 * shares[labels]) / (counts[voters] + 3)
    usual = np.median(knowing[counts > 0])
    # Either way they use each label as often. Knowing only moves it to where it is likely.
    lift = (likely - mean_chance[labels]) / habit
    fits = [
        np.bincount(voters, np.log(np.maximum(1 + it * usual * lift, 0.1)), size) for it in (0.6, 1)
    ]
    log_odds: sdk.FloatArray = np.log(2) - np.logaddexp(*fits)
    return log_odds


def _mark_gold(evidence: sdk.Evidence) -> tuple[sdk.IntArray, list[bool]]:
    kind, classes = evidence.kind, evidence.classes
    if evidence.gold is None or kind is None:
        return np.empty(0, np.int64), []
    truth = evidence.gold[evidence.rows]
    on_gold = np.flatnonzero(truth >= 0)
    pairs = list(zip(evidence.labels[on_gold].tolist(), truth[on_gold].tolist(), strict=True))
    marks = {it: kind.is_right(kind.answer_in(classes[it[0]]), classes[it[1]]) for it in set(pairs)}
    return on_gold, [marks[each] for each in pairs]


def _too_fast(paces: Mapping[int, float], lead: sdk.FloatArray) -> sdk.BoolArray:
    """Speed alone is no fault: they must also be worse than most or, in a blink, no better."""
    pace = np.full(len(lead), np.inf)
    pace[list(paces)] = list(paces.values())
    usual = np.median(list(paces.values())) if len(paces) >= _LEAST_TIMED_WORKERS else 0
    is_suspect = (lead < _BEHIND) | ((pace < _BLINK_SECONDS) & (lead < 0.02))
    too_fast: sdk.BoolArray = (pace < _FAST_SHARE * usual) & is_suspect
    return too_fast
