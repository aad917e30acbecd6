"""The default router: doubtful questions go to able workers, and fresh ones to the rest.

When a cap on responses is what limits an unpaid campaign, each response is one that a better
worker could have given. Then a page may be short or empty, unless that would stall the work.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import Assignment, OpenAsks, Review, Router, Sheet, Visitor
from crowdpilot_plugins.routers.memos import Memo
from crowdpilot_plugins.routers.stranded import Refusals

#: A worker is able, or at least of use, with these shares of the upper quartile's lead over chance.
_ABLE, _OF_USE = 0.9, 0.6
#: The bars fall to nothing as the share of room that they leave empty rises from this to all.
_MOST_EMPTY = 0.75
#: The weight of the latest visit in a running mean.
_RECENCY = 0.08


class Standards(Memo):
    chance: float = 0.0
    #: Leads over chance, of the upper quartile of workers and of a newcomer.
    upper: float = 0.0
    newcomer: float = 0.0
    unanswered: int = 0
    #: A paid page costs the same however full it is.
    is_paid: bool = True

    def standing(self, visitor: Visitor) -> float:
        lead = self.newcomer if visitor.skill is None else visitor.skill - self.chance
        return lead / self.upper if self.upper > 0 else 1.0


class Flow(Memo):
    """Running means over visits."""

    #: The share of room that the bars would leave empty.
    empty: float = 0.0
    #: How far useful workers find unanswered questions. If they do not, others must take those.
    reach: float = 1.0
    refusals: Refusals = Refusals()


@dataclass(frozen=True, slots=True)
class _Ask:
    question: int
    value: float
    responses: int


class Discerning(Router):
    shortlist = 1
    shortlist_pages = 10

    #: With false, every visitor gets a full page while there is work.
    turn_away: bool = True

    def study(self, review: Review, notes: JsonValue) -> JsonValue:
        last = Standards.recall(notes) or Standards()
        if review.is_whole and review.sheets:
            last = _standards_of(max(review.sheets, key=lambda it: len(it.evidence.rows)))
        news = {"unanswered": review.progress.unanswered, "is_paid": review.price_cents > 0}
        return last.model_copy(update=news).stored()

    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        standards = Standards.recall(asks.notes) or Standards()
        columns = asks.questions, asks.values, asks.responses + asks.pending
        free = list(map(_Ask, *(each.tolist() for each in columns)))
        is_choosy = self.turn_away and asks.going_rate > 0 and not standards.is_paid
        flow, pages = Flow.recall(asks.state) or Flow(), {}
        spare = asks.room - standards.unanswered if asks.going_rate > 0 else len(free)
        for visitor in visitors:
            standing = standards.standing(visitor)
            # A question that has split its voters is likely too hard for a weaker worker.
            page = free if standing >= _ABLE else sorted(free, key=lambda it: it.responses > 1)
            if is_choosy and page:
                page, flow = _ration(page, visitor, standards, asks.going_rate, flow)
            page = _sparing(page, spare, must_fill=not is_choosy)[: visitor.room]
            spare -= sum(it.responses > 0 for it in page)
            free = _without(free, page)
            # Sorting a page keeps the questions about one item together.
            pages[visitor.worker] = sorted(it.question for it in page)
        return Assignment(pages=pages, state=flow.stored() if is_choosy else None)


def _standards_of(sheet: Sheet) -> Standards:
    evidence = sheet.evidence
    known = np.flatnonzero(np.bincount(evidence.workers))
    if not len(known):
        return Standards()
    chance = 0.0 if sheet.beliefs.probabilities is None else 1 / max(len(evidence.classes), 2)
    leads = sheet.model.skill(np.append(known, evidence.worker_count)) - chance
    return Standards(
        chance=chance, upper=float(np.quantile(leads[:-1], 0.75)), newcomer=float(leads[-1])
    )


def _ration(
    asks: list[_Ask], visitor: Visitor, standards: Standards, going_rate: float, flow: Flow
) -> tuple[list[_Ask], Flow]:
    """The asks that are worth this worker's response, and the flow after this visit."""
    standing, first_bar = standards.standing(visitor), _OF_USE * min(2 * flow.reach, 1)

    def passing(strictness: float) -> list[_Ask]:
        def bar(ask: _Ask) -> float:
            # Above a first response's value is a check, which is of use only if it comes early.
            return first_bar if not ask.responses or ask.value > 1 else _ABLE

        return [
            it
            for it in asks
            if it.value >= strictness * going_rate and max(standing, 0) >= strictness * bar(it)
        ]

    room = min(visitor.room, len(asks))
    empty = 1 - min(len(passing(1)) / room, 1)
    reach = (
        min(sum(not it.responses for it in asks) / room, 1) if standing >= _OF_USE else flow.reach
    )
    page = passing(float(np.clip((0.98 - flow.empty) / (0.98 - _MOST_EMPTY), 0, 1)))
    if flow.refusals.needs(visitor.worker, standards.unanswered):
        page = [it for it in asks if not it.responses] + [it for it in page if it.responses]
    given = {it.question for it in page[:room]}
    refused = [it.question for it in _without(asks, page) if not it.responses]
    return page, Flow(
        empty=flow.empty + _RECENCY * (empty - flow.empty),
        reach=flow.reach + _RECENCY * (reach - flow.reach),
        refusals=flow.refusals.after(visitor.worker, standards.unanswered, given, refused),
    )


def _sparing(asks: list[_Ask], spare: int, *, must_fill: bool) -> list[_Ask]:
    """Keep enough of the cap for every question to get an answer."""
    later = [it for it in asks if it.responses][max(spare, 0) :]
    if not later:
        return asks
    kept = _without(asks, later)
    return kept + later if must_fill else kept


def _without(asks: list[_Ask], others: list[_Ask]) -> list[_Ask]:
    taken = {it.question for it in others}
    return [it for it in asks if it.question not in taken]
