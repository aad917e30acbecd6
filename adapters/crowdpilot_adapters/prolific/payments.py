"""Paying for a place in whatever state its submission is.

A page is owed for as soon as the site has it. So the submission is completed from our side, and a
participant who never goes back to Prolific is paid like any other.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from crowdpilot import sdk
from crowdpilot_adapters.prolific import submissions
from crowdpilot_adapters.prolific.adapter import Prolific
from crowdpilot_adapters.prolific.bonuses import Bonuses
from crowdpilot_adapters.prolific.client import Client, Json, NotYetError, RefusedError
from crowdpilot_adapters.prolific.records import Records
from crowdpilot_adapters.prolific.studies import OVER, Studies, own_code
from crowdpilot_adapters.prolific.submissions import (
    APPROVED,
    AT_WORK,
    AWAITING,
    RETURNED,
    TIMED_OUT,
)


class Payments:
    def __init__(
        self,
        options: Prolific,
        client: Client,
        records: Records,
        studies: Studies,
        bonuses: Bonuses,
    ) -> None:
        self._options, self._client, self._records = options, client, records
        self._studies, self._bonuses = studies, bonuses

    def submission(self, intent: sdk.Pay | sdk.Message) -> Json:
        found = self._client.get(f"/submissions/{intent.place}/")
        if found["participant"] != intent.worker or not self._records.study(found["study_id"]):
            raise RefusedError(f"Submission {intent.place} is not {intent.worker}'s on our study.")
        return found

    def pay(self, payment: sdk.Pay) -> sdk.Done:
        submission = self.submission(payment)
        if payment.bonus_for is None and not self._bonuses.was_attempted(payment):
            return self._reward(payment, submission)
        with _waiting_if_refused(submission):
            return self._bonuses.pay(payment, submission)

    def _reward(self, payment: sdk.Pay, submission: Json) -> sdk.Done:
        path = f"/submissions/{payment.place}/transition/"
        if submission["status"] in AT_WORK:
            request = {"action": "COMPLETE", "completion_code": own_code(self._options)}
            with _waiting_if_refused(submission):
                submission |= self._client.post(path, request)
        if submission["status"] == AWAITING:
            try:
                submission |= self._client.post(path, {"action": "APPROVE"})
            except RefusedError:
                if (submission := self.submission(payment))["status"] == AWAITING:
                    raise
        if (status := submission["status"]) == APPROVED:
            return self._note_approval(submission)
        if status in (TIMED_OUT, RETURNED):
            return self._make_good(payment, submission)
        if status in (*AT_WORK, AWAITING, "UNKNOWN"):
            raise NotYetError(f"The submission is still {status}.")
        raise RefusedError(
            f"Submission {payment.place} is {status} on Prolific. "
            "Approve it there and resume, or settle this payment with drop."
        )

    def _make_good(self, payment: sdk.Pay, submission: Json) -> sdk.Done:
        """Pay for a place that Prolific took back, which only a bonus can do."""
        # The place is on offer again, but its money is going here. A study's places cannot be
        # lowered, so it ends, and the daemon opens another.
        self._studies.end(submission["study_id"])
        if submission["status"] == TIMED_OUT:
            if self._studies.status(submission["study_id"]) not in OVER:
                raise NotYetError("The participant can still complete until the study has stopped.")
            if (submission := self.submission(payment))["status"] != TIMED_OUT:
                raise NotYetError("The participant has just come back.")
        return self._bonuses.pay(payment, submission)

    def _note_approval(self, submission: Json) -> sdk.Done:
        place = submission["id"]
        with self._records.changing(submission["study_id"]) as (books, study):
            if not books.get([f"approved/{place}"]):
                study.approved += 1
                # Fair pay goes by Prolific's timing, which no listing will now bring.
                told = asdict(submissions.as_submission(submission, study.posting))
                books.put({f"approved/{place}": True, f"untold/{place}": told})
        return sdk.Done(study.place_cents)


@contextmanager
def _waiting_if_refused(submission: Json) -> Iterator[None]:
    """A submission that is under way will end by itself, and may take the request then."""
    try:
        yield
    except RefusedError as error:
        if submission["status"] in AT_WORK and (error.is_about_request or error.status == 403):
            raise NotYetError(f"The participant has not finished on Prolific: {error}") from None
        raise
