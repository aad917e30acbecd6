from collections.abc import Sequence
from itertools import islice

from crowdpilot.sdk import Assignment, OpenAsks, Router, Visitor


class MostValuable(Router):
    shortlist = 1

    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        queue = iter(asks.questions.tolist())
        # Sorting a page keeps the questions about one item together.
        return Assignment(
            pages={each.worker: sorted(islice(queue, each.room)) for each in visitors}
        )
