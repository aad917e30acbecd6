"""Prolific's submissions, as the daemon knows them."""

from datetime import UTC, datetime

from crowdpilot import sdk
from crowdpilot_adapters.prolific.client import Client, Json

AWAITING, APPROVED = "AWAITING REVIEW", "APPROVED"
AT_WORK = "RESERVED", "ACTIVE"
TIMED_OUT, RETURNED = "TIMED-OUT", "RETURNED"


def listed(client: Client, study_id: str, status: str = "") -> list[Json]:
    only = {"status": status.replace(" ", "_")} if status else {}
    return client.listing("/submissions/", study=study_id, ordering="started_at", **only)


def as_submission(row: Json, posting: str) -> sdk.Submission:
    """From a row of a listing, or a submission's own record."""
    started = _moment(row["started_at"])
    ended = _moment(row["completed_at"]) if row.get("completed_at") else started
    return sdk.Submission(
        place=row["id"],
        worker=row.get("participant_id") or row["participant"],
        posting=posting,
        submitted_at=ended,
        seconds=ended - started if ended > started else None,
    )


def _moment(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
