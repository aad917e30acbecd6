"""A simulated market that stands in for another in a forecast, at that one's prices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from random import Random
from typing import ClassVar, Self

from pydantic import Field

from crowdpilot import sdk
from crowdpilot_adapters.mock.answerable import check_answerable
from crowdpilot_adapters.mock.crowd import SKILL_CONCENTRATION, CrowdOptions
from crowdpilot_adapters.mock.even_crowd import EvenCrowd, Traits
from crowdpilot_adapters.mock.market import ROUND_SECONDS, MockMarket, Turn
from crowdpilot_adapters.prolific.adapter import Prolific
from crowdpilot_adapters.simulation.desk import Asked, in_brief

#: More items than any forecast simulates.
_ITEMS_CHECKED = 2000


@dataclass(frozen=True)
class _SiteOfPages:
    """A visit that got no page has none to hand in."""

    site: sdk.Site

    def next_page(self, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
        return self.site.next_page(visit)

    def next_pages(self, visits: Sequence[sdk.Visit]) -> Sequence[sdk.Page | sdk.NoPage]:
        return self.site.next_pages(visits)

    def record(self, submission: sdk.Submission) -> None:
        if submission.answers:
            self.site.record(submission)


class _PayingArrivals(MockMarket):
    """Whoever finds no work uses up a place all the same."""

    def advance(self, site: sdk.Site) -> None:
        super().advance(_SiteOfPages(site))

    def _work_on(self, turn: Turn, page: Sequence[Asked], given: Mapping[str, str]) -> None:
        super()._work_on(turn, page, given)
        if not page:
            turn.answers = {}


class StandIn(sdk.Adapter):
    """Its items must be numbered from 0. Its workers never idle, so its clock means little."""

    crowd_note = "The crowd is simulated."

    market: ClassVar[sdk.Adapter]
    #: The market's own crowd, if that is simulated too.
    known_crowd: ClassVar[CrowdOptions | None]
    priced_page_size: ClassVar[int]

    workers: int = 1
    #: By question name: how it is answered, and any column that holds its answers.
    traits: dict[str, Traits] = Field(default_factory=dict)
    truth: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, real: sdk.Adapter, crowd: CrowdOptions | None, page_size: int) -> type[Self]:
        known = {"market": real, "known_crowd": crowd, "priced_page_size": page_size}
        return type(cls.__name__, (cls,), {"__module__": __name__, **known})

    @classmethod
    def usual_crowd(cls) -> dict[str, float]:
        """What to assume where nothing is stated."""
        crowd = cls.known_crowd or CrowdOptions()
        poll_seconds = ROUND_SECONDS if cls.known_crowd else cls.market.abilities.poll_seconds
        return {
            **crowd.model_dump(
                include={"skill", "difficulty", "spammers", "workers", "seconds_per_question"}
            ),
            "skill_concentration": SKILL_CONCENTRATION,
            "visits_per_hour": crowd.activity * 3600 / ROUND_SECONDS,
            "lost_pages": min(crowd.drop_outs + crowd.stragglers, 0.9),
            "poll_seconds": poll_seconds,
        }

    @classmethod
    def truth_columns(cls, templates: Iterable[str]) -> dict[str, str] | None:
        """By question name. None if the market's crowd is people."""
        if (crowd := cls.known_crowd) is None:
            return None
        return {name: column for name in templates if (column := crowd.truth_column(name))}

    @classmethod
    def pages_per_worker(cls) -> int | None:
        """The most that the market itself lets one worker take."""
        return cls.market.places_per_participant if isinstance(cls.market, Prolific) else None

    @property
    def abilities(self) -> sdk.Abilities:
        real = self.market.abilities
        return sdk.Abilities(
            hosted=real.hosted,
            extends=real.hosted,
            excludes=real.excludes,
            pays_arrivals=real.pays_arrivals,
            simulated=True,
            max_places=real.max_places,
            batch_size=2000,
        )

    @property
    def columns(self) -> Sequence[str]:
        return list(self.truth.values())

    def check(self, prospect: sdk.Prospect) -> None:
        items = dict(islice(prospect.items.items(), _ITEMS_CHECKED))
        check_answerable(CrowdOptions(truth=self.truth), prospect.templates, items)

    def quote_place(self, offer: sdk.Offer, places: int) -> int:
        return self.market.quote_place(replace(offer, page_size=self.priced_page_size), places)

    def quote_bonus(self, cents: int) -> int:
        return self.market.quote_bonus(cents)

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        kind = _PayingArrivals if self.abilities.pays_arrivals else MockMarket
        market = kind(self, context, self._options)
        market.crowd = EvenCrowd(self._options, context, self.traits)
        return market

    def imagine(
        self,
        templates: Mapping[str, sdk.QuestionKind],
        items: Mapping[str, sdk.Cells],
        asked: Sequence[tuple[str, str, int]],
        seed: int,
    ) -> list[str]:
        """What each (item, question name, worker number) would bring, outside any campaign."""
        subject = sdk.Subject(seed=seed, templates=templates, read_items=lambda _: items)
        crowd = EvenCrowd(self._options, subject, self.traits, first_turn=EvenCrowd.EVEN_TURNS // 2)
        known = crowd.given_truth((item, name) for item, name, _ in asked)
        given = {f"{item} {name}": truth for (item, name), truth in known.items()}
        workers, rng, said = list(crowd.workers.values()), Random(seed), []
        for item, name, number in asked:
            key = f"{item} {name}"
            page = [(key, item, name, in_brief(templates[name].form(items[item])))]
            said.append(crowd.answer(workers[number], page, given, rng)[key] or "")
        return said

    @property
    def _options(self) -> CrowdOptions:
        return CrowdOptions(workers=self.workers, truth=self.truth, drop_outs=0, stragglers=0)
