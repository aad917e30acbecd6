"""A connection to MTurk: each intent as requests, and the account's own statement."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import JsonValue, TypeAdapter

from crowdpilot import sdk
from crowdpilot_adapters.mturk import external, fees, pages
from crowdpilot_adapters.mturk.adapter import MTurk
from crowdpilot_adapters.mturk.client import Client, NotTakenError, RefusedError, ignoring
from crowdpilot_adapters.mturk.polling import Poller, as_submission, expire, is_over
from crowdpilot_adapters.mturk.posting import NotYetError, Poster
from crowdpilot_adapters.mturk.qualifications import LIMIT, Qualifications
from crowdpilot_adapters.mturk.records import Placement, Records

_SUBJECT_CHARACTERS = 200
#: MTurk remembers a request token for 24 hours.
_TOKEN_SECONDS = 23 * 3600

_CLEANED_PER_CALL = 200
_STATEMENT = TypeAdapter(sdk.Statement)


class MTurkMarket(sdk.Market):
    def __init__(self, options: MTurk, context: sdk.MarketContext) -> None:
        self._options = options
        self._context = context
        self._client = client = Client(
            "mturk", context.venue.address, options.profile, context.wall_clock
        )
        self._records = records = Records(context)
        self._qualifications = Qualifications(client, records, context.campaign_uuid)
        self._poster = Poster(options, context, client, records, self._qualifications)
        self._poller = Poller(options, context, client, records)

    def perform(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        with self._client.briefly():
            return self._perform(intents)

    def _perform(self, intents: Sequence[sdk.Intent]) -> dict[str, sdk.Outcome]:
        outcomes: dict[str, sdk.Outcome] = {}
        for intent in intents:
            try:
                self._carry_out(intent)
                outcomes[intent.key] = sdk.Done()
            except NotYetError as error:
                outcomes[intent.key] = sdk.TryLater(str(error), error.progressed)
            except NotTakenError as error:
                outcomes[intent.key] = sdk.TryLater(str(error))
            except RefusedError as error:
                outcomes[intent.key] = sdk.Refused(str(error))
            except sdk.MarketUnavailableError:
                # Its fate is unknown. The rest wait, or an outage would put them all in doubt.
                rest = [
                    each.key for each in intents if each.key not in outcomes and each is not intent
                ]
                return outcomes | dict.fromkeys(
                    rest, sdk.TryLater("MTurk did not reply.", progressed=True)
                )
        return outcomes

    def find(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        found = self._poster.find([each for each in intents if isinstance(each, sdk.Post)])
        bonuses = (
            each for each in intents if isinstance(each, sdk.Pay) and each.bonus_for is not None
        )
        found += [each.key for each in bonuses if self._is_paid(each)]
        return dict.fromkeys(found, sdk.Done())

    def repeat_is_harmless(self, intent: sdk.Intent, age_seconds: float) -> bool:
        if isinstance(intent, sdk.Message):
            # MTurk takes no token for one, and keeps no record of it.
            return False
        needs_token = isinstance(intent, sdk.Post) or (
            isinstance(intent, sdk.Pay) and intent.bonus_for is not None
        )
        return not needs_token or age_seconds < _TOKEN_SECONDS

    def poll(self, cursor: JsonValue) -> sdk.News:
        try:
            with self._client.briefly():
                return self._poller.poll(cursor)
        except RefusedError as error:
            raise sdk.InputError(f"MTurk refused to list HITs: {error}") from None

    def statement(self) -> sdk.Statement:
        archived, extensions = self._records.all("archive/"), self._extensions()
        parts = [_STATEMENT.validate_python(each) for each in archived.values()]
        parts += [
            self._statement_of(hit, extensions)
            for hit in self._poster.own_hits()
            if hit["HITId"] not in archived
        ]
        return sdk.Statement.joined(parts)

    def greet(self, query: Mapping[str, str]) -> sdk.Arrival | None:
        return external.arrival(query, self._context.venue.address)

    def clean_up(self) -> bool:
        # A HIT whose qualification is gone would bar nobody, so none may be extended again.
        self._records.forget(f"page/{page}" for page in self._records.all("page/"))
        return self._qualifications.delete_some(_CLEANED_PER_CALL) and (
            not self._options.delete_hits or self._delete_hits()
        )

    def _carry_out(self, intent: sdk.Intent) -> None:
        match intent:
            case sdk.Post():
                self._poster.post(intent)
            case sdk.Withdraw(posting=posting):
                if placement := self._records.placement(f"open/{posting}"):
                    expire(self._client, placement)
            case sdk.Pay(bonus_for=None):
                self._approve(intent)
            case sdk.Pay():
                self._send_bonus(intent)
            case sdk.Exclude(worker=worker, excluded=excluded):
                change = self._qualifications.grant if excluded else self._qualifications.revoke
                if pages.is_worker_id(worker):
                    change(self._qualifications.id_of(LIMIT), worker)
            case sdk.Message():
                self._notify(intent)
            case sdk.Extend():
                raise RefusedError("Unsupported", "A follow-up on MTurk is a posting of its own.")

    def _notify(self, message: sdk.Message) -> None:
        reply = self._client.call(
            "notify_workers",
            Subject=message.text.splitlines()[0][:_SUBJECT_CHARACTERS],
            MessageText=message.text,
            WorkerIds=[message.worker],
        )
        for failure in reply.get("NotifyWorkersFailureStatuses", ()):
            code, reason = (
                failure["NotifyWorkersFailureCode"],
                failure["NotifyWorkersFailureMessage"],
            )
            if code == "SoftFailure":
                raise NotYetError(reason, progressed=False)
            raise RefusedError(code, reason)

    def _approve(self, payment: sdk.Pay) -> None:
        try:
            self._client.call("approve_assignment", AssignmentId=payment.place)
        except RefusedError as error:
            if not error.says("InvalidAssignmentState"):
                raise
            found = self._client.read("get_assignment", AssignmentId=payment.place)["Assignment"]
            if found["AssignmentStatus"] != "Approved":
                advice = "Approve it there and resume, or settle this payment with drop."
                message = f"Assignment {payment.place} was rejected on MTurk. {advice}"
                raise RefusedError("Rejected", message) from None

    def _is_paid(self, bonus: sdk.Pay) -> bool:
        paid = self._client.listing(
            "list_bonus_payments", "BonusPayments", AssignmentId=bonus.place
        )
        return bonus.key in map(_bonus_key, paid)

    def _send_bonus(self, bonus: sdk.Pay) -> None:
        purpose = pages.without_emoji(bonus.bonus_for or "")[:1000]
        try:
            # The token does not cover a runner that wakes after a day, when another has paid.
            if self._is_paid(bonus):
                return
            self._client.call(
                "send_bonus",
                WorkerId=bonus.worker,
                AssignmentId=bonus.place,
                BonusAmount=sdk.format_money(bonus.cents),
                # Bonuses have no annotation, so the key goes where it can be found again.
                Reason=f"{purpose} (reference {bonus.key})",
                UniqueRequestToken=bonus.key,
            )
        except RefusedError as error:
            if error.says("AssignmentDoesNotExist"):
                raise NotYetError(error, progressed=False) from None
            if not self._is_paid(bonus):
                raise

    def _extensions(self) -> dict[str | None, list[Placement]]:
        by_hit: dict[str | None, list[Placement]] = {}
        for each in sorted(self._records.placements("made/"), key=lambda each: each.total):
            if each.earlier:
                by_hit.setdefault(each.hit, []).append(each)
        return by_hit

    def _statement_of(
        self, hit: dict[str, Any], extensions: Mapping[str | None, list[Placement]]
    ) -> sdk.Statement:
        later = extensions.get(hit["HITId"], [])
        postings = [hit["RequesterAnnotation"], *(each.posting for each in later)]
        work = self._client.listing("list_assignments_for_hit", "Assignments", HITId=hit["HITId"])
        bonuses = (
            self._client.listing("list_bonus_payments", "BonusPayments", HITId=hit["HITId"])
            if work
            else []
        )
        cost = fees.assignment_cost(
            fees.cents_of(hit["Reward"]),
            hit["MaxAssignments"],
            hit.get("QualificationRequirements", []),
        )
        submissions = [
            as_submission(
                each, postings[sum(each["AssignmentId"] not in it.earlier for it in later)]
            )
            for each in work
        ]
        rewards = [
            sdk.Charge(
                self._context.reward_key(paid.place, paid.worker), paid.worker, paid.place, cost
            )
            for paid, each in zip(submissions, work, strict=True)
            if each["AssignmentStatus"] == "Approved"
        ]
        extras = [
            sdk.Charge(
                _bonus_key(each),
                each["WorkerId"],
                each["AssignmentId"],
                fees.bonus_cost(fees.cents_of(each["BonusAmount"])),
            )
            for each in bonuses
        ]
        return sdk.Statement(
            charges=rewards + extras,
            submissions=submissions,
            postings=postings,
            open_postings=[] if is_over(hit) else postings[-1:],
        )

    def _delete_hits(self) -> bool:
        """Keep each HIT's part of the statement first, so that `audit` still has it."""
        remaining, extensions = list(self._records.all("hit/")), self._extensions()
        for hit_id in remaining[:_CLEANED_PER_CALL]:
            with ignoring("DoesNotExist"):
                hit = self._client.read("get_hit", HITId=hit_id)["HIT"]
                if not self._records.get(f"archive/{hit_id}"):
                    self._records.put(
                        f"archive/{hit_id}",
                        _STATEMENT.dump_python(self._statement_of(hit, extensions)),
                    )
                if hit["HITStatus"] == "Reviewing":
                    self._client.call("update_hit_review_status", HITId=hit_id, Revert=True)
                if hit["HITStatus"] != "Disposed":
                    self._client.call("delete_hit", HITId=hit_id)
            self._records.forget([f"hit/{hit_id}"])
        return len(remaining) <= _CLEANED_PER_CALL


def _bonus_key(payment: Mapping[str, Any]) -> str:
    found = re.search(r"\(reference (\S+)\)$", payment.get("Reason", ""))
    return found[1] if found else ""
