"""What the marketplace remembers. Times are seconds since the epoch."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from .money import LARGE_HIT, with_fee_cents
from .questions import Question

Json: TypeAlias = dict[str, Any]
HitStatus: TypeAlias = Literal["Assignable", "Unassignable", "Reviewable", "Reviewing", "Disposed"]
#: Requesters see only the last three.
AssignmentStatus: TypeAlias = Literal[
    "Accepted", "Returned", "Abandoned", "Submitted", "Approved", "Rejected"
]

DAY_SECONDS = 86_400


@dataclass(slots=True)
class Worker:
    id: str
    country: str = "US"
    subdivision: str | None = None
    #: In per cent, over a career that began before the sandbox did.
    approval_rate: int = 100
    number_approved: int = 1000
    masters: bool = False
    adult: bool = True
    #: Whether the requester has approved or rejected any of their work.
    reviewed: bool = False
    #: The value of each qualification that they hold now, by type.
    scores: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class HitType:
    id: str
    title: str
    description: str
    keywords: str | None
    reward_cents: int
    duration_seconds: int
    auto_approval_seconds: int
    requirements: list[Json]
    masters: bool
    notification: Json | None = None
    notifying: bool = False

    def requires(self, qualification_type_id: str) -> bool:
        return any(it["QualificationTypeId"] == qualification_type_id for it in self.requirements)

    def cost_cents(self, max_assignments: int) -> int:
        """The price of one assignment, fee included."""
        large = max_assignments >= LARGE_HIT
        return with_fee_cents(self.reward_cents, large=large, masters=self.masters)


@dataclass(slots=True, eq=False)
class Hit:
    id: str
    serial: int
    type: HitType
    question: Question
    annotation: str | None
    max_assignments: int
    created_at: float
    expires_at: float
    status: HitStatus = "Assignable"
    expired: bool = False
    reviewable_at: float | None = None
    #: Both by worker, since nobody gets two turns at a HIT.
    pending: dict[str, "Assignment"] = field(default_factory=dict)
    submitted: dict[str, "Assignment"] = field(default_factory=dict)
    decided: int = 0
    #: The cost of work accepted or submitted but not yet decided.
    promised_cents: int = 0
    #: That, and the cost of the slots still on offer.
    outstanding_cents: int = 0

    @property
    def untaken(self) -> int:
        return self.max_assignments - len(self.pending) - len(self.submitted)

    @property
    def available(self) -> int:
        return 0 if self.expired else self.untaken

    @property
    def cost_cents(self) -> int:
        return self.type.cost_cents(self.max_assignments)


@dataclass(slots=True, eq=False)
class Assignment:
    id: str
    hit: Hit = field(repr=False)
    worker: Worker
    #: The terms under which it was accepted, which outlast a change of the HIT's type.
    cost_cents: int
    auto_approval_seconds: int
    accepted_at: float
    deadline: float
    status: AssignmentStatus = "Accepted"
    serial: int = 0
    answer: str | None = None
    submitted_at: float = 0
    decided_at: float | None = None
    feedback: str | None = None


@dataclass(frozen=True, slots=True)
class Bonus:
    serial: int
    assignment: Assignment
    amount_cents: int
    reason: str
    granted_at: float


@dataclass(slots=True)
class Grant:
    serial: int
    worker_id: str
    value: int
    granted_at: float
    status: Literal["Granted", "Revoked"] = "Granted"


@dataclass(slots=True)
class QualificationType:
    id: str
    serial: int
    #: As the API shows them.
    fields: Json
    owned: bool = True
    deleted: bool = False
    grants: dict[str, Grant] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Block:
    serial: int
    worker_id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Email:
    """A message that the real service would have sent."""

    recipient: str
    subject: str
    text: str
