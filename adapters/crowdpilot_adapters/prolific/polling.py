"""The news of each open study, in two requests and a listing of what awaits review.

Approved submissions are listed only if Prolific counts more of them than we have settled. So a poll
costs the same however many are finished.
"""

from dataclasses import dataclass, field

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.prolific import submissions
from crowdpilot_adapters.prolific.client import Client, Json, RefusedError
from crowdpilot_adapters.prolific.records import Records, Study, read_studies, under
from crowdpilot_adapters.prolific.studies import DRAFT, OVER, Studies
from crowdpilot_adapters.prolific.submissions import APPROVED, AT_WORK, AWAITING

#: A request for more places that has not taken effect in this long never will.
_IN_FLIGHT_SECONDS = 600
_OVERLOOKED_SECONDS = 3600


@dataclass
class _Tidings:
    submissions: list[sdk.Submission]
    #: The keys to delete from the books once this news is stored. They are the cursor.
    told: list[JsonValue]
    closed: list[sdk.Closed] = field(default_factory=list)
    warning: str = ""


class Poller:
    def __init__(self, context: sdk.MarketContext, client: Client, studies: Studies) -> None:
        self._clock, self._records = context.wall_clock, Records(context)
        self._client, self._studies = client, studies

    def poll(self, cursor: JsonValue) -> sdk.News:
        with self._records.open() as books:
            books.delete(map(str, cursor if isinstance(cursor, list) else ()))
            studies, untold = read_studies(books, under(books, "open/")), books.scan("untold/")
        news = _Tidings([sdk.Submission(**each) for each in untold.values()], list(untold))
        for study in studies:
            try:
                shown = self._client.get(f"/studies/{study.id}/")
            except RefusedError as error:
                if error.status != 404:
                    raise
                # With another account's token, the project would be missing too.
                self._client.get(f"/projects/{study.project}/")
                news.closed.append(sdk.Closed(study.posting, 0, vanished=True))
                news.told.append(f"open/{study.id}")
            else:
                self._look_at(study, shown, news)
        return sdk.News(
            submissions=news.submissions,
            closed=news.closed,
            ending=[each.posting for each in studies if each.is_ending],
            cursor=news.told or None,
            warning=news.warning,
        )

    def _look_at(self, study: Study, shown: Json, news: _Tidings) -> None:
        # The status was read first: if the study was over then, these counts can grow no more.
        counts = self._client.get(f"/studies/{study.id}/submissions/counts/")
        awaiting, approved = _count(counts, AWAITING), _count(counts, APPROVED)
        is_idle, status = not _count(counts, *AT_WORK), shown["status"]
        rows = submissions.listed(self._client, study.id, AWAITING) if awaiting else []
        if approved > study.approved:
            rows += self._unsettled(submissions.listed(self._client, study.id, APPROVED))
        news.submissions += [submissions.as_submission(each, study.posting) for each in rows]

        waiting = (submissions.as_submission(it, study.posting) for it in rows[:awaiting])
        for each in waiting if study.is_ending else ():
            if each.submitted_at < self._clock() - _OVERLOOKED_SECONDS:
                news.warning = (
                    f"Study {study.id} cannot close while submission {each.place} awaits review. "
                    "If no payment for it is listed, approve or reject it on Prolific."
                )

        places = shown["total_available_places"]
        if study.is_ending:
            self._studies.wind_down(study.id, status, is_idle=is_idle)
        elif places > study.places and self._has_unreserved(study, places):
            self._studies.end(study.id)
        elif status in ("PAUSED", DRAFT) or (status in OVER and _is_cut_short(counts, places)):
            news.warning = (
                f"Study {study.id} was paused or stopped on Prolific. Start it there, or pause and "
                "resume the campaign to replace it."
            )
        may_reopen = (
            # A full study opens again if someone returns a submission that awaits review.
            (awaiting and status != "COMPLETED")
            or (places < study.places and self._clock() < study.raised_at + _IN_FLIGHT_SECONDS)
        )
        # Someone may have approved by hand between the count and the listing.
        is_whole = len({each["id"] for each in rows}) + study.approved >= awaiting + approved
        is_over = status in (*OVER, DRAFT) and is_idle
        if study.is_ending and is_over and is_whole and not may_reopen:
            news.closed.append(sdk.Closed(study.posting, awaiting + approved))
            news.told.append(f"open/{study.id}")

    def _has_unreserved(self, study: Study, places: int) -> bool:
        """Places that were added by hand. Another runner may have raised them just now."""
        return places > (self._records.study(study.id) or study).places

    def _unsettled(self, rows: list[Json]) -> list[Json]:
        with self._records.open() as books:
            settled = books.get(f"approved/{each['id']}" for each in rows)
        return [each for each in rows if f"approved/{each['id']}" not in settled]


def _count(counts: Json, *statuses: str) -> int:
    return sum(round(counts.get(each, 0)) for each in statuses)


def _is_cut_short(counts: Json, places: int) -> bool:
    return _count(counts, *AT_WORK, AWAITING, APPROVED, "REJECTED") < places
