"""A simulated market's books, open for one transaction.

Nothing is kept in memory between transactions, so the market survives a kill and stays whole
when two runners use it at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

from pydantic import Field, TypeAdapter

from crowdpilot.sdk import Books, Closed, Form, PageQuestion, Submission

_SCAN_ROWS = 100

#: A form, or only its options if it is a choice, since the books hold very many of those.
BriefForm: TypeAlias = Annotated[tuple[str, ...] | Form, Field(union_mode="left_to_right")]
#: A question's key, item, template and form.
Asked: TypeAlias = tuple[str, str, str, BriefForm]


def in_brief(form: Form) -> BriefForm:
    return form.options if form.widget == "choice" else form


def as_asked(questions: Sequence[PageQuestion]) -> list[Asked]:
    return [(each.key, each.item, each.template, in_brief(each.form)) for each in questions]


@dataclass
class Listing:
    """One posting as the market sees it."""

    number: int
    key: str
    places: int
    place_cents: int
    work_seconds: float
    #: Empty on a hosted market.
    questions: list[Asked]
    #: Workers who are barred from its page, or have had a turn at it.
    barred: list[str]
    working: int = 0
    submitted: int = 0
    withdrawn: bool = False

    @property
    def vacancies(self) -> int:
        return 0 if self.withdrawn else self.places - self.submitted - self.working


@dataclass
class JournalPage:
    submissions: list[Submission] = field(default_factory=list)
    closed: list[Closed] = field(default_factory=list)


@dataclass
class Totals:
    clock: float
    listings: int = 0
    journal_pages: int = 0
    #: What postings and payments could take from the requester's account.
    committed_cents: int = 0
    excluded: list[str] = field(default_factory=list)
    #: For the market that uses this desk.
    notes: dict[str, Any] = field(default_factory=dict)


LISTING = TypeAdapter(Listing)
JOURNAL_PAGE = TypeAdapter(JournalPage)
_TOTALS = TypeAdapter(Totals)


def journal_key(number: int) -> str:
    return f"journal/{number:012}"


def _listing_key(number: int) -> str:
    return f"open/{number:012}"


class Desk:
    def __init__(self, books: Books, started_at: float) -> None:
        self.books = books
        self.totals = _TOTALS.validate_python(
            books.get(["totals"]).get("totals", {"clock": started_at})
        )
        #: Written by `save`.
        self.entries: dict[str, Any] = {}
        self._listings: dict[int, Listing] = {}
        self._changed: set[int] = set()
        self._closed: set[int] = set()
        self._journal = JournalPage()

    def open_listings(self) -> Iterator[Listing]:
        """Oldest first, read only as far as the caller goes."""
        after = ""
        while rows := self.books.scan("open/", after, _SCAN_ROWS):
            yield from self._load(rows)
            after = max(rows)

    def listings(self, numbers: Sequence[int]) -> dict[int, Listing]:
        """Those of these that are open."""
        unread = {number for number in numbers if number not in self._listings}
        self._load(self.books.get(map(_listing_key, unread)))
        return {
            n: self._listings[n] for n in numbers if n in self._listings and n not in self._closed
        }

    def touch(self, listing: Listing) -> None:
        """Note a change to a listing, and close it if it can get no more work."""
        self._listings[listing.number] = listing
        self._changed.add(listing.number)
        full = listing.questions and listing.submitted >= listing.places
        if not listing.working and (listing.withdrawn or full):
            self.close(listing)

    def close(self, listing: Listing, *, unfillable: bool = False) -> None:
        self._closed.add(listing.number)
        self.totals.committed_cents -= (listing.places - listing.submitted) * listing.place_cents
        self._journal.closed.append(Closed(listing.key, listing.submitted, unfillable))

    def accept(self, listing: Listing, submission: Submission) -> None:
        listing.submitted += 1
        self._journal.submissions.append(submission)
        self.entries[work_key(submission.place, submission.worker)] = listing.place_cents

    def save(self) -> None:
        for number in self._changed - self._closed:
            self.entries[_listing_key(number)] = LISTING.dump_python(self._listings[number])
        if self._journal.submissions or self._journal.closed:
            self.entries[journal_key(self.totals.journal_pages)] = JOURNAL_PAGE.dump_python(
                self._journal
            )
            self.totals.journal_pages += 1
        self.books.put({**self.entries, "totals": _TOTALS.dump_python(self.totals)})
        self.books.delete(map(_listing_key, self._closed))

    def _load(self, rows: dict[str, Any]) -> list[Listing]:
        listings = map(LISTING.validate_python, rows.values())
        known = [self._listings.setdefault(each.number, each) for each in listings]
        return [each for each in known if each.number not in self._closed]


def work_key(place: str, worker: str) -> str:
    return f"work/{place}/{worker}"
