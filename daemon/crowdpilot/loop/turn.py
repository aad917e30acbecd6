"""One runner's hold on one campaign, for the length of a tick."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import lease
from crowdpilot.store.view import Change, View


class OvertakenError(Exception):
    """The requester changed the campaign after this tick read it."""


@dataclass
class Turn:
    runtime: Runtime
    fence: int
    edits: int
    now: float

    def view(self) -> AbstractContextManager[View]:
        return self.runtime.view()

    @contextmanager
    def change(self, *, despite_edits: bool = False) -> Iterator[Change]:
        engine = self.runtime.engine
        with engine.change(self.runtime.campaign_id, self.now) as change:
            lease.keep(change, self.fence, engine.wall())
            if change.campaign.edits != self.edits and not despite_edits:
                raise OvertakenError
            yield change
