"""What the adapter remembers, in its private books.

`plan/`, `made/` and `open/` hold a posting's placement from before its first request, from when
it is on the market, and until its closing is stored. `page/` holds a page's latest placement.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from crowdpilot import sdk


@dataclass
class Placement:
    """Where one posting lives: on a HIT of its own, or on further assignments of an earlier one."""

    posting: str
    places: int
    #: Identifies the page and its terms, so that a follow-up can find its HIT.
    page: str
    planned_at: float
    #: Set ahead for an extension, and otherwise once the HIT exists.
    hit: str | None = None
    #: The assignments that the HIT had before.
    earlier: list[str] = field(default_factory=list)
    #: The workers who cannot take it so far.
    barred: list[str] = field(default_factory=list)

    @property
    def total(self) -> int:
        return len(self.earlier) + self.places


class Records:
    def __init__(self, context: sdk.MarketContext) -> None:
        self._open_books = context.open_books

    def get(self, key: str) -> Any:
        with self._open_books() as books:
            return books.get([key]).get(key)

    def put(self, key: str, value: object) -> None:
        with self._open_books() as books:
            books.put({key: value})

    def all(self, prefix: str) -> dict[str, Any]:
        with self._open_books() as books:
            return {key.removeprefix(prefix): value for key, value in books.scan(prefix).items()}

    def forget(self, keys: Iterable[str]) -> None:
        with self._open_books() as books:
            books.delete(keys)

    def placement(self, key: str) -> Placement | None:
        stored = self.get(key)
        return stored and Placement(**stored)

    def placements(self, prefix: str) -> list[Placement]:
        return [Placement(**each) for each in self.all(prefix).values()]

    def plan(self, placement: Placement) -> Placement:
        """Store how a posting will be made, unless another runner has; return what stands."""
        key = f"plan/{placement.posting}"
        with self._open_books() as books:
            stored = books.get([key]).get(key)
            if stored and stored["earlier"] != placement.earlier:
                return Placement(**stored)
            books.put(
                {key: asdict(placement) | {"hit": placement.hit or (stored or {}).get("hit")}}
            )
        return placement

    def opened(self, placement: Placement) -> None:
        stored = asdict(placement)
        with self._open_books() as books:
            if books.get([f"made/{placement.posting}"]):
                return
            books.put({f"{kind}/{placement.posting}": stored for kind in ("plan", "open", "made")})
            books.put({f"page/{placement.page}": stored, f"hit/{placement.hit}": True})
