"""Markets that sell each recorded response at most once."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from random import Random

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.simulation.desk import Desk, Listing
from crowdpilot_adapters.simulation.market import BookedMarket

VISIT_QUESTIONS = 10
_VISIT_FACTS = _VISITS, _TURNED_AWAY, _SHORT = "Visits", "Turned away", "Under-filled"
_STEP_SECONDS = 60
#: A hosted crowd passes in about this many ticks, however large it is.
_HOSTED_STEPS = 400


class Recording:
    """Read on first use, so that a command that only reports needs no files."""

    def __init__(
        self, responses: Path, truth: Path | None, templates: Mapping[str, object]
    ) -> None:
        self._paths = responses, truth
        self._template = next(iter(templates)) if len(templates) == 1 else ""

    @cached_property
    def responses(self) -> list[sdk.RecordedResponse]:
        return sdk.read_responses(self._paths[0], self._template)

    @cached_property
    def truth(self) -> dict[tuple[str, str], str]:
        return sdk.read_truth(self._paths[1], self._template) if self._paths[1] else {}

    @cached_property
    def by_question(self) -> dict[tuple[str, str], dict[str, str]]:
        labels: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for each in self.responses:
            labels[each.item, each.template][each.worker] = each.label
        return dict(labels)

    @cached_property
    def by_worker(self) -> dict[str, list[tuple[str, str]]]:
        questions = defaultdict(list)
        for each in self.responses:
            questions[each.worker].append((each.item, each.template))
        return dict(questions)


class _Replay(BookedMarket):
    def __init__(
        self, adapter: sdk.Adapter, context: sdk.MarketContext, recording: Recording, seed: int
    ) -> None:
        super().__init__(adapter, context)
        self._recording = recording
        self._seed = seed

    def truth(self, questions: Sequence[tuple[str, str]]) -> Mapping[tuple[str, str], JsonValue]:
        known = self._recording.truth
        return {each: known[each] for each in questions if each in known}


class PostedReplay(_Replay):
    """An ask gets a random unused response to its item. Nobody chooses the worker."""

    def advance(self, site: sdk.Site) -> None:
        with self.desk() as desk:
            desk.totals.clock += _STEP_SECONDS
            listings = list(desk.open_listings())
            sold = desk.books.get(f"sold/{q[0]}" for each in listings for q in each.questions)
            for listing in listings:
                self._fill(desk, listing, sold)

    def crowd_is_gone(self, desk: Desk) -> bool:
        return False

    def _fill(self, desk: Desk, listing: Listing, sold: dict[str, list[str]]) -> None:
        ((key, item, template, _),) = listing.questions
        labels = self._recording.by_question.get((item, template), {})
        workers = sorted(labels)
        Random(f"{self._seed} {template} {item}").shuffle(workers)
        buyers = desk.entries[f"sold/{key}"] = sold.setdefault(f"sold/{key}", [])
        unavailable = {*buyers, *listing.barred, *desk.totals.excluded}
        for worker in [each for each in workers if each not in unavailable][: listing.vacancies]:
            buyers.append(worker)
            submission = sdk.Submission(
                place=f"{listing.number}-{listing.submitted}",
                worker=worker,
                posting=listing.key,
                answers={key: labels[worker]},
                submitted_at=desk.totals.clock,
            )
            desk.accept(listing, submission)
        desk.close(listing, unfillable=listing.vacancies > 0)


class HostedReplay(_Replay):
    """A worker with n responses visits ceil(n / 10) times, all visits in one random order."""

    @cached_property
    def _visitors(self) -> list[str]:
        visitors = [
            worker
            for worker, questions in sorted(self._recording.by_worker.items())
            for _ in range(math.ceil(len(questions) / VISIT_QUESTIONS))
        ]
        Random(self._seed).shuffle(visitors)
        return visitors

    def advance(self, site: sdk.Site) -> None:
        with self.desk(writing=False) as desk:
            first, now = desk.totals.notes.get("visits", 0), desk.totals.clock
        last = min(first + math.ceil(len(self._visitors) / _HOSTED_STEPS), len(self._visitors))
        visits = Counter(fact for at in range(first, last) for fact in self._visit(site, at, now))
        with self.desk() as desk:
            desk.totals.clock += _STEP_SECONDS
            desk.totals.notes["visits"] = max(last, desk.totals.notes.get("visits", 0))
            desk.totals.notes["facts"] = dict(Counter(desk.totals.notes.get("facts", {})) + visits)

    def facts(self) -> Mapping[str, int]:
        with self.desk(writing=False) as desk:
            return dict.fromkeys(_VISIT_FACTS, 0) | dict(desk.totals.notes.get("facts", {}))

    def crowd_is_gone(self, desk: Desk) -> bool:
        return bool(desk.totals.notes.get("visits", 0) >= len(self._visitors))

    def _visit(self, site: sdk.Site, number: int, now: float) -> list[str]:
        """Return the facts that the visit counts toward."""
        worker, place = self._visitors[number], f"visit-{number}"
        able = self._recording.by_worker[worker]
        page = site.next_page(
            sdk.Visit(place=place, worker=worker, arrived_at=now, able_to_answer=able)
        )
        if not isinstance(page, sdk.Page):
            return [_VISITS, _TURNED_AWAY]
        labels = self._recording.by_question
        answers = {each.key: labels[each.item, each.template][worker] for each in page.questions}
        site.record(sdk.Submission(place=place, worker=worker, answers=answers, submitted_at=now))
        return [_VISITS, _SHORT] if len(answers) < min(len(able), VISIT_QUESTIONS) else [_VISITS]
