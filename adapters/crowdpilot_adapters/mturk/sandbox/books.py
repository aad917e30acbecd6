"""The marketplace's state, and every change that a HIT or an assignment goes through.

Nothing here locks, reads a clock or sends anything. `Marketplace` does those around each use.
"""

import heapq
import itertools
import string
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random

from .errors import RequestError, missing
from .money import to_dollars
from .notifications import Notice, notice
from .records import (
    DAY_SECONDS,
    Assignment,
    AssignmentStatus,
    Block,
    Bonus,
    Email,
    Hit,
    HitStatus,
    HitType,
    QualificationType,
    Worker,
)
from .requirements import SYSTEM_TYPES

AMPLE_BALANCE_CENTS = 1_000_000

_TOKEN_SECONDS = DAY_SECONDS
_RETENTION_SECONDS = 120 * DAY_SECONDS


class Books:
    def __init__(self, random: Random) -> None:
        self.now = 0.0
        self.balance_cents = AMPLE_BALANCE_CENTS
        self.outstanding_cents = 0
        self.hit_types: dict[str, HitType] = {}
        self.hits: dict[str, Hit] = {}
        self.assignable: dict[str, Hit] = {}
        self.assignments: dict[str, Assignment] = {}
        #: By HIT.
        self.bonuses: dict[str, list[Bonus]] = {}
        self.workers: dict[str, Worker] = {}
        self.blocks: dict[str, Block] = {}
        self.emails: list[Email] = []
        self.outbox: list[Notice] = []
        self._random = random
        self._serials = itertools.count(1)
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._tokens: dict[tuple[str, str], tuple[float, str]] = {}
        self.qualification_types = {
            type_id: self._system_type(type_id, name) for type_id, name in SYSTEM_TYPES.items()
        }
        #: The requester's own, by name.
        self.qualification_names: dict[str, QualificationType] = {}

    def new_id(self) -> str:
        return "3" + "".join(self._random.choices(string.ascii_uppercase + string.digits, k=29))

    def new_serial(self) -> int:
        return next(self._serials)

    def catch_up(self, now: float) -> None:
        """Let everything due by `now` happen, in order and at its own time."""
        while self._timers and self._timers[0][0] <= now:
            self.now, _, happen = heapq.heappop(self._timers)
            happen()
        self.now = now

    def hit(self, hit_id: str) -> Hit:
        if hit_id not in self.hits:
            raise missing("HIT", hit_id)
        return self.hits[hit_id]

    def hit_type(self, type_id: str) -> HitType:
        if type_id not in self.hit_types:
            raise missing("HITType", type_id)
        return self.hit_types[type_id]

    def submission(self, assignment_id: str) -> Assignment:
        """An assignment that the requester can see."""
        found = self.assignments.get(assignment_id)
        if found is None or found.answer is None:
            raise missing("Assignment", assignment_id)
        return found

    def qualification_type(self, type_id: str) -> QualificationType:
        found = self.qualification_types.get(type_id)
        if found is None or found.deleted:
            raise missing("QualificationType", type_id)
        return found

    def worker(self, worker_id: str) -> Worker:
        if worker_id not in self.workers:
            self.workers[worker_id] = Worker(worker_id)
        return self.workers[worker_id]

    def listed_hits(self) -> Iterator[Hit]:
        return (hit for hit in self.hits.values() if hit.status != "Disposed")

    @contextmanager
    def once(self, purpose: str, token: str | None) -> Iterator[str]:
        """Yield a new id for the request. Its token is used up only if the request succeeds."""
        lapses_at, earlier_id = self._tokens.get((purpose, token or ""), (self.now, ""))
        if lapses_at > self.now:
            used = f"The UniqueRequestToken {token} has already been used"
            if purpose == "HIT":
                raise RequestError("HitAlreadyExists", f"HIT {earlier_id} already exists. {used}.")
            raise RequestError("DuplicateRequest", f"{used}, by request {earlier_id}.")
        new_id = self.new_id()
        yield new_id
        if token:
            self._tokens[purpose, token] = self.now + _TOKEN_SECONDS, new_id

    def require_funds(self, further_cents: int) -> None:
        """Refuse a new commitment unless it can be met along with all earlier ones."""
        if further_cents > 0:
            self.require_balance(self.outstanding_cents + further_cents)

    def require_balance(self, needed_cents: int) -> None:
        if needed_cents > self.balance_cents:
            short = to_dollars(needed_cents - self.balance_cents)
            message = f"This Requester has insufficient funds: the account is ${short} short."
            raise RequestError("InsufficientFunds", message)

    def post(self, hit: Hit) -> None:
        self.hits[hit.id] = hit
        self.announce("HITCreated", hit)
        self.set_expiry(hit, hit.expires_at)

    def set_expiry(self, hit: Hit, expires_at: float) -> None:
        hit.expires_at = expires_at
        if expires_at > self.now:
            hit.expired = False
            self._at(expires_at, lambda: self._expire_if_due(hit))
            self.refresh(hit)
        else:
            self._expire_if_due(hit)

    def dispose(self, hit: Hit) -> None:
        if hit.status != "Disposed":
            hit.status = "Disposed"
            self.announce("HITDisposed", hit)

    def accept(self, hit: Hit, worker: Worker) -> Assignment:
        assignment = Assignment(
            id=self.new_id(),
            hit=hit,
            worker=worker,
            cost_cents=hit.cost_cents,
            auto_approval_seconds=hit.type.auto_approval_seconds,
            accepted_at=self.now,
            deadline=self.now + hit.type.duration_seconds,
        )
        self.assignments[assignment.id] = hit.pending[worker.id] = assignment
        hit.promised_cents += assignment.cost_cents
        self._at(assignment.deadline, lambda: self._abandon_if_held(assignment))
        self._move(assignment, "Accepted")
        return assignment

    def release(self, assignment: Assignment, status: AssignmentStatus) -> None:
        del assignment.hit.pending[assignment.worker.id]
        assignment.hit.promised_cents -= assignment.cost_cents
        self._move(assignment, status)

    def submit(self, assignment: Assignment, answer: str) -> None:
        hit, worker_id = assignment.hit, assignment.worker.id
        hit.submitted[worker_id] = hit.pending.pop(worker_id)
        assignment.serial = self.new_serial()
        assignment.answer, assignment.submitted_at = answer, self.now
        due_at = self.now + assignment.auto_approval_seconds
        self._at(due_at, lambda: self._approve_if_undecided(assignment))
        self._move(assignment, "Submitted")

    def decide(self, assignment: Assignment, *, approve: bool, feedback: str | None) -> None:
        if assignment.status == "Submitted":
            assignment.hit.decided += 1
            assignment.hit.promised_cents -= assignment.cost_cents
        if approve:
            self.balance_cents -= assignment.cost_cents
            assignment.worker.number_approved += 1
        assignment.worker.reviewed = True
        assignment.decided_at, assignment.feedback = self.now, feedback
        self._move(assignment, "Approved" if approve else "Rejected")

    def refresh(self, hit: Hit) -> None:
        """Bring a HIT's status, and the money that it commits, into line with its slots."""
        outstanding_cents = hit.promised_cents + hit.available * hit.cost_cents
        self.outstanding_cents += outstanding_cents - hit.outstanding_cents
        hit.outstanding_cents = outstanding_cents
        if hit.available:
            self.assignable[hit.id] = hit
        else:
            self.assignable.pop(hit.id, None)
        if hit.available or hit.pending:
            status: HitStatus = "Assignable" if hit.available else "Unassignable"
            hit.status, hit.reviewable_at = status, None
        elif hit.reviewable_at is None:
            hit.status, hit.reviewable_at = "Reviewable", self.now
            self._at(self.now + _RETENTION_SECONDS, lambda: self._forget_if_due(hit))
            self.announce("HITReviewable", hit)

    def announce(self, event: str, hit: Hit, assignment_id: str | None = None) -> None:
        settings = hit.type.notification
        if settings and hit.type.notifying and event in settings["EventTypes"]:
            subjects = {"HITTypeId": hit.type.id, "HITId": hit.id}
            if assignment_id:
                subjects["AssignmentId"] = assignment_id
            self.outbox.append(notice(settings, self.new_id(), event, self.now, subjects))

    def _move(self, assignment: Assignment, status: AssignmentStatus) -> None:
        assignment.status = status
        self.announce(f"Assignment{status}", assignment.hit, assignment.id)
        self.refresh(assignment.hit)

    def _at(self, due_at: float, happen: Callable[[], None]) -> None:
        # Timers are never cancelled: each checks, when it fires, that it still applies.
        heapq.heappush(self._timers, (due_at, self.new_serial(), happen))

    def _expire_if_due(self, hit: Hit) -> None:
        if not hit.expired and hit.expires_at <= self.now:
            hit.expired = True
            if hit.reviewable_at is None:
                self.announce("HITExpired", hit)
            self.refresh(hit)

    def _abandon_if_held(self, assignment: Assignment) -> None:
        if assignment.status == "Accepted":
            self.release(assignment, "Abandoned")

    def _approve_if_undecided(self, assignment: Assignment) -> None:
        if assignment.status == "Submitted":
            self.decide(assignment, approve=True, feedback=None)

    def _forget_if_due(self, hit: Hit) -> None:
        if hit.reviewable_at is not None and hit.reviewable_at + _RETENTION_SECONDS <= self.now:
            self.dispose(hit)
            self.hits.pop(hit.id, None)

    def _system_type(self, type_id: str, name: str) -> QualificationType:
        fields = {
            "QualificationTypeId": type_id,
            "Name": name,
            "Description": "Assigned by the system.",
            "QualificationTypeStatus": "Active",
            "IsRequestable": False,
            "AutoGranted": False,
        }
        return QualificationType(type_id, self.new_serial(), fields, owned=False)
