"""Simulated participants: who comes, and how each visit ends."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random
from typing import Literal, Protocol
from urllib.parse import parse_qsl, urlsplit

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.mock import crowd as mock
from crowdpilot_adapters.prolific.fake.platform import (
    Participant,
    Platform,
    RequestError,
    Submission,
)
from crowdpilot_adapters.simulation.desk import as_asked

#: Gives the place back undone; leaves it to time out; does the work but never goes back with the
#: code; does the work and gives the place back; does the work after timing out.
Lapse = Literal["returns", "abandons", "forgets", "works and returns", "is late"]
#: Goes on with a visit. True once it has ended with a code, False if without, None to be called
#: again.
Progress = Callable[[], bool | None]

_ID_START = "5e"
_COUNTRIES = {"United Kingdom": 40, "United States": 40, "Germany": 10, "South Africa": 10}


class Visitor(Protocol):
    def __call__(self, participant: Participant, link: str) -> Progress:
        """Follow a study's link."""


@dataclass(frozen=True)
class _Stay:
    submission: Submission
    go_on: Progress
    lapse: Lapse | None


class Crowd:
    def __init__(self, platform: Platform, size: int = 200, seed: int = 0) -> None:
        self._platform, self._random = platform, Random(f"participants {seed}")
        #: The share of visits with each.
        self.lapses: Mapping[Lapse, float] = {"returns": 0.03, "forgets": 0.02}
        self.participants = [self._recruit(number) for number in range(size)]
        self._keenness = list(accumulate(0.1 + self._random.expovariate(1) for _ in range(size)))
        self._stays: list[_Stay] = []

    def step(self, visitor: Visitor, arrivals: int) -> None:
        """Go on with the visits that are under way, then let participants look for a study."""
        platform = self._platform
        with platform.lock:
            platform.keep_time()
        self._stays = [each for each in self._stays if not self._has_ended(each)]
        busy = {each.submission.participant for each in self._stays}
        coming = self._random.choices(self.participants, cum_weights=self._keenness, k=arrivals)
        for participant in dict.fromkeys(each for each in coming if each.id not in busy):
            with platform.lock:
                if not (studies := platform.open_to(participant)):
                    continue
                submission = platform.start(participant, studies[0])
            shares = [*self.lapses.values(), max(1 - sum(self.lapses.values()), 0)]
            (lapse,) = self._random.choices([*self.lapses, None], shares)
            self._stays.append(
                _Stay(submission, visitor(participant, platform.link(submission)), lapse)
            )

    def _has_ended(self, stay: _Stay) -> bool:
        platform, submission = self._platform, stay.submission
        if stay.lapse == "abandons":
            return True
        if stay.lapse == "is late" and submission.status == "ACTIVE":
            return False
        if (has_code := stay.lapse != "returns" and stay.go_on()) is None:
            return False
        # Prolific turns away a code that comes too late.
        with platform.lock, suppress(RequestError):
            if not has_code or stay.lapse == "works and returns":
                platform.give_back(submission)
            elif stay.lapse != "forgets":
                platform.complete(submission, submission.study.terms["completion_codes"][0]["code"])
        return True

    def _recruit(self, number: int) -> Participant:
        (country,) = self._random.choices(list(_COUNTRIES), list(_COUNTRIES.values()))
        languages = ("English", "German") if country == "Germany" else ("English",)
        approval_rate = max(100 - int(self._random.expovariate(0.5)), 80)
        return Participant(f"{_ID_START}{number:022x}", country, languages, approval_rate)


#: A participant's answers to a page, by question key.
Answering = Callable[[Participant, Sequence[sdk.PageQuestion]], Mapping[str, JsonValue]]


def answering_as(crowd: mock.Crowd) -> Answering:
    """The nth participant answers as the mock market's nth worker would."""
    workers, random = list(crowd.workers.values()), Random(f"answers {crowd.seed}")

    def answer(who: Participant, page: Sequence[sdk.PageQuestion]) -> Mapping[str, JsonValue]:
        asked, worker = as_asked(page), workers[int(who.id.removeprefix(_ID_START), 16)]
        return crowd.answer(worker, asked, crowd.truths(asked), random)

    return answer


@dataclass(frozen=True)
class DirectVisitor:
    """Makes the work site's own calls, with no web server in between."""

    market: sdk.Market
    site: sdk.Site
    clock: Callable[[], float]
    answer: Answering
    #: As in `Visit`.
    able_to_answer: Sequence[tuple[str, str]] | None = None

    def __call__(self, participant: Participant, link: str) -> Progress:
        try:
            arrival = self.market.greet(dict(parse_qsl(urlsplit(link).query)))
        except (sdk.InputError, sdk.MarketUnavailableError):
            arrival = None
        if not (arrival and arrival.place):
            return lambda: False
        worker, place, now = arrival.worker, arrival.place, self.clock()
        visit = sdk.Visit(
            place=place,
            worker=worker,
            posting=arrival.posting,
            arrived_at=now,
            able_to_answer=self.able_to_answer,
        )
        if isinstance(page := self.site.next_page(visit), sdk.NoPage):
            return lambda: True
        answers = self.answer(participant, page.questions)
        work = sdk.Submission(place=place, worker=worker, answers=answers, submitted_at=now)

        def hand_in() -> bool:
            self.site.record(replace(work, submitted_at=self.clock()))
            return True

        return hand_in
