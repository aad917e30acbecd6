"""One campaign from a document and its items, to the end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from crowdpilot import Campaign
from crowdpilot.api.replaying import scratch_workspace
from crowdpilot.campaign import vetting
from crowdpilot.campaign.draft import Draft
from crowdpilot.campaign.lineup import Lineup


@contextmanager
def finished(
    document: Mapping[str, Any], items: Sequence[Mapping[str, str]], plugins: Iterable[object] = ()
) -> Iterator[Campaign]:
    """`document` is a campaign file without its name and items. Items are numbered from 0."""
    with scratch_workspace(plugins) as (workspace, folder):
        whole = {"name": "benchmark", "items": "items.csv", **document}
        lineup = Lineup(workspace.plugins, whole, folder, "benchmark")
        vetting.check(lineup)
        cells = {str(number): each for number, each in enumerate(items)}
        campaign = workspace.load(Draft(lineup, cells, [], {}, {}))
        campaign.start()
        while campaign.step().busy:
            pass
        yield campaign
