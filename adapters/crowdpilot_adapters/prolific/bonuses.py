"""Paying a bonus once, on a market that would pay a repeat again and keeps no key.

All that Prolific shows is a submission's list of amounts, minutes later. So each attempt is written
in the books before its request, and amounts that nothing accounts for are matched to attempts whose
reply was lost. Equal amounts on one submission are told apart by counting.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from crowdpilot import sdk
from crowdpilot_adapters.prolific.account import Account
from crowdpilot_adapters.prolific.client import (
    Client,
    Json,
    NotTakenError,
    NotYetError,
    RefusedError,
    harmless,
)
from crowdpilot_adapters.prolific.records import Records

#: Prolific pays "in the following minutes". Until this long has passed, one may yet show.
LANDING_SECONDS = 1800


class UnclearError(Exception):
    """The bonus may have been paid before, and only the requester can tell."""


@dataclass
class Attempt:
    #: The payment's. Empty for a bonus that the requester paid by other means.
    key: str
    cents: int
    cost_cents: int
    sent_at: float
    #: Prolific accepted it, or shows it.
    is_sure: bool = False
    #: It was never sent, as the submission already showed its amount.
    is_suspect: bool = False


class Bonuses:
    def __init__(self, context: sdk.MarketContext, client: Client, account: Account) -> None:
        self._clock, self._records = context.wall_clock, Records(context)
        self._client, self._account = client, account

    def was_attempted(self, payment: sdk.Pay) -> bool:
        return self.attempted_cost(payment) is not None

    def attempted_cost(self, payment: sdk.Pay) -> int | None:
        stored = self._records.get(f"bonuses/{payment.place}") or ()
        return next((each["cost_cents"] for each in stored if each["key"] == payment.key), None)

    def find(self, payment: sdk.Pay, submission: Json) -> sdk.Done | None:
        with self._attempts(submission) as attempts:
            own = _own(attempts, payment)
        return sdk.Done(own.cost_cents) if own and own.is_sure and not own.is_suspect else None

    def pay(self, payment: sdk.Pay, submission: Json) -> sdk.Done:
        """After an attempt, the daemon calls this again only on the requester's word."""
        if done := self.find(payment, submission):
            return done
        line = f"{payment.place},{sdk.format_money(payment.cents)}"
        request = {"study_id": submission["study_id"], "csv_bonuses": line}
        with harmless():
            bulk = self._client.post("/submissions/bonus-payments/", request)
        cost = self._account.within_quote(payment.cents, bulk["total_amount"])
        attempt = Attempt(payment.key, payment.cents, cost, self._clock())
        self._claim(attempt, payment, submission)
        try:
            self._client.send("POST", f"/bulk-bonus-payments/{bulk['id']}/pay/")
        except (NotTakenError, RefusedError):
            with self._attempts(submission) as attempts:
                if (own := _own(attempts, payment)) and own.sent_at == attempt.sent_at:
                    attempts.remove(own)
            raise
        with self._attempts(submission) as attempts:
            if own := _own(attempts, payment):
                own.is_sure = True
        return sdk.Done(cost)

    def charges(self, submission: Json) -> Iterator[sdk.Charge]:
        """What it shows, and what was accepted so lately that it may not show yet."""
        with self._attempts(submission) as attempts:
            sure = sorted((it for it in attempts if it.is_sure), key=lambda it: it.sent_at)
        shown, worker, place = _shown(submission), submission["participant"], submission["id"]
        for each in sure:
            if shown[each.cents] > 0 or self._clock() < each.sent_at + LANDING_SECONDS:
                yield sdk.Charge(each.key, worker, place, each.cost_cents)
            shown[each.cents] -= 1
        yield from (sdk.Charge("", worker, place, cents) for cents in shown.elements())

    def _claim(self, attempt: Attempt, payment: sdk.Pay, submission: Json) -> None:
        """Only the runner that gets past here may send."""
        with self._attempts(submission) as attempts:
            if (own := _own(attempts, payment)) and own.is_suspect:
                own.key, own.is_suspect = "", False
            elif own and (own.is_sure or attempt.sent_at < own.sent_at + LANDING_SECONDS):
                raise NotYetError("An earlier request for this bonus may yet be paid.")
            elif own:
                attempts.remove(own)
            # This is how a bonus looks that was paid since the backup that we were restored from.
            is_unexplained = _unexplained(attempts, submission)[attempt.cents] > 0
            attempt.is_sure = attempt.is_suspect = is_unexplained
            attempts.append(attempt)
        if is_unexplained:
            raise UnclearError(
                f"Submission {payment.place} already has a bonus of "
                f"{sdk.format_money(payment.cents)} that is not in our records. If it is this one, "
                "settle it as paid. If not, settle it with resend."
            )

    @contextmanager
    def _attempts(self, submission: Json) -> Iterator[list[Attempt]]:
        """Those on a submission, brought up to date with what it shows."""
        key = f"bonuses/{submission['id']}"
        with self._records.open() as books:
            stored = books.get([key]).get(key, [])
            attempts = [Attempt(**each) for each in stored]
            unexplained = _unexplained(attempts, submission)
            # An older attempt had its chance when the newer was made.
            for each in reversed(attempts):
                if not each.is_sure and unexplained[each.cents] > 0:
                    each.is_sure = True
                    unexplained[each.cents] -= 1
            yield attempts
            if (changed := [asdict(each) for each in attempts]) != stored:
                books.put({key: changed})


def _own(attempts: Sequence[Attempt], payment: sdk.Pay) -> Attempt | None:
    return next((each for each in attempts if each.key == payment.key), None)


def _shown(submission: Json) -> Counter[int]:
    return Counter(round(cents) for cents in submission.get("bonus_payments") or ())


def _unexplained(attempts: Sequence[Attempt], submission: Json) -> Counter[int]:
    return _shown(submission) - Counter(each.cents for each in attempts if each.is_sure)
