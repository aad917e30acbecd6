"""The real tick under crashes, freezes and an unreliable market, all from one seed.

Every durable step, ours or the market's, is a write transaction. So the boundaries at which a
runner can be hurt are: before each, just before its commit, and after it.
"""

from collections import Counter
from contextlib import contextmanager
from random import Random

from crowdpilot import Campaign, InputError, sdk
from crowdpilot.campaign.draft import draft_from
from crowdpilot.control import loading
from crowdpilot.host import Host
from crowdpilot.loop.runtime import Engine
from crowdpilot.store.database import Database
from crowdpilot.store.lease import LEASE_SECONDS
from crowdpilot_plugins.controllers.fixed import Fixed
from tests.faults.campaigns import random_campaign
from tests.faults.witness import Witness, watched_mock
from tests.support import CAMPAIGN, item_rows, merged, offering, write_csv

MOST_TICKS = 2000


class Crash(BaseException):
    pass


class Generous(Fixed):
    """Asks for a bonus for every voter, over and over."""

    def decide(self, review):
        ruling = super().decide(review)
        voters = {review.workers[n] for sheet in review.sheets for n in sheet.evidence.workers}
        bonuses = [sdk.Bonus(worker, 3, "thanks") for worker in sorted(voters)]
        return sdk.Ruling(verdicts=ruling.verdicts, bonuses=bonuses)


class Process(Database):
    """One process's connection to the shared database, which can be hurt at any boundary."""

    def __init__(self, shared, at_boundary):
        vars(self).update(vars(shared))
        self.at_boundary = at_boundary
        self.dead = False

    @contextmanager
    def write(self):
        self._boundary(holding_lock=False)
        with super().write() as connection:
            yield connection
            self._boundary(holding_lock=True)
        self._boundary(holding_lock=False)

    def _boundary(self, holding_lock):
        if self.dead or self.at_boundary(holding_lock) == "crash":
            self.dead = True
            raise Crash


class Simulation:
    """`misfortune(boundary_number)` returns "crash", "freeze" or None."""

    def __init__(self, database, folder, name, changes, misfortune, seed=0, meddling=0.0):
        self.database = database
        self.misfortune = misfortune
        self.rng = Random(seed)
        self.meddling = meddling
        self.wall = 1_800_000_000.0
        self.boundaries = 0
        self.frozen = 0
        self.suffered = Counter()
        self.witness, adapter = self._watch_market()
        self.plugins = Host([offering(watched=adapter, generous=Generous)])

        write_csv(folder / "items.csv", item_rows(8))
        document = merged(
            merged(CAMPAIGN, changes), {"name": name, "market": {"adapter": "watched"}}
        )
        engine = Engine(database, self.plugins, lambda: self.wall)
        self.id, _ = loading.load(engine, draft_from(self.plugins, document, folder, name))
        self.requester = Campaign(engine, "", self.id)
        self.witness.watch(self.requester)

    def run(self):
        self.requester.start()
        runner = self._new_runner()
        for _ in range(MOST_TICKS):
            runner = self._tick(runner)
            status = self.requester.status()
            if status.busy:
                self._meddle(status)
            elif status.state in ("done", "cancelled") and not status.stuck:
                self.witness.check_the_end()
                return status
            else:
                self._help(status)
        raise AssertionError(f"the campaign never finished: {status}")

    def _watch_market(self):
        witness = Witness(self.database)
        return witness, watched_mock(witness)

    def _let_time_pass(self):
        self.wall += 1

    def _new_runner(self):
        process = Process(self.database, self._at_boundary)
        return Campaign(Engine(process, self.plugins, lambda: self.wall), "", self.id)

    def _tick(self, runner):
        try:
            runner.step()
        except Crash:
            self.wall += LEASE_SECONDS + 1
            runner = self._new_runner()
        self._let_time_pass()
        self.witness.check_money()
        return runner

    def _at_boundary(self, holding_lock):
        self.boundaries += 1
        fate = self.misfortune(self.boundaries)
        # A runner that freezes inside a transaction only makes the others wait.
        if fate == "freeze" and (holding_lock or self.frozen > 1):
            return None
        if fate:
            self.suffered[fate] += 1
        if fate == "freeze":
            self.frozen += 1
            self.wall += LEASE_SECONDS + 1
            other = self._new_runner()
            for _ in range(self.rng.choice([1, 2, 6])):
                other = self._tick(other)
            self.frozen -= 1
        return fate

    def _meddle(self, status):
        if self.rng.random() >= self.meddling or status.state != "running":
            return
        match self.rng.choice(["pause", "pause", "budget", "budget", "caps", "cancel"]):
            case "pause":
                self.requester.pause()
            case "cancel":
                self.requester.cancel()
            case "caps":
                self.requester.set_limits(responses_per_item=6, responses_per_worker=120)
            case "budget":
                cents = self.rng.randrange(status.budget_cents + 100)
                try:
                    self.requester.set_limits(budget=sdk.format_money(cents))
                except InputError:
                    assert cents < status.spent_cents + status.reserved_cents

    def _help(self, status):
        """Do what the status tells a requester to do. Nothing else may need one."""
        expected = "The requester", "request(s)", "Workers are owed", "usable response"
        assert status.stuck or any(each in status.reason for each in expected), status
        on_market = self.witness.keys_on_market()
        for request in status.stuck:
            if request.state == "owed":
                cents = status.budget_cents + status.owed_cents
                self.requester.set_limits(budget=sdk.format_money(cents))
            elif request.state == "in doubt" and request.key not in on_market:
                self.requester.settle(request.key, "resend")
            elif request.state == "in doubt" and request.description.startswith("Pay"):
                self.requester.settle(request.key, "paid")
        if status.state in ("paused", "done"):
            self.requester.resume()
        else:
            self.requester.cancel()


def random_misfortune(rng):
    crash_rate, freeze_rate = rng.choice([0, 0.005, 0.02]), rng.choice([0, 0.003, 0.01])

    def misfortune(boundary):
        draw = rng.random()
        return "crash" if draw < crash_rate else "freeze" if draw > 1 - freeze_rate else None

    return misfortune


@contextmanager
def repeatable(seed, changes):
    try:
        yield
    except BaseException as error:
        error.add_note(
            f"Repeat with: pytest tests/faults --first-schedule {seed} --schedules 1\n{changes}"
        )
        raise


def run_schedule(database, folder, seed):
    rng = Random(seed)
    changes = random_campaign(rng)
    simulation = Simulation(
        database, folder, f"seed-{seed}", changes, random_misfortune(rng), seed, meddling=0.03
    )
    with repeatable(seed, changes):
        simulation.run()
    return simulation
