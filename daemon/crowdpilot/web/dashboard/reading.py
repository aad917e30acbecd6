"""The API's reports."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import HTTPException, Query
from starlette.background import BackgroundTask
from starlette.responses import FileResponse

from crowdpilot import sdk
from crowdpilot.api.campaign import Campaign
from crowdpilot.campaign import media
from crowdpilot.control import links
from crowdpilot.control.spot_checks import SpotCheck
from crowdpilot.findings.answers import Answer
from crowdpilot.loop.reviews import goal_of
from crowdpilot.reports.explain import Story
from crowdpilot.reports.progress import Milestone, read_history, share_complete
from crowdpilot.reports.review import Case
from crowdpilot.reports.status import Status, read_status
from crowdpilot.reports.workers import Worker
from crowdpilot.store import lease
from crowdpilot.web.dashboard.desk import Desk, Key, Named, TheDesk, api_router
from crowdpilot.web.dashboard.workflows import Excerpt, is_workflow
from crowdpilot.web.guards import MEDIA_HEADERS
from crowdpilot.web.work import exhibits

router = api_router("Reading")

Most = Annotated[int, Query(ge=1, le=1000)]


@dataclass(frozen=True)
class Overview:
    status: Status
    #: Changes whenever a report may have.
    version: str
    market: str
    #: Set when the workers are not live people.
    crowd_note: str | None
    share_complete: float
    target_accuracy: float | None
    history: list[Milestone]
    #: It is due for a tick that no runner has taken up.
    unattended: bool
    link: str | None
    preview_link: str
    can_invite: bool
    is_workflow: bool


@dataclass(frozen=True)
class Answers:
    total: int
    answers: list[Answer]


@router.get("")
async def list_campaigns(desk: TheDesk) -> list[Status]:
    return await desk.quick(lambda: [each.status() for each in desk.campaigns()])


@router.get("/{name}")
async def overview(campaign: Named, desk: TheDesk) -> Overview:
    return await desk.quick(_overview, desk, campaign)


@router.get("/{name}/answers")
async def answers(
    campaign: Named,
    desk: TheDesk,
    start: Annotated[int, Query(ge=0)] = 0,
    most: Annotated[int, Query(ge=1, le=100_000)] = 1000,
) -> Answers:
    """In the order of answers.csv."""
    found = (await desk.reports(campaign.results)).answers
    return Answers(len(found), list(found[start : start + most]))


@router.get("/{name}/reports")
async def reports(campaign: Named, desk: TheDesk, most: Most = 10) -> dict[str, Excerpt]:
    """What a workflow has made, by question, with the first `most` of each table and branch."""
    return await desk.reports(desk.shelf.excerpts, campaign, most)


@router.get("/{name}/workers")
async def workers(campaign: Named, desk: TheDesk) -> list[Worker]:
    return await desk.reports(campaign.workers)


@router.get("/{name}/doubtful")
async def doubtful(campaign: Named, desk: TheDesk, most: Most = 20) -> list[Case]:
    """The least confident answers."""
    return await desk.reports(campaign.doubtful, most)


@router.get("/{name}/flagged")
async def flagged(campaign: Named, desk: TheDesk, most: Most = 20) -> list[Case]:
    """The questions that flags or skips have stopped, then those with any flag or comment."""
    return await desk.reports(campaign.flagged, most)


@router.get("/{name}/reviewed")
async def reviewed(campaign: Named, desk: TheDesk, most: Most = 20) -> list[Case]:
    """The answers that you have set, the latest first."""
    return await desk.reports(campaign.reviewed, most)


@router.get("/{name}/explain")
async def explain(campaign: Named, desk: TheDesk, item: Key) -> list[Story]:
    """Each vote on an item, the belief after it, and why we asked again or stopped."""
    return await desk.reports(campaign.explain, item)


@router.get("/{name}/spot-check")
async def spot_check(campaign: Named, desk: TheDesk) -> SpotCheck | None:
    """The latest one, with the next question to judge."""
    return await desk.quick(campaign.spot_check)


@router.get("/{name}/media", response_class=FileResponse)
async def media_file(
    campaign: Named, desk: TheDesk, key: Key, column: Key, side: Key = ""
) -> FileResponse:
    """A local file that the question with this `key` shows, or its side with this option."""

    def look_up() -> Path | None:
        with campaign.reading() as (view, runtime):
            return exhibits.local_file(view, runtime, key, column, side)

    if (path := await desk.quick(look_up)) is None:
        raise HTTPException(404, "That question shows no such file.")
    return FileResponse(path, media_type=media.TYPES[path.suffix.lower()], headers=MEDIA_HEADERS)


@router.get("/{name}/export", response_class=FileResponse)
async def export(campaign: Named, desk: TheDesk, table: Key | None = None) -> FileResponse:
    """One file, such as `answers` or `taxonomy.json`, or all of them in a zip file."""
    folder = tempfile.TemporaryDirectory(prefix="crowdpilot-")
    tables = Path(folder.name, "results")
    await desk.reports(campaign.export, tables)
    files = {name: it for it in sorted(tables.iterdir())[::-1] for name in (it.stem, it.name)}
    if table is None:
        path = Path(await desk.reports(shutil.make_archive, str(tables), "zip", tables))
    elif table in files:
        path = files[table]
    else:
        folder.cleanup()
        raise HTTPException(404, f"There is no table {table!r:.80}. {sdk.suggest(table, files)}")
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))


def _overview(desk: Desk, campaign: Campaign) -> Overview:
    with campaign.reading() as (view, runtime):
        stored, lineup = view.campaign, runtime.lineup
        return Overview(
            status=read_status(view),
            version=f"{stored.edits}.{stored.stage}.{view.stage.responses}.{view.stage.reviewed_responses}",
            market=", ".join(it.name or it.spec.adapter for it in lineup.outlets.values()),
            crowd_note=lineup.adapter.crowd_note,
            share_complete=share_complete(view),
            target_accuracy=goal_of(lineup, stored).accuracy,
            history=read_history(view),
            unattended=lease.is_overdue(stored, runtime.engine.wall()),
            link=links.shared_link(stored, runtime),
            preview_link=links.preview_link(stored, desk.work_address),
            can_invite=links.inviting(runtime) is not None,
            is_workflow=is_workflow(runtime),
        )
