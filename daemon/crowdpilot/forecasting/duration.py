"""How long the full campaign takes to get a number of pages.

A sample's clock cannot be scaled: a crowd that is idle on 500 questions is the bottleneck on a
million. So the pages are those of the simulated run, and their time is that of a closed queue.
"""

import numpy as np

from crowdpilot import sdk
from crowdpilot.forecasting.crowd import Crowd
from crowdpilot.forecasting.plan import Plan
from crowdpilot.forecasting.result import Interval
from crowdpilot.forecasting.traits import DRAWS

#: How often workers come, against the mean: exponential, though nobody stays away for good.
_ACTIVITIES = np.maximum(-np.log(np.linspace(0.01, 0.99, 50)), 0.1)
#: The larger this is, the more the slower of the crowd and the waves alone sets the time.
_BOTTLENECK = 3
#: How far, as a log, runs on the mock stray from this queue.
_DOUBT_OF_QUEUE = 0.25
#: About how many pages a spammer does before being screened out.
_VISITS_TO_SCREEN = 3


class Clock:
    def __init__(self, plan: Plan, crowd: Crowd, rng: np.random.Generator) -> None:
        self._plan, self._crowd = plan, crowd
        usual = plan.stand_in.usual_crowd()
        self._lost, self._allowed = usual["lost_pages"], plan.offer.work_seconds
        work, poll = crowd.seconds_per_question * plan.page_questions, usual["poll_seconds"]
        # An abandoned page holds its place until the time allowed is up.
        self._turn = np.maximum(work + poll / 2, poll) + self._lost * self._allowed
        away = 3600 / crowd.visits_per_hour
        self._cycle = (away + work + self._lost * self._allowed) / (1 - self._lost)
        screens = plan.lineup.spec.trust.screen and crowd.is_closed
        self._screened = np.mean([it.spammers for it in crowd.traits.values()], axis=0) * screens
        self._wave_pages = _wave_pages(plan, rng)
        self._doubt = rng.lognormal(0, _DOUBT_OF_QUEUE, DRAWS)
        self._luck = rng.random(DRAWS)
        self._jitter = rng.normal(size=DRAWS)

    def seconds(self, pages: float) -> Interval:
        if pages <= 0:
            return Interval(0, 0, 0)
        visits = self._visits_each(pages)
        gone = self._screened * visits / (visits + _VISITS_TO_SCREEN)
        by_crowd = visits * self._cycle / (1 - gone)
        # Votes on one question are bought one after another.
        in_flight = min(self._wave_pages, self._plan.questions / self._plan.page_questions)
        by_waves = pages / in_flight * self._turn
        steady = (by_crowd**_BOTTLENECK + by_waves**_BOTTLENECK) ** (1 / _BOTTLENECK)
        # The end waits for the last page that is abandoned, if that is among the last few.
        pages_lost = self._lost * pages * np.minimum(self._allowed / steady, 1)
        since_lost = -np.log(1 - self._luck) / np.maximum(pages_lost, 1e-9)
        tail = self._allowed * np.maximum(1 - since_lost, 0)
        chance = np.exp(self._jitter / np.sqrt(pages + 4))
        return Interval.of((steady * chance + tail) * self._doubt)

    def _visits_each(self, pages: float) -> sdk.FloatArray:
        """How many times the average worker must have come, if the keenest stop at the cap."""
        load, cap = pages / self._crowd.workers, self._plan.limits.responses_per_worker
        if not (cap and self._crowd.is_closed):
            return load
        most = cap / self._plan.page_questions
        visits = np.concatenate([[0], most / _ACTIVITIES])
        loads = np.minimum(visits[:, None] * _ACTIVITIES, most).mean(axis=1)
        return np.asarray(np.interp(load, loads, visits), float)


def _wave_pages(plan: Plan, rng: np.random.Generator) -> float:
    """How many pages the campaign's policy keeps on the market at full size."""
    if plan.lineup.abilities.walk_in:
        return np.inf
    outlook = sdk.Outlook(
        offers={"": plan.offer},
        lift=lambda offer: offer,
        quote=lambda offer: plan.page_cents,
        questions=plan.questions,
        in_flight=0,
        read_history=lambda _: [],
        state=None,
        now=0,
        rng=rng,
    )
    return max(plan.lineup.policy.plan(outlook).responses / plan.offer.page_size, 1)
