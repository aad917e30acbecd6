"""A market that answers Deluge's yes or no questions from recorded lists of ticks."""

from random import Random

from crowdpilot import sdk
from crowdpilot_adapters.replay.market import Recording
from crowdpilot_adapters.simulation.desk import Desk, Listing
from crowdpilot_adapters.simulation.market import BookedMarket
from crowdpilot_plugins.workflows.taxonomy.deluge import Deluge
from crowdpilot_plugins.workflows.taxonomy.labeller import NO, YES


class Ticks(sdk.Adapter):
    """As in a posted replay, each ask gets a random worker who is new to that item and label."""

    responses: sdk.CampaignPath

    @property
    def abilities(self) -> sdk.Abilities:
        return sdk.Abilities(excludes=False, simulated=True, max_page_size=1, batch_size=2000)

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        return _TicksMarket(self, context)


class _TicksMarket(BookedMarket):
    def __init__(self, adapter: Ticks, context: sdk.MarketContext) -> None:
        super().__init__(adapter, context)
        recording = Recording(adapter.responses, None, context.templates)
        self._ticks = {item: it for (item, _), it in recording.by_question.items()}

    def crowd_is_gone(self, desk: Desk) -> bool:
        return False

    def advance(self, site: sdk.Site) -> None:
        with self.desk(writing=False) as desk:
            keys = [it.questions[0][0] for it in desk.open_listings()]
        cells = self.context.read_questions(keys)
        with self.desk() as desk:
            desk.totals.clock += 60
            for listing in list(desk.open_listings()):
                self._fill(desk, listing, cells[listing.questions[0][0]][Deluge.column])

    def _fill(self, desk: Desk, listing: Listing, label: str) -> None:
        ((key, item, _, _),) = listing.questions
        ticks = self._ticks[item]
        workers = Random(f"{self.context.seed} {item} {label}").sample(sorted(ticks), len(ticks))
        for worker in [it for it in workers if it not in listing.barred][: listing.vacancies]:
            submission = sdk.Submission(
                place=f"{listing.number}-{listing.submitted}",
                worker=worker,
                posting=listing.key,
                answers={key: YES if label in ticks[worker].split(sdk.SEPARATOR) else NO},
                submitted_at=desk.totals.clock,
            )
            desk.accept(listing, submission)
        desk.close(listing, unfillable=listing.vacancies > 0)


class Plugin:
    @sdk.hookimpl
    def register_adapters(self) -> list[sdk.Entry]:
        return [sdk.Entry("ticks", "Yes or no votes from recorded ticks.", Ticks)]
