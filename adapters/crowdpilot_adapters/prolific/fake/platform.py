"""The fake's books and rules. It shares no code with the adapter, so each can check the other."""

import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

Json = dict[str, Any]

WORKSPACE, PROJECT, RESEARCHER = "a" * 24, "b" * 24, "c" * 24
#: By filter, the names of its choices in the order of their ids.
CHOICES = {
    "current-country-of-residence": ("United Kingdom", "United States", "Germany", "South Africa"),
    "fluent-languages": ("English", "German", "Spanish"),
}

_AT_WORK = "RESERVED", "ACTIVE"
_HOLDS_A_PLACE = (*_AT_WORK, "AWAITING REVIEW", "APPROVED", "REJECTED")
_TRANSITIONS = {
    ("UNPUBLISHED", "PUBLISH"): "ACTIVE",
    ("ACTIVE", "PAUSE"): "PAUSED",
    ("ACTIVE", "STOP"): "COMPLETED",
    ("PAUSED", "START"): "ACTIVE",
    ("PAUSED", "STOP"): "COMPLETED",
}


class RequestError(Exception):
    def __init__(self, detail: str, status: int = 400) -> None:
        super().__init__(detail)
        self.status = status


@dataclass(frozen=True)
class Participant:
    id: str
    country: str = "United Kingdom"
    languages: tuple[str, ...] = ("English",)
    approval_rate: int = 100


@dataclass
class Study:
    id: str
    #: As the researcher sent them.
    terms: Json
    created_at: float
    #: As its last transition left it.
    state: str = "UNPUBLISHED"
    submissions: list["Submission"] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    #: By participant, their submissions.
    visits: Counter[str] = field(default_factory=Counter)

    @property
    def places(self) -> int:
        return int(self.terms["total_available_places"])

    @property
    def vacancies(self) -> int:
        return self.places - sum(self.counts[each] for each in _HOLDS_A_PLACE)

    @property
    def at_work(self) -> int:
        return sum(self.counts[each] for each in _AT_WORK)

    @property
    def status(self) -> str:
        is_full = self.state != "UNPUBLISHED" and self.vacancies <= 0 and not self.at_work
        if is_full or self.state == "COMPLETED":
            return "AWAITING REVIEW" if self.counts["AWAITING REVIEW"] else "COMPLETED"
        return self.state

    @property
    def unspent_places(self) -> int:
        """Those that may yet be paid for."""
        is_recruiting = self.state in ("ACTIVE", "PAUSED")
        return self.at_work + self.counts["AWAITING REVIEW"] + self.vacancies * is_recruiting


@dataclass
class Submission:
    id: str
    study: Study = field(repr=False, compare=False)
    participant: str
    started_at: float
    status: str = "ACTIVE"
    completed_at: float | None = None
    code: str | None = None
    #: In cents, those that have been paid.
    bonuses: list[int] = field(default_factory=list)

    def become(self, status: str) -> None:
        self.study.counts.update({self.status: -1, status: 1})
        self.status = status


@dataclass(frozen=True)
class Payment:
    submission: Submission
    cents: int
    #: With fee and tax.
    cost_cents: int
    is_bonus: bool


