"""The promises, checked from the market's books and raw rows, not from the daemon's counters."""

import json
from collections import Counter

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot_adapters.mock.adapter import Mock
from crowdpilot_adapters.mock.faults import FaultyMarket
from tests.support import runtime_of

#: With its fee. Any other charge is a reward.
BONUS_CENTS = 4

_RESPONSES = sa.text("""
    SELECT q.key, w.key, r.value, r.flag FROM response r
    JOIN stage s ON s.id = r.stage_id
    JOIN question q ON q.stage_id = s.id AND q.number = r.question
    JOIN worker w ON w.campaign_id = s.campaign_id AND w.number = r.worker
    WHERE s.campaign_id = :id
""")

_OWN_JUDGES = sa.text("""
    SELECT 1 FROM response r JOIN stage s ON s.id = r.stage_id
    JOIN bar b ON b.stage_id = s.id AND b.question = r.question AND b.worker = r.worker
    WHERE s.campaign_id = :id AND r.flag IS NULL
""")


class ViolationError(BaseException):
    """Not an Exception, which the daemon would take for a plugin's and contain."""


def require(condition, promise):
    if not condition:
        raise ViolationError(promise)


class WatchedSite:
    def __init__(self, site, witness):
        self.site, self.witness = site, witness

    def next_page(self, visit):
        page = self.site.next_page(visit)
        if isinstance(page, sdk.Page):
            self.witness.saw_page(visit, page)
        return page

    def record(self, submission):
        self.witness.handed_in[submission.place, submission.worker] = submission
        self.site.record(submission)


def watched_mock(witness):
    class WatchedMarket(FaultyMarket):
        def advance(self, site):
            witness.check_offers()
            super().advance(WatchedSite(site, witness))

    class WatchedMock(Mock):
        def connect(self, context):
            market = WatchedMarket(self, context, self, self.faults)
            market.deduplicates = self.deduplicates
            return market

    return WatchedMock


class Witness:
    def __init__(self, database):
        self.database = database
        #: On a hosted market: what workers handed to the site.
        self.handed_in = {}
        self.pages = set()

    def watch(self, campaign):
        self.campaign = campaign
        self.market = runtime_of(campaign).market
        self.is_workflow = any(it.workflow for it in runtime_of(campaign).lineup.chain)

    def responses(self):
        with self.database.read() as connection:
            return connection.execute(_RESPONSES, {"id": self.campaign.id}).all()

    def counted(self):
        return [(question, worker) for question, worker, _, flag in self.responses() if not flag]

    def listings(self):
        with self.market.desk(writing=False) as desk:
            return list(desk.open_listings())

    def keys_on_market(self):
        statement = self.market.statement()
        return {*statement.postings, *(charge.key for charge in statement.charges)}

    def check_money(self):
        """Whatever the market has charged, or could yet, fits the budget."""
        statement = self.market.statement()
        with self.market.desk(writing=False) as desk:
            worked = sum(desk.books.scan("work/").values())
        on_offer = sum((it.vacancies + it.working) * it.place_cents for it in self.listings())
        bonuses = sum(it.cents for it in statement.charges if it.cents == BONUS_CENTS)
        require(worked + on_offer + bonuses <= self.campaign.status().budget_cents, "over budget")
        paid = Counter(
            (charge.worker, charge.place if charge.cents != BONUS_CENTS else "bonus")
            for charge in statement.charges
        )
        require(set(paid.values()) <= {1}, "paid twice")
        require(len(set(statement.postings)) == len(statement.postings), "posted twice")

    def check_offers(self):
        """On a posted market, answers so far and places still open stay within the caps."""
        offered = Counter(question for question, _ in self.counted())
        for listing in self.listings():
            offered.update(
                {question[0]: listing.vacancies + listing.working for question in listing.questions}
            )
        status = self.campaign.status()
        require(
            max(offered.values(), default=0) <= status.responses_per_item,
            "offered past an item's cap",
        )
        require(offered.total() <= (status.response_cap or 10**9), "offered past the total cap")

    def saw_page(self, visit, page):
        """On a hosted market, the same for each lease, by the rows just written."""
        with self.database.read() as connection:
            leases = connection.execute(
                sa.text(
                    "SELECT p.key, p.question_keys, w.key FROM page p JOIN stage s ON s.id = "
                    "p.stage_id "
                    "JOIN worker w ON w.campaign_id = s.campaign_id AND w.number = p.worker "
                    "WHERE s.campaign_id = :id AND p.slots > 0"
                ).columns(question_keys=sa.JSON),
                {"id": self.campaign.id},
            ).all()
        if page.key in self.pages:
            return
        self.pages.add(page.key)
        held = [(question, worker) for _, keys, worker in leases for question in keys]
        pairs, status = self.counted() + held, self.campaign.status()
        by_question = Counter(question for question, _ in pairs)
        for question in page.questions:
            require(
                by_question[question.key] <= status.responses_per_item, "offered past an item's cap"
            )
        mine = [pair for pair in pairs if pair[1] == visit.worker]
        require(len(mine) <= status.responses_per_worker, "offered past a worker's cap")

    def check_settled(self):
        """Return all the work by place and worker, and what the market has charged."""
        statement = self.market.statement()
        require(not statement.open_postings, "an orphaned posting")
        rewarded = {
            (charge.place, charge.worker)
            for charge in statement.charges
            if charge.cents != BONUS_CENTS
        }
        work = {(each.place, each.worker): each for each in statement.submissions} | self.handed_in
        require(rewarded == work.keys(), "left unpaid")
        return work, sum(charge.cents for charge in statement.charges)

    def check_the_end(self):
        self.check_money()
        work, charged_cents = self.check_settled()
        status, counted = self.campaign.status(), self.counted()
        said = Counter(
            (key, each.worker, json.dumps(value))
            for each in work.values()
            for key, value in (each.answers or {}).items()
        )
        stored = Counter(tuple(row[:3]) for row in self.responses())
        if self.is_workflow:
            # A choice among sides is stored by number, and a text tidied.
            said, stored = (Counter(it[:2] for it in each.elements()) for each in (said, stored))
        require(said == stored, "a lost response")
        with self.database.read() as connection:
            own_judges = connection.execute(_OWN_JUDGES, {"id": self.campaign.id}).all()
        require(not own_judges, "someone judged their own work")

        require(len(set(counted)) == len(counted) == status.responses, "counted twice")
        for position, cap in [(0, status.responses_per_item), (1, status.responses_per_worker)]:
            require(
                max(Counter(pair[position] for pair in counted).values(), default=0) <= cap,
                "counted past a cap",
            )
        require(len(counted) <= (status.response_cap or 10**9), "counted past the total cap")

        require(status.spent_cents == charged_cents, "the ledger differs")
        require(
            (status.reserved_cents, status.owed_cents, status.pending) == (0, 0, 0),
            "something is still held",
        )
        require(self.campaign.audit().problems == [], "the audit fails")
