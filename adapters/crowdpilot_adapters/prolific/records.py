"""What the adapter remembers, in its private books.

| Key | Holds |
|---|---|
| `posting/KEY`, `study/ID` | the one study that a posting may publish, and its terms |
| `open/ID` | a mark, from publishing until its closing is stored |
| `approved/PLACE`, `untold/PLACE` | an approval, and its submission until a poll has told of it |
| `bonuses/PLACE` | see `bonuses` |
| `group` | the participant group that every study bars |
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from crowdpilot import sdk


@dataclass
class Study:
    id: str
    posting: str
    project: str
    #: The most that was asked for, and when.
    places: int
    raised_at: float
    #: What one place costs, by Prolific's calculator.
    place_cents: int
    #: How many of its submissions the daemon has settled by approval.
    approved: int = 0
    #: Nobody else may start on it.
    is_ending: bool = False


class Records:
    def __init__(self, context: sdk.MarketContext) -> None:
        self.open = context.open_books

    def get(self, key: str) -> Any:
        with self.open() as books:
            return books.get([key]).get(key)

    def put(self, key: str, value: object) -> None:
        with self.open() as books:
            books.put({key: value})

    def all(self, prefix: str) -> dict[str, Any]:
        with self.open() as books:
            return under(books, prefix)

    def keep_first(self, key: str, value: str, along: dict[str, Any] | None = None) -> str:
        """Store it unless another runner has stored its own. Return the one that stands."""
        with self.open() as books:
            if stored := books.get([key]):
                return str(stored[key])
            books.put({key: value, **(along or {})})
        return value

    def study(self, study_id: str) -> Study | None:
        with self.open() as books:
            return next(iter(read_studies(books, [study_id])), None)

    def study_for(self, posting: str) -> Study | None:
        with self.open() as books:
            ids = books.get([f"posting/{posting}"]).values()
            return next(iter(read_studies(books, ids)), None)

    def adopt(self, study: Study) -> str:
        along = {f"study/{study.id}": asdict(study)}
        return self.keep_first(f"posting/{study.posting}", study.id, along)

    @contextmanager
    def changing(self, study_id: str) -> Iterator[tuple[sdk.Books, Study]]:
        with self.open() as books:
            (study,) = read_studies(books, [study_id])
            yield books, study
            books.put({f"study/{study_id}": asdict(study)})


def under(books: sdk.Books, prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): value for key, value in books.scan(prefix).items()}


def read_studies(books: sdk.Books, ids: Iterable[str]) -> list[Study]:
    return [Study(**each) for each in books.get([f"study/{it}" for it in ids]).values()]
