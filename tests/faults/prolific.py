"""The same simulation on Prolific's fake, with a witness that reads the fake's own books."""

from collections import Counter
from contextlib import suppress
from random import Random

from crowdpilot import InputError, sdk
from crowdpilot.control import steering
from crowdpilot.loop.site import WorkSite
from crowdpilot_adapters.mock import crowd as mock
from crowdpilot_adapters.prolific.adapter import Prolific
from crowdpilot_adapters.prolific.fake.crowd import Crowd, DirectVisitor, answering_as
from crowdpilot_adapters.prolific.fake.server import Faults
from crowdpilot_adapters.prolific.market import ProlificMarket
from tests.faults.campaigns import random_campaign
from tests.faults.simulation import Simulation, random_misfortune, repeatable
from tests.faults.witness import WatchedSite, Witness, require
from tests.prolific.fakes import SITE, TERMS, checked_fake
from tests.support import runtime_of

PARTICIPANTS = 40
NETWORK_FAULTS = ("throttle", "lose_request", "lose_reply", "delay")
LAPSES = ("returns", "abandons", "forgets", "works and returns", "is late")


class ProlificWitness(Witness):
    def __init__(self, database, platform):
        super().__init__(database)
        self.platform = platform
        #: By key, each payment and message that the daemon has asked for.
        self.asked = {}

    def keys_on_market(self):
        """This requester never looks, and always says to send again."""
        return set()

    def wanted(self):
        return Counter(
            (it.place, it.cents) for it in self.asked.values() if isinstance(it, sdk.Pay)
        )

    def paid(self):
        return Counter((each.submission.id, each.cents) for each in self.platform.payments)

    def charged_cents(self):
        return sum(each.cost_cents for each in self.platform.payments)

    def check_money(self):
        platform, budget = self.platform, self.campaign.status().budget_cents
        require(self.charged_cents() <= budget, "over budget")
        # Prolific resells a place that it took back, even if its page then comes in.
        taken_back = sum(
            platform.cost(each.study.terms["reward"])
            for each in (platform.submissions[place] for place, _ in self.handed_in)
            if each.status in ("TIMED-OUT", "RETURNED")
        )
        at_stake = self.charged_cents() + platform.committed_cents
        require(at_stake - taken_back <= budget, "over budget, with what is on offer")
        require(self.paid() <= self.wanted(), "paid twice")
        studies = [it for it in platform.studies.values() if it.state != "UNPUBLISHED"]
        require(len({it.terms["internal_name"] for it in studies}) == len(studies), "posted twice")
        require(
            len({it["body"] for it in platform.messages}) == len(platform.messages), "said twice"
        )

    def check_settled(self):
        platform = self.platform
        require(
            all(
                it.status == "COMPLETED" or it.state == "UNPUBLISHED"
                for it in platform.studies.values()
            ),
            "an orphaned posting",
        )
        finished = {it.id for it in platform.submissions.values() if it.completed_at}
        rewards = [it for it in self.asked.values() if isinstance(it, sdk.Pay) and not it.bonus_for]
        owed = finished | {place for place, _ in self.handed_in}
        require(sorted(it.place for it in rewards) == sorted(owed), "left unpaid")
        require(self.paid() == self.wanted(), "left unpaid")
        return self.handed_in, self.charged_cents()


class OnProlific(Simulation):
    def __init__(self, fake, rng, *arguments, **options):
        self.fake, self.platform, self.answering = fake, fake.platform, {}
        self.platform.clock = lambda: self.wall
        self.platform.bonus_seconds = rng.choice([0, 100, 600])
        self.platform.takes_researchers_codes = rng.random() < 0.7
        self.crowd = Crowd(self.platform, PARTICIPANTS, rng.randrange(10**6))
        self.crowd.lapses = {name: rng.choice([0, 0.05, 0.12]) for name in LAPSES}
        usual = Faults({name: rng.choice([0, 0, 0.02, 0.05]) for name in NETWORK_FAULTS}, rng)
        worse = Faults({"lose_reply": 0.35, "lose_request": 0.1, "delay": 0.1}, rng)
        unrepeatable = "/pay/", "v1/studies/", "/messages/"
        self.faults = lambda it: (
            worse if it.method == "POST" and it.path.endswith(unrepeatable) else usual
        )(it)
        super().__init__(*arguments, **options)
        steering.move_site(self.requester._engine, self.id, SITE)

    def _watch_market(self):
        witness = ProlificWitness(self.database, self.platform)

        class WatchedMarket(ProlificMarket):
            def perform(self, intents):
                witness.asked |= {each.key: each for each in intents}
                return super().perform(intents)

        class WatchedProlific(Prolific):
            def connect(self, context):
                return WatchedMarket(self, context)

        return witness, WatchedProlific

    def _tick(self, runner):
        self.fake.faults = self.faults
        runner = super()._tick(runner)
        # The witness's own audit must get through.
        self.fake.faults = self.faults if self.frozen else lambda _: None
        return runner

    def _let_time_pass(self):
        self.wall += 75
        runtime = runtime_of(self.requester)
        if (stage := runtime.lineup.position) not in self.answering:
            options = mock.CrowdOptions(workers=PARTICIPANTS, skips=0.05)
            self.answering[stage] = answering_as(mock.Crowd(options, runtime._context("")))
        site = WatchedSite(WorkSite(runtime.engine, self.id), self.witness)
        self.crowd.step(
            DirectVisitor(runtime.market, site, lambda: self.wall, self.answering[stage]), 6
        )
        self.fake.deliver_delayed()

    def _meddle(self, status):
        if status.state == "paused" and any(each.state == "owed" for each in status.stuck):
            self._help(status)
        elif status.state == "running" and self.rng.random() < 0.15:
            # Always the same amount, so that one submission gets several alike.
            with suppress(InputError):
                self.requester.bonus("0.03", f"Thanks {self.boundaries}", self._someone())
                self.requester.message(f"Hello {self.boundaries}", self._someone())
        else:
            super()._meddle(status)

    def _someone(self):
        return [worker for _, worker in self.witness.handed_in][:1]

    def _help(self, status):
        # A live market never says that its crowd is used up.
        if "whole lifetime" in status.reason and not status.stuck:
            self.requester.cancel()
        else:
            super()._help(status)


def run_schedule(database, folder, seed):
    rng = Random(f"prolific {seed}")
    changes = random_campaign(rng)
    with checked_fake() as fake:
        changes["market"] = {
            **TERMS,
            "endpoint_url": fake.url,
            "reward": rng.choice(["0.14", "0.30"]),
            "page_size": rng.choice([2, 4]),
            "places_per_participant": rng.choice([1, 3]),
            "time_allowed": "7m",
            "lifetime": rng.choice(["20m", "1h"]),
        }
        simulation = OnProlific(
            fake,
            rng,
            database,
            folder,
            f"prolific-{seed}",
            changes,
            random_misfortune(rng),
            seed,
            0.03,
        )
        with repeatable(seed, changes):
            simulation.ending = simulation.run().state
    return simulation
