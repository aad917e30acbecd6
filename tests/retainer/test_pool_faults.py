"""Pools under crashes and frozen runners, checked against the market's books."""

from collections import Counter
from contextlib import suppress
from random import Random

import pytest
import sqlalchemy as sa

from crowdpilot import InputError
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.tick import tick
from crowdpilot.store.lease import LEASE_SECONDS
from crowdpilot.store.tables import seats
from tests.faults.simulation import Crash, Process
from tests.retainer.pools import Pools
from tests.support import statement_of

ROUGH = {
    "market": {
        "drop_outs": 0.1,
        "stragglers": 0.1,
        "time_allowed": "2m",
        "timing": {"missed_alerts": 0.2},
    },
    "retainer": {"wage": "9.00", "shift": "3m", "heartbeat": "30s"},
    "policy": {"size": 2},
}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--schedules") // 50))


class Unlucky(Pools):
    def __init__(self, project, rng):
        super().__init__(project)
        self.rng, self.engine, self.is_frozen = rng, None, False
        self.tick = self._tick

    def _tick(self, campaign_id):
        own = self.workspace.engine
        self.engine = self.engine or Engine(
            Process(own.database, self._fate), own.plugins, own.wall
        )
        try:
            tick(self.engine, campaign_id)
        except Crash:
            self.engine = None
            self.now += LEASE_SECONDS + 1

    def _fate(self, holding_lock):
        draw = self.rng.random()
        if draw > 0.998 and not (holding_lock or self.is_frozen):
            self.is_frozen, self.engine = True, None
            self.now += LEASE_SECONDS + 1
            self.wait(30)
            self.is_frozen = False
        return "crash" if draw < 0.004 else None


def test_no_shift_is_unpaid_paid_twice_or_over_budget(local, seed):
    rng, terms = Random(seed), ROUGH | {"seed": seed}
    world, budget = Unlucky(local, rng), rng.choice([300, 3000])
    terms["limits"] = {"budget": f"{budget / 100:.2f}"}
    terms["policy"] = ROUGH["policy"] | {"precruit": rng.choice([None, None, 0])}
    pool = world.shared(terms) if seed % 2 else world.own(terms, {"controller": {"votes": 2}})
    asked = [world.member(name, limits={"budget": "0.70"}) for name in "ab"] if seed % 2 else [pool]
    for number in range(12):
        world.wait(rng.expovariate(1 / 40))
        # Once a budget is spent, items are refused.
        with suppress(InputError):
            rng.choice(asked).inquire({"text": str(number)}, 60)
    campaigns = world.workspace.campaigns()
    for each in campaigns:
        each.cancel()
    world.wait(3600)

    statement, statuses = statement_of(pool), [each.status() for each in campaigns]
    charged = Counter()
    for charge in statement.charges:
        charged[charge.place] += charge.cents
    due = Counter({each.place: 20 for each in statement.submissions})
    for seat in world.rows(sa.select(seats)):
        waited = min(seat.waited_until - seat.joined_at, 180)
        assert charged.pop(seat.place, 0) - due.pop(seat.place, 0) == pytest.approx(
            waited / 4 + 0.5, abs=0.501
        )
    assert charged == due
    assert sum(it.spent_cents for it in statuses) == sum(it.cents for it in statement.charges)
    assert not statement.open_postings
    for each, status in zip(campaigns, statuses, strict=True):
        assert (status.busy, status.reserved_cents, status.pending) == (False, 0, 0)
        assert status.spent_cents <= status.budget_cents
        assert each.audit().problems == []
