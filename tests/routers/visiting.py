"""A volunteer campaign whose visitors a test plays, one at a time."""

from collections import Counter
from itertools import count

import numpy as np

from crowdpilot import sdk
from crowdpilot.loop.site import WorkSite
from tests.support import runtime_of

OPTIONS = ("yes", "no")


class Hall:
    """Item n is called "n", and its right answer is `OPTIONS[n % 2]`."""

    def __init__(self, project, router, items, votes=3, columns=None, **tables):
        columns = columns or {}
        rows = ([n, f"Text {n}", *(each[n] for each in columns.values())] for n in range(items))
        project.items([["id", "text", *columns], *rows])
        document = {
            "market": {"adapter": "volunteer", "reward": None, "workers": None, "page_size": 10},
            "limits": {"budget": None},
            "controller": {"name": "fixed", "votes": votes},
            "aggregator": {"name": "weighted-vote"},
            "trust": {"screen": False},
            "router": router,
        }
        for name, table in tables.items():
            document[name] = document.get(name, {}) | table
        self.campaign = project.start(**document)
        self.campaign.step()
        engine = runtime_of(self.campaign).engine
        self.site, self.now = WorkSite(engine, self.campaign.id), engine.wall()
        self.rng, self._places = np.random.default_rng(0), count()
        #: Each response's worker and item, oldest first.
        self.given = []

    def look(self, worker):
        """Take a page and keep it. Return its items."""
        self._place = str(next(self._places))
        page = self.site.next_page(sdk.Visit(place=self._place, worker=worker, arrived_at=self.now))
        self._keys = {int(each.item): each.key for each in getattr(page, "questions", ())}
        return list(self._keys)

    def work(self, worker, accuracy=1.0):
        """Take a page and answer it. `accuracy` is one chance, or one for each item."""
        items, answers = self.look(worker), {}
        for item, key in self._keys.items():
            chance = accuracy[item] if np.ndim(accuracy) else accuracy
            answers[key] = OPTIONS[(item + (self.rng.random() >= chance)) % 2]
        if items:
            self.site.record(
                sdk.Submission(
                    place=self._place, worker=worker, answers=answers, submitted_at=self.now
                )
            )
        self.given += [(worker, item) for item in items]
        return items

    def rounds(self, crowd, times):
        """Everyone in `crowd`, a table of accuracies, comes once a round. Return their loads."""
        before = len(self.given)
        for _ in range(times):
            for worker, accuracy in crowd.items():
                self.work(worker, accuracy)
            self.campaign.step()
        return Counter(worker for worker, _ in self.given[before:])
