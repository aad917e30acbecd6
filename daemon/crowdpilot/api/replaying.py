"""A campaign on recorded responses, with no campaign file and no money."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crowdpilot import host, sdk, settings
from crowdpilot.api.campaign import Watcher
from crowdpilot.api.workspace import Workspace
from crowdpilot.campaign import vetting
from crowdpilot.campaign.draft import Draft
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.offline.sources import read_cells
from crowdpilot.reports.export import FILES
from crowdpilot.reports.summary import Summary
from crowdpilot.sdk.tables import check_destination


def replay(
    responses: str | PathLike[str],
    *,
    votes_per_item: float,
    market: str = "posted",
    seed: int = 0,
    truth: str | PathLike[str] | None = None,
    items: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    tables: Mapping[str, Any] | None = None,
    plugins: Iterable[object] = (),
    watch: Watcher | None = None,
) -> Summary:
    """Run a campaign on a recording.

    `tables` are added to its file: a controller, say. `items` has any columns that plugins read.
    """
    path = Path(responses)
    if not 0 < votes_per_item < math.inf:
        raise sdk.InputError("The votes per item must be a number above zero.")
    recorded = sdk.read_responses(path, keep_skips=True)
    cells: dict[str, sdk.Cells] = {each.item: {} for each in recorded}
    questions, choice = [], host.Host(plugins).find(host.QUESTION, "choice", "replay")
    for name in dict.fromkeys(each.template for each in recorded):
        labels = sorted({each.label for each in recorded if each.template == name and each.label})
        if len(labels) < 2:
            raise sdk.InputError(
                f"{path}: a replay needs at least two different labels. Check the 'label' column."
            )
        questions.append({"name": name, "prompt": name, "show": [], **choice.options_for(labels)})
    # With several questions, an item may have been asked only some of them.
    asked = {(each.item, each.template) for each in recorded}
    votes = int(Decimal(str(votes_per_item)) * len(asked))
    source = {"responses": str(path), "mode": market, **({"truth": str(truth)} if truth else {})}
    document = {
        "name": "replay",
        "items": str(items or path),
        "seed": seed,
        "questions": questions,
        "market": {"adapter": "replay", **source},
        "limits": {"responses": max(votes, 1)},
        **(tables or {}),
    }
    with scratch_workspace(plugins) as (workspace, _):
        lineup = Lineup(workspace.plugins, document, Path.cwd(), "replay")
        vetting.check(lineup)
        cells = _with_columns(cells, lineup, items)
        vetting.check_items(lineup, cells, str(responses))
        if out is not None:
            check_destination(Path(out), FILES, lineup.input_files())
        campaign = workspace.load(Draft(lineup, cells, [], {}, {}))
        campaign.start()
        while (status := campaign.step()).busy:
            if watch:
                watch(status)
        return campaign.summary(out=out)


def _with_columns(
    recorded: dict[str, sdk.Cells], lineup: Lineup, path: str | PathLike[str] | None
) -> dict[str, sdk.Cells]:
    needed = [*lineup.columns, *lineup.gold_columns.values()]
    if path is None:
        for column in needed:
            raise sdk.InputError(f"Column {column!r} is needed. Give a file of items that has it.")
        return recorded
    given = read_cells(path, needed, "items")
    for item in sorted(recorded.keys() - given.keys()):
        raise sdk.InputError(f"{path}: it has no row for item {item!r}, which has responses.")
    return {item: given[item] for item in recorded}


@contextmanager
def scratch_workspace(plugins: Iterable[object] = ()) -> Iterator[tuple[Workspace, Path]]:
    """A workspace and a folder that leave nothing behind."""
    with TemporaryDirectory(prefix="crowdpilot-") as folder:
        url = settings.sqlite_url(Path(folder, "scratch.db"))
        with Workspace(url, settings.IN_PROCESS_BROKER, plugins) as workspace:
            yield workspace, Path(folder)
