"""A connection to Prolific: each intent as requests, arrivals, and the account's own statement."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.prolific import submissions
from crowdpilot_adapters.prolific.account import Account
from crowdpilot_adapters.prolific.adapter import Prolific, is_id
from crowdpilot_adapters.prolific.audience import Audience
from crowdpilot_adapters.prolific.bonuses import Bonuses, UnclearError
from crowdpilot_adapters.prolific.client import (
    Client,
    Json,
    NotTakenError,
    NotYetError,
    RefusedError,
)
from crowdpilot_adapters.prolific.payments import Payments
from crowdpilot_adapters.prolific.polling import Poller
from crowdpilot_adapters.prolific.records import Records
from crowdpilot_adapters.prolific.studies import DRAFT, OVER, Studies
from crowdpilot_adapters.prolific.submissions import APPROVED, AT_WORK, AWAITING

_GREETING_SECONDS = 5
#: What waits for a participant is tried again after this many polls.
_POLLS_BETWEEN_TRIES = 3


class ProlificMarket(sdk.Market):
    def __init__(self, options: Prolific, context: sdk.MarketContext) -> None:
        self._context, self._records = context, Records(context)
        self._wait_seconds = float(_POLLS_BETWEEN_TRIES * options.abilities.poll_seconds)
        self._client = client = Client(context.venue.address, context.wall_clock)
        self._account = account = Account(options, client)
        self._audience = Audience(options, client, account, self._records, context.campaign_uuid)
        self._studies = Studies(options, context, client, account, self._audience)
        self._bonuses = Bonuses(context, client, account)
        self._payments = Payments(options, client, self._records, self._studies, self._bonuses)
        self._poller = Poller(context, client, self._studies)

    def perform(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        outcomes: dict[str, sdk.Outcome] = {}
        with self._client.briefly():
            for at, intent in enumerate(intents):
                try:
                    outcomes[intent.key] = self._carry_out(intent)
                except NotYetError as error:
                    outcomes[intent.key] = sdk.TryLater(str(error), wait_seconds=self._wait_seconds)
                except UnclearError as error:
                    outcomes[intent.key] = sdk.Unclear(str(error))
                except RefusedError as error:
                    outcomes[intent.key] = sdk.Refused(str(error))
                except sdk.MarketUnavailableError as error:
                    if isinstance(error, NotTakenError):
                        outcomes[intent.key] = sdk.TryLater(str(error))
                    # The rest wait, or an outage would put them all in doubt.
                    later = sdk.TryLater(str(error), wait_seconds=self._wait_seconds)
                    return outcomes | {each.key: later for each in intents[at + 1 :]}
        return outcomes

    def find(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        found: dict[str, sdk.Outcome] = {}
        with self._client.briefly():
            for intent in intents:
                # What cannot be looked up stays in doubt, and must not hide the others.
                with suppress(RefusedError, sdk.MarketUnavailableError):
                    if done := self._find(intent):
                        found[intent.key] = done
        return found

    def repeat_is_harmless(self, intent: sdk.Intent, age_seconds: float) -> bool:
        if isinstance(intent, sdk.Pay):
            # Of two runners that get as far as a bonus, the books let only one send it.
            return not self._bonuses.was_attempted(intent)
        return not isinstance(intent, sdk.Message)

    def presumed_cost(self, payment: sdk.Pay) -> int | None:
        return self._bonuses.attempted_cost(payment)

    def poll(self, cursor: JsonValue) -> sdk.News:
        with self._client.briefly(), _for_the_requester():
            return self._poller.poll(cursor)

    def greet(self, query: Mapping[str, str]) -> sdk.Arrival:
        names = "PROLIFIC_PID", "STUDY_ID", "SESSION_ID"
        worker, study_id, place = ids = [query.get(each, "") for each in names]
        if not (all(map(is_id, ids)) and (study := self._records.study(study_id))):
            raise sdk.InputError("Open this study from Prolific.")
        try:
            found = self._client.get(f"/submissions/{place}/", seconds=_GREETING_SECONDS)
        except RefusedError as error:
            if not error.is_about_request:
                raise sdk.MarketUnavailableError(str(error)) from None
            found = {}
        if (found.get("participant"), found.get("study_id")) != (worker, study_id):
            raise sdk.InputError("Prolific knows of no such submission. Open the study from there.")
        if found["status"] not in (*AT_WORK, AWAITING, APPROVED):
            raise sdk.InputError(f"On Prolific, this submission is {found['status'].lower()}.")
        return sdk.Arrival(worker=worker, place=place, posting=study.posting)

    def statement(self) -> sdk.Statement:
        charges, work = list[sdk.Charge](), list[sdk.Submission]()
        with self._client.persistently(), _for_the_requester():
            listed = self._account.studies(self._context.campaign_uuid)
            studies = [each for each in listed if each["status"] != DRAFT]
            with_bonuses = self._records.all("bonuses/").keys()
            for study in studies:
                rows = submissions.listed(self._client, study["id"])
                done = [each for each in rows if each["status"] in (AWAITING, APPROVED)]
                work += [submissions.as_submission(it, study["internal_name"]) for it in done]
                charges += self._rewards(study, [it for it in done if it["status"] == APPROVED])
                charges += self._extras(study, [it for it in rows if it["id"] in with_bonuses])
        return sdk.Statement(
            charges=charges,
            submissions=work,
            postings=[each["internal_name"] for each in studies],
            open_postings=[it["internal_name"] for it in studies if it["status"] not in OVER],
        )

    def clean_up(self) -> bool:
        with suppress(RefusedError):
            self._studies.delete_drafts()
        return True

    def _carry_out(self, intent: sdk.Intent) -> sdk.Done:
        match intent:
            case sdk.Post():
                self._studies.publish(intent)
            case sdk.Extend():
                self._studies.raise_places(intent)
            case sdk.Withdraw():
                self._studies.withdraw(intent)
            case sdk.Pay():
                return self._payments.pay(intent)
            case sdk.Exclude():
                self._audience.keep_out(intent)
            case sdk.Message():
                self._write(intent)
        return sdk.Done()

    def _find(self, intent: sdk.Intent) -> sdk.Done | None:
        match intent:
            case sdk.Pay():
                return self._bonuses.find(intent, self._payments.submission(intent))
            case sdk.Post() if self._studies.is_published(intent):
                self._studies.publish(intent)
                return sdk.Done()
            case sdk.Message() if self._was_written(intent):
                return sdk.Done()
        return None

    def _write(self, message: sdk.Message) -> None:
        study_id = self._payments.submission(message)["study_id"]
        if not self._was_written(message):
            # Prolific rewrites a message's text, so a reference is what finds it again.
            body = f"{message.text}\n\n{_reference(message)}"
            request = {"recipient_id": message.worker, "study_id": study_id, "body": body}
            self._client.send("POST", "/messages/", request)

    def _was_written(self, message: sdk.Message) -> bool:
        thread = self._client.get("/messages/", {"user_id": message.worker}).get("results", ())
        return any(_reference(message) in each["body"] for each in thread)

    def _rewards(self, study: Json, approved: Sequence[Json]) -> Iterator[sdk.Charge]:
        known = self._records.study(study["id"])
        for each in approved:
            place, worker = each["id"], each["participant_id"]
            cents = known.place_cents if known else round(study["reward"])
            yield sdk.Charge(self._context.reward_key(place, worker), worker, place, cents)

    def _extras(self, study: Json, rows: Sequence[Json]) -> Iterator[sdk.Charge]:
        """Only submissions that we paid a bonus on are read. The study's total shows any others."""
        cost = self._client.get(f"/studies/{study['id']}/cost/")
        unexplained = round(cost.get("bonuses", {}).get("rewards", {}).get("amount", 0))
        for row in rows:
            submission = self._client.get(f"/submissions/{row['id']}/")
            unexplained -= round(sum(submission.get("bonus_payments") or ()))
            yield from self._bonuses.charges(submission)
        if unexplained > 0:
            yield sdk.Charge("", f"participants of study {study['id']}", "", unexplained)


def _reference(message: sdk.Message) -> str:
    return f"Reference {message.key[-12:]}"


@contextmanager
def _for_the_requester() -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise sdk.InputError(f"Cannot read the studies on Prolific: {error}") from None
