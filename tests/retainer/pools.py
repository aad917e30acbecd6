"""Pools on a clock that the test moves, with the simulated crowd or with workers that it plays."""

import sqlalchemy as sa

from benchmarks.retainer.world import World
from crowdpilot import sdk
from crowdpilot.loop.pool.lobby import Lobby
from crowdpilot.store import outbox
from crowdpilot.store.tables import ledger, postings
from tests.support import CAMPAIGN, PERFECT_CROWD, merged, toml

#: A cent a second, and no fee, so that pay can be read off the clock.
POOL = {
    "name": "test",
    "market": {
        **CAMPAIGN["market"],
        **PERFECT_CROWD,
        "mode": "timed",
        "fee_percent": 0,
        "timing": {"recruit_time": "20s", "missed_alerts": 0},
    },
    "retainer": {"wage": "36.00", "shift": "5m", "heartbeat": "10s"},
    "policy": {"size": 3},
    "limits": {"budget": "100.00"},
}
ASKING = {"question": CAMPAIGN["question"], "controller": {"name": "fixed", "votes": 1}}
#: Its own workers never come.
DESERTED = {"market": {"timing": {"recruit_time": "99999d"}}}


class Pools(World):
    def __init__(self, project):
        super().__init__(project.workspace(), project.folder)

    def own(self, *changes):
        document = POOL | ASKING
        for each in changes:
            document = merged(document, each)
        campaign = self.start(document)
        self.wait(0)
        return campaign

    def shared(self, changes=None):
        document = merged(POOL, {"name": "pool", **(changes or {})})
        lines = (f"{key} = {toml(value)}\n" for key, value in document.items())
        (self.folder / "pool.toml").write_text("".join(lines))
        return self.start(document)

    def member(self, name, **changes):
        usual = {"name": name, "retainer": {"pool": "pool.toml"}, "limits": {"budget": "10.00"}}
        return self.start(merged(usual | ASKING, changes))

    def answer(self, campaign, text, within=60):
        inquiry = campaign.inquire({"text": text}, within)
        self.wait(within, until=inquiry.is_over)
        return inquiry.reply()

    def rows(self, query):
        with self.workspace.engine.database.read() as connection:
            return connection.execute(query).all()

    def paid(self, campaign, kind):
        """By worker."""
        own = ledger.c.campaign_id == campaign.id, ledger.c.kind == kind
        query = sa.select(ledger.c.worker, sa.func.sum(ledger.c.spent_cents)).where(*own)
        return dict(self.rows(query.group_by(ledger.c.worker)))

    def owed(self, campaign, purpose):
        """By worker, the payments that are queued."""
        with campaign.reading() as (view, _):
            intents = map(outbox.decode, view.rows(outbox.UNSETTLED))
        return {it.worker: it.cents for it in intents if getattr(it, "bonus_for", "") == purpose}


class Played:
    """A worker at the lobby, who does only what the test says."""

    def __init__(self, world, campaign, name):
        self.world, self.lobby = world, Lobby(world.workspace.engine, campaign.id)
        ((posting,),) = world.rows(sa.select(postings.c.key).where(postings.c.state == "open"))
        self.who = {"place": f"place-{name}", "worker": name, "posting": posting}
        self.beat()

    def beat(self, **more):
        self.sees = self.lobby.next_page(sdk.Visit(**self.who, arrived_at=self.world.now, **more))
        return self.sees

    def come_back(self):
        return self.beat(answers_alert=True)

    def hand_in(self, value):
        answers = {question.key: value for question in self.sees.questions}
        self.lobby.record(sdk.Submission(**self.who, answers=answers, submitted_at=self.world.now))


def pass_time(world, seconds, beating):
    for _ in range(seconds // 5):
        world.wait(5)
        for each in beating:
            each.beat()
