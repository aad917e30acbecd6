"""One requester's Mechanical Turk: the API on one side, the workers on the other."""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from .books import Books
from .errors import ApiError, ReplyDropped, RequestError, Throttled, Unsupported, invalid
from .notifications import Notice
from .operations import OPERATIONS
from .questions import Fields, answers_xml
from .records import Assignment, Email, Hit, Json, Worker
from .requirements import Action, permits
from .validation import check_request

#: The assignment id that a page is given while it is only previewed.
PREVIEW_ID = "ASSIGNMENT_ID_NOT_AVAILABLE"

_WORKER_ID = re.compile("A[A-Z0-9]{1,63}")
_BLIND_DRAWS = 8


class Marketplace:
    """Safe to share between threads. The records that it returns are live: only read them."""

    def __init__(self, seed: int = 0, deliver: Callable[[Notice], None] | None = None) -> None:
        #: Seconds since the epoch, before `advance` is added.
        self.clock: Callable[[], float] = time.time
        #: The shares of API calls that are refused, and that run but lose their reply.
        self.throttle = 0.0
        self.drop = 0.0
        #: API calls by operation, failed ones included.
        self.calls: Counter[str] = Counter()
        self._deliver = deliver
        self._advanced_seconds = 0.0
        self._lock = threading.RLock()
        # Separate streams, so that injecting faults changes no ids.
        self._luck = Random(f"faults {seed}")
        self._books = Books(Random(f"ids {seed}"))

    def now(self) -> float:
        return self.clock() + self._advanced_seconds

    def advance(self, seconds: float) -> None:
        """Move the clock on, and let whatever falls due happen."""
        if seconds < 0:
            raise ValueError("The clock cannot go back.")
        with self._open() as books:
            self._advanced_seconds += seconds
            books.catch_up(self.now())

    @property
    def balance_cents(self) -> int:
        with self._open() as books:
            return books.balance_cents

    @balance_cents.setter
    def balance_cents(self, cents: int) -> None:
        with self._open() as books:
            books.balance_cents = cents

    @property
    def emails(self) -> list[Email]:
        """What the real service would have mailed, to workers and to the requester."""
        with self._open() as books:
            return list(books.emails)

    def call(self, operation: str, request: Json) -> Json:
        """Run an API operation on its JSON request. Raises `ApiError` or `ReplyDropped`."""
        with self._open() as books:
            self.calls[operation] += 1
            # One draw for both faults, so that their rates add up.
            luck = self._luck.random()
            if luck < self.throttle:
                raise Throttled("Rate exceeded")
            dropped = luck < self.throttle + self.drop
            try:
                reply = _run(books, operation, request)
            except ApiError:
                if not dropped:
                    raise
            if dropped:
                raise ReplyDropped(operation)
            return reply

    def add_worker(self, worker_id: str, **profile: Any) -> Worker:
        """Set fields of a worker's `Worker` record. Unknown ids work too, with its defaults."""
        with self._open() as books:
            worker = _worker(books, worker_id)
            for name, value in profile.items():
                setattr(worker, name, value)
            return worker

    def available_hits(self, worker_id: str) -> list[Hit]:
        """The HITs that this worker may accept now."""
        with self._open() as books:
            worker = _worker(books, worker_id)
            return [hit for hit in books.assignable.values() if not _bar(books, worker, hit)]

    def visible_hits(self, worker_id: str) -> list[Hit]:
        """The HITs in this worker's search results, which they may not all qualify for."""
        with self._open() as books:
            worker = _worker(books, worker_id)
            hits = books.assignable.values()
            return [hit for hit in hits if not _bar(books, worker, hit, "Discover")]

    def held_assignments(self, worker_id: str) -> list[Assignment]:
        with self._open() as books:
            hits = books.hits.values()
            return [hit.pending[worker_id] for hit in hits if worker_id in hit.pending]

    def hit(self, hit_id: str) -> Hit:
        with self._open() as books:
            return books.hit(hit_id)

    def preview(self, worker_id: str, hit_id: str) -> Hit:
        with self._open() as books:
            hit = books.hit(hit_id)
            if refusal := _bar(books, _worker(books, worker_id), hit, "Preview"):
                raise RequestError(*refusal)
            return hit

    def accept(self, worker_id: str, hit_id: str) -> str:
        """Take a slot, and return the assignment's id."""
        with self._open() as books:
            worker, hit = _worker(books, worker_id), books.hit(hit_id)
            if refusal := _bar(books, worker, hit):
                raise RequestError(*refusal)
            return books.accept(hit, worker).id

    def accept_any(self, worker_id: str, random: Random) -> Assignment | None:
        """Take one of the HTMLQuestion HITs open to this worker, each as likely as another."""
        with self._open() as books:
            worker, hits = _worker(books, worker_id), list(books.assignable.values())

            def suits(hit: Hit) -> bool:
                return hit.question.html is not None and not _bar(books, worker, hit)

            # A few blind draws usually spare a pass over thousands of HITs.
            hit = next(filter(suits, random.choices(hits, k=_BLIND_DRAWS) if hits else ()), None)
            if hit is None and (suitable := list(filter(suits, hits))):
                hit = random.choice(suitable)
            return books.accept(hit, worker) if hit else None

    def return_assignment(self, assignment_id: str) -> None:
        with self._open() as books:
            books.release(_held(books, assignment_id), "Returned")

    def submit(self, assignment_id: str, fields: Fields) -> None:
        with self._open() as books:
            books.submit(_held(books, assignment_id), answers_xml(fields))

    @contextmanager
    def _open(self) -> Iterator[Books]:
        """The books, locked and up to date."""
        with self._lock:
            try:
                self._books.catch_up(self.now())
                yield self._books
            finally:
                self._send_notices()

    def _send_notices(self) -> None:
        notices, self._books.outbox = self._books.outbox, []
        for each in notices:
            if each.transport == "Email":
                self._books.emails.append(Email(each.destination, "MTurk event", each.body))
            elif self._deliver:
                self._deliver(each)


def _run(books: Books, operation: str, request: Json) -> Json:
    check_request(operation, request)
    if operation not in OPERATIONS:
        raise Unsupported(f"the operation {operation}")
    return OPERATIONS[operation](books, request) or {}


def _worker(books: Books, worker_id: str) -> Worker:
    if not _WORKER_ID.fullmatch(worker_id):
        raise invalid("A worker id is an A followed by 1 to 63 capital letters and digits.")
    return books.worker(worker_id)


def _bar(
    books: Books, worker: Worker, hit: Hit, action: Action = "Accept"
) -> tuple[str, str] | None:
    """The cause and message of whatever stops this worker, if anything does."""
    if worker.id in hit.submitted or worker.id in hit.pending:
        return "HITAlreadyTaken", "You have already accepted or submitted this HIT."
    if not hit.available:
        return "InvalidHITState", "This HIT has no assignments available."
    if action == "Accept" and worker.id in books.blocks:
        return "WorkerBlocked", "The requester has blocked you."
    if not permits(hit.type.requirements, worker, action):
        return "NotQualified", "You do not meet this HIT's qualification requirements."
    return None


def _held(books: Books, assignment_id: str) -> Assignment:
    if assignment_id == PREVIEW_ID:
        raise RequestError("InvalidAssignmentState", "This is a preview. Accept the HIT first.")
    if (assignment := books.assignments.get(assignment_id)) is None:
        raise RequestError("AssignmentDoesNotExist", "The assignmentId is missing or unknown.")
    if assignment.status != "Accepted":
        message = f"This assignment has already been {assignment.status.lower()}."
        raise RequestError("InvalidAssignmentState", message)
    return assignment
