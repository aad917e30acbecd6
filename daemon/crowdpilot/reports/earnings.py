"""What one place has earned its worker, to show them as they leave."""

from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import collect
from crowdpilot.loop.pool import seats
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store.tables import postings, submissions
from crowdpilot.store.view import View

#: An hourly rate over less time than this would mean nothing.
_LEAST_SECONDS = 5

_REWARD = sa.select(postings.c.offer["reward_cents"].as_integer()).where(
    postings.c.key == sa.bindparam("posting")
)
_SECONDS = sa.select(submissions.c.seconds).where(submissions.c.key == sa.bindparam("page"))


@dataclass(frozen=True)
class Earnings:
    cents: int
    seconds: float

    @property
    def hourly_cents(self) -> int | None:
        return round(self.cents * 3600 / self.seconds) if self.seconds >= _LEAST_SECONDS else None


def read_earnings(view: View, runtime: Runtime, arrival: sdk.Arrival) -> Earnings | None:
    """None if the place was unpaid, or nothing was done on it."""
    key = collect.submission_key(runtime, arrival.place or "", arrival.worker)
    cents = view.execute(_REWARD, posting=arrival.posting).scalar() or 0
    seconds = view.execute(_SECONDS, page=key).scalar() or 0
    for seat in seats.read(view, [key]).values() if cents and view.campaign.pool_id else ():
        cents = cents * (seat.ending != seats.Ending.STOPPED) + seats.earned_cents(seat)
        seconds += seats.waited_seconds(seat)
    return Earnings(cents, seconds) if cents and seconds else None
