"""Collecting assignments, at a cost that follows the work done and not the HITs made.

A finished HIT shows in the list of reviewable ones, and is taken off it once collected. The few
HITs checked in turn on each poll, and those that SQS names, bring in partly filled ones.
"""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.mturk import pages
from crowdpilot_adapters.mturk.adapter import MTurk
from crowdpilot_adapters.mturk.client import PAGE_SIZE, Client, RefusedError, ignoring
from crowdpilot_adapters.mturk.records import Placement, Records

_CHECKED_IN_TURN = 2
_MOST_PER_POLL = 200
_MOST_QUEUE_READS = 20
_KEPT_SECONDS = 120 * 86400
_LONG_AGO = datetime(2015, 1, 1, tzinfo=UTC)


def is_over(hit: dict[str, Any]) -> bool:
    """Expiry does not cancel accepted work, so a HIT is over only when none is pending."""
    return hit["HITStatus"] in ("Reviewable", "Reviewing", "Disposed") and not hit.get(
        "NumberOfAssignmentsPending"
    )


def expire(client: Client, placement: Placement) -> None:
    # The poll has the last word on whether it is closed.
    with ignoring("already|Duplicate|DoesNotExist|InvalidHITState"):
        client.call("update_expiration_for_hit", HITId=placement.hit, ExpireAt=_LONG_AGO)


def as_submission(assignment: dict[str, Any], posting: str) -> sdk.Submission:
    answers = pages.read_answers(assignment.get("Answer", ""))
    return sdk.Submission(
        place=assignment["AssignmentId"],
        worker=assignment["WorkerId"],
        posting=posting,
        answers=answers,
        remarks=sdk.Remark.from_form(answers),
        submitted_at=assignment["SubmitTime"].timestamp(),
        seconds=(assignment["SubmitTime"] - assignment["AcceptTime"]).total_seconds(),
    )


class Poller:
    def __init__(
        self, options: MTurk, context: sdk.MarketContext, client: Client, records: Records
    ) -> None:
        self._client = client
        self._records = records
        self._clock = context.wall_clock
        self._queue = _Queue(options, context, records) if options.queue_url else None

    def poll(self, cursor: JsonValue) -> sdk.News:
        """The cursor holds the postings last reported closed, and the last one checked in turn."""
        last: dict[str, Any] = cursor if isinstance(cursor, dict) else {}
        placements = self._retire(self._records.placements("open/"), last.get("closed", []))
        if not placements:
            # With nothing else to ask, this tells the loop whether MTurk is there.
            self._client.read("get_account_balance")
        rotation = sorted(
            placements, key=lambda each: (each.posting <= last.get("turn", ""), each.posting)
        )
        in_turn, successes = rotation[:_CHECKED_IN_TURN], self._client.successes
        named = self._reviewable(placements) | (self._queue.hits() if self._queue else set())
        others = [each for each in rotation[_CHECKED_IN_TURN:] if each.hit in named]
        submissions: list[sdk.Submission] = []
        closed: list[sdk.Closed] = []
        warning = ""
        for placement in in_turn + others[:_MOST_PER_POLL]:
            try:
                self._check(placement, submissions, closed)
            except sdk.MarketUnavailableError:
                if self._client.successes == successes:
                    raise
            except RefusedError as error:
                if (
                    error.says("DoesNotExist")
                    and self._clock() > placement.planned_at + _KEPT_SECONDS
                ):
                    closed.append(sdk.Closed(placement.posting, 0, vanished=True))
                else:
                    warning = (
                        f"MTurk will not show HIT {placement.hit}: {error}. Check the account."
                    )
        turn = in_turn[-1].posting if in_turn else ""
        return sdk.News(
            submissions=submissions,
            warning=warning,
            closed=closed,
            cursor={"closed": [each.posting for each in closed], "turn": turn},
        )

    def _retire(self, placements: list[Placement], stored_as_closed: list[str]) -> list[Placement]:
        still_open = [each for each in placements if each.posting not in stored_as_closed]
        for hit in {each.hit for each in placements} - {each.hit for each in still_open}:
            with suppress(RefusedError, sdk.MarketUnavailableError):
                self._client.read("update_hit_review_status", HITId=hit)
        if len(still_open) < len(placements):
            self._records.forget(f"open/{posting}" for posting in stored_as_closed)
        return still_open

    def _reviewable(self, placements: list[Placement]) -> set[str | None]:
        if len(placements) <= _CHECKED_IN_TURN:
            return set()
        listed: set[str | None] = set()
        for number, page in enumerate(self._client.pages("list_reviewable_hits", "HITs"), start=1):
            listed.update(hit["HITId"] for hit in page)
            # Other HITs in the account fill the list: asking about each of ours is cheaper.
            if number >= len(placements) and len(page) == PAGE_SIZE:
                return {each.hit for each in placements}
        return listed

    def _check(
        self, placement: Placement, submissions: list[sdk.Submission], closed: list[sdk.Closed]
    ) -> None:
        # The state is read first: work submitted after it would belong to an open HIT.
        hit = self._client.read("get_hit", HITId=placement.hit)["HIT"]
        # Someone added assignments on MTurk's site, and no money is reserved for those.
        enlarged = hit["MaxAssignments"] > placement.total
        if enlarged and not is_over(hit):
            expire(self._client, placement)
        waiting = hit.get("NumberOfAssignmentsAvailable", 0) + hit.get(
            "NumberOfAssignmentsPending", 0
        )
        if waiting == placement.places and not is_over(hit):
            return
        found = self._client.listing("list_assignments_for_hit", "Assignments", HITId=placement.hit)
        ours = [each for each in found if each["AssignmentId"] not in placement.earlier]
        submissions += (as_submission(each, placement.posting) for each in ours)
        full = len(ours) == placement.places and not enlarged
        if full or (is_over(hit) and hit["MaxAssignments"] >= placement.total):
            closed.append(sdk.Closed(placement.posting, len(ours)))


class _Queue:
    """Notifications only say where to look, so losing or repeating one costs nothing but time."""

    def __init__(self, options: MTurk, context: sdk.MarketContext, records: Records) -> None:
        self._url = options.queue_url or ""
        self._records = records
        endpoint = context.venue.address if sdk.is_loopback(context.venue.address) else None
        region = re.search(r"sqs\.([a-z0-9-]+)\.amazonaws", self._url)
        self._client = Client(
            "sqs",
            endpoint,
            options.profile,
            context.wall_clock,
            region[1] if region else "us-east-1",
        )

    def hits(self) -> set[str | None]:
        named: set[str | None] = set()
        with suppress(sdk.MarketUnavailableError, RefusedError):
            for _ in range(_MOST_QUEUE_READS):
                reply = self._client.call(
                    "receive_message", QueueUrl=self._url, MaxNumberOfMessages=10, WaitTimeSeconds=0
                )
                if not reply.get("Messages"):
                    break
                for message in reply["Messages"]:
                    hits = _hits_named(message["Body"])
                    named.update(hits)
                    # The queue may serve other campaigns too.
                    if hits and all(self._records.get(f"hit/{hit}") for hit in hits):
                        self._client.call(
                            "delete_message",
                            QueueUrl=self._url,
                            ReceiptHandle=message["ReceiptHandle"],
                        )
        return named


def _hits_named(body: str) -> list[str]:
    try:
        return [str(event["HITId"]) for event in json.loads(body)["Events"]]
    except (ValueError, KeyError, TypeError):
        return []
