"""A fake Prolific whose traffic is checked, and a campaign on it with a clock of its own."""

from contextlib import contextmanager

from crowdpilot.control import steering
from crowdpilot.loop.site import WorkSite
from crowdpilot_adapters.prolific.fake.crowd import DirectVisitor
from crowdpilot_adapters.prolific.fake.platform import Participant
from crowdpilot_adapters.prolific.fake.server import serving
from tests.prolific import openapi
from tests.support import runtime_of

SITE = "https://work.example.org"
TERMS = {"adapter": "prolific", "workers": None, "reward": "0.70", "poll_every": "10s"}


@contextmanager
def checked_fake(platform=None):
    """Its `traffic` lists each request that reached it, with the reply."""
    with serving(platform) as server:
        server.traffic = []
        server.observer = lambda *exchange: server.traffic.append(exchange)
        yield server
    if openapi.FILE.exists():
        for request, reply in server.traffic:
            assert not (found := openapi.departures(request, reply)), (request, found)


def first_options(participant, questions):
    return {each.key: each.form.options[0] for each in questions}


class Scene:
    """One vote each on pages of five. Participants are moved by hand, and so is the clock."""

    def __init__(self, project, fake):
        self.project, self.fake, self.platform = project, fake, fake.platform
        self.now = 1_800_000_000.0
        self.platform.clock = lambda: self.now

    def start(self, items=5, retainer=None, **market):
        self.project.items(items)
        self.campaign = self.project.load(
            market={**TERMS, "endpoint_url": self.fake.url, **market},
            retainer=retainer,
            controller={"name": "fixed", "votes": 1},
            aggregator={"name": "majority"},
        )
        self.engine = self.campaign._engine
        self.engine.wall = lambda: self.now
        steering.move_site(self.engine, self.campaign.id, SITE)
        self.campaign.start()
        return self.tick()

    @property
    def market(self):
        return runtime_of(self.campaign).market

    @property
    def study(self):
        return list(self.platform.studies.values())[-1]

    def tick(self, times=1, seconds=40):
        for _ in range(times):
            self.now += seconds
            status = self.campaign.step()
        return status

    def finish(self):
        for _ in range(100):
            if not (status := self.tick()).busy:
                return status
        raise AssertionError(f"still waiting at {status}")

    def newcomer(self):
        return Participant(self.platform.new_id())

    def arrive(self):
        """Return the submission, and what hands its page in."""
        participant = self.newcomer()
        submission = self.platform.start(participant, self.study)
        site = WorkSite(self.engine, self.campaign.id)
        visitor = DirectVisitor(self.market, site, lambda: self.now, first_options)
        return submission, visitor(participant, self.platform.link(submission))

    def work(self):
        submission, hand_in = self.arrive()
        self.now += 30
        hand_in()
        return submission

    def fail_once(self, fault, method, ending):
        def choose(request):
            if request.method == method and request.path.endswith(ending):
                self.fake.faults = lambda _: None
                return fault
            return None

        self.fake.faults = choose

    def paid(self, submission):
        """By the fake's own books."""
        payments = (it for it in self.platform.payments if it.submission is submission)
        return [("bonus" if it.is_bonus else "reward", it.cents) for it in payments]

    def check_books(self):
        status = self.campaign.status()
        assert status.spent_cents == sum(each.cost_cents for each in self.platform.payments)
        assert (status.reserved_cents, self.platform.committed_cents) == (0, 0)
        assert self.campaign.audit().problems == []