class Platform:
    """Hold `lock` to use it beside a server."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.clock, self.lock = clock, threading.RLock()
        self.currency, self.balance_cents = "USD", 1_000_000
        self.fee_rate, self.tax_rate = 3 / 7, 0.2
        #: How long a bonus takes to show.
        self.bonus_seconds = 0.0
        #: Whether the researcher may complete a submission.
        self.takes_researchers_codes = True
        self.studies: dict[str, Study] = {}
        self.submissions: dict[str, Submission] = {}
        self.groups: dict[str, set[str]] = {}
        self.bulk_bonuses: dict[str, list[tuple[Submission, int]]] = {}
        self.messages: list[Json] = []
        #: All that has left the balance, a bonus from when it is accepted.
        self.payments: list[Payment] = []
        self._landing: deque[tuple[float, Payment]] = deque()
        self._under_way: list[Submission] = []
        # A fake that is started again must not give out the ids of its last life.
        self._id_start, self._ids = secrets.token_hex(8), count()

    def new_id(self) -> str:
        return f"{self._id_start}{next(self._ids):08x}"

    def keep_time(self) -> None:
        now = self.clock()
        while self._landing and self._landing[0][0] <= now:
            _, bonus = self._landing.popleft()
            bonus.submission.bonuses.append(bonus.cents)
        self._under_way = [each for each in self._under_way if each.status in _AT_WORK]
        for each in self._under_way:
            if now > each.started_at + 60 * each.study.terms["maximum_allowed_time"]:
                each.become("TIMED-OUT")

    def fee_and_tax(self, cents: int) -> tuple[int, int]:
        fee = round(cents * self.fee_rate)
        return fee, round(fee * self.tax_rate)

    def cost(self, cents: int) -> int:
        return cents + sum(self.fee_and_tax(cents))

    @property
    def committed_cents(self) -> int:
        studies = self.studies.values()
        return sum(it.unspent_places * self.cost(it.terms["reward"]) for it in studies)

    def require_funds(self, cents: int) -> None:
        if cents > self.balance_cents - self.committed_cents:
            raise RequestError("The workspace has insufficient funds.")

    def transition(self, study: Study, action: str) -> None:
        if (study.status, action) not in _TRANSITIONS:
            raise RequestError(f"A study that is {study.status} cannot {action}.")
        if action == "PUBLISH":
            self.require_funds(study.places * self.cost(study.terms["reward"]))
        study.state = _TRANSITIONS[study.status, action]

    def set_places(self, study: Study, places: int) -> None:
        if study.state != "UNPUBLISHED":
            if places < study.places:
                raise RequestError("A published study's places can only be increased.")
            self.require_funds((places - study.places) * self.cost(study.terms["reward"]))
            if places > study.places and study.status in ("COMPLETED", "AWAITING REVIEW"):
                study.state = "ACTIVE"
        study.terms["total_available_places"] = places

    def approve(self, submission: Submission) -> None:
        if submission.status == "AWAITING REVIEW":
            submission.become("APPROVED")
            self._charge(submission, submission.study.terms["reward"], is_bonus=False)
        elif submission.status != "APPROVED":
            raise RequestError(f"A submission that is {submission.status} cannot be approved.")

    def pay_bonuses(self, lines: list[tuple[Submission, int]]) -> None:
        self.require_funds(sum(self.cost(cents) for _, cents in lines))
        for submission, cents in lines:
            payment = self._charge(submission, cents, is_bonus=True)
            self._landing.append((self.clock() + self.bonus_seconds, payment))

    def open_to(self, participant: Participant) -> list[Study]:
        return [
            study
            for study in self.studies.values()
            if study.state == "ACTIVE" and study.vacancies > 0
            if self._may_repeat(participant, study)
            and all(self._passes(participant, each) for each in study.terms.get("filters") or ())
        ]

    def start(self, participant: Participant, study: Study) -> Submission:
        if not any(study is each for each in self.open_to(participant)):
            raise RequestError("This study has no place for you.")
        submission = Submission(self.new_id(), study, participant.id, self.clock())
        self.submissions[submission.id] = submission
        study.submissions.append(submission)
        study.counts[submission.status] += 1
        study.visits[participant.id] += 1
        self._under_way.append(submission)
        return submission

    def link(self, submission: Submission) -> str:
        url: str = submission.study.terms["external_study_url"]
        for name, value in [
            ("PROLIFIC_PID", submission.participant),
            ("STUDY_ID", submission.study.id),
            ("SESSION_ID", submission.id),
        ]:
            url = url.replace(f"{{{{%{name}%}}}}", value)
        return url

    def complete(self, submission: Submission, code: str, actor: str = "participant") -> None:
        """A participant may give any code, and may do so late if nobody has had their place."""
        study = submission.study
        codes = {it["code"]: it for it in study.terms["completion_codes"] if _actor(it) == actor}
        if actor == "researcher" and not (code in codes and self.takes_researchers_codes):
            raise RequestError("The study has no such code for the researcher.")
        if submission.status in ("AWAITING REVIEW", "APPROVED"):
            return
        is_late = submission.status == "TIMED-OUT" and actor == "participant"
        has_room = study.state != "COMPLETED" and study.vacancies > 0
        if submission.status != "ACTIVE" and not (is_late and has_room):
            raise RequestError(f"A submission that is {submission.status} cannot be completed.")
        submission.become("AWAITING REVIEW")
        submission.completed_at, submission.code = self.clock(), code
        if {"action": "AUTOMATICALLY_APPROVE"} in codes.get(code, {}).get("actions", ()):
            self.approve(submission)

    def give_back(self, submission: Submission) -> None:
        if submission.status in (*_AT_WORK, "AWAITING REVIEW"):
            submission.become("RETURNED")

    def _charge(self, submission: Submission, cents: int, *, is_bonus: bool) -> Payment:
        self.payments.append(payment := Payment(submission, cents, self.cost(cents), is_bonus))
        self.balance_cents -= payment.cost_cents
        return payment

    def _may_repeat(self, participant: Participant, study: Study) -> bool:
        most = study.terms.get("submissions_config", {}).get("max_submissions_per_participant", 1)
        return bool(most == -1 or study.visits[participant.id] < most)

    def _passes(self, participant: Participant, rule: Json) -> bool:
        """It knows nothing of its participants beyond these, so they pass any other filter."""
        name, values = rule.get("filter_id"), rule.get("selected_values", ())
        if name in CHOICES:
            chosen = {CHOICES[name][int(each)] for each in values}
            return not chosen.isdisjoint([participant.country, *participant.languages])
        match name:
            case "approval_rate":
                return bool(participant.approval_rate >= rule["selected_range"].get("lower", 0))
            case "custom_allowlist":
                return participant.id in values
            case "custom_blocklist":
                return participant.id not in values
            case "participant_group_blocklist":
                return not any(participant.id in self.groups.get(each, ()) for each in values)
        return True


def _actor(code: Json) -> str:
    return str(code.get("actor", "participant"))
