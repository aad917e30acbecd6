"""Questions as a workflow sees them, and what it concludes from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue


@dataclass(frozen=True, slots=True)
class Vote:
    worker: str
    label: JsonValue


@dataclass(frozen=True, slots=True)
class Task:
    """A question, which may not exist yet. Its item, template and key name it."""

    item: int
    template: str
    #: Empty for the question that the campaign file gives every item.
    key: str = ""
    #: The counted responses, oldest first.
    votes: tuple[Vote, ...] = ()
    #: Responses asked for and not yet received, and how many of those are on offer.
    asked: int = 0
    pending: int = 0
    #: No more can count: it is at its cap, gold, flagged, or nobody is left to answer it.
    is_closed: bool = False
    gold: JsonValue = None
    number: int | None = None

    @property
    def exists(self) -> bool:
        return self.number is not None

    def has(self, responses: int) -> bool:
        """Whether it has this many responses, or all that it will ever get."""
        return len(self.votes) >= responses or self.is_closed


@dataclass(frozen=True, slots=True)
class Conclusion:
    answer: JsonValue
    #: The chance that it is right, if the workflow can vouch for one.
    confidence: float | None = None
    #: How many responses it rests on. By default, all those to the item's tasks.
    responses: int | None = None


@dataclass(frozen=True, slots=True)
class Branch:
    name: str
    #: The ids of the items that are here and in none of its branches.
    items: Sequence[str] = ()
    branches: Sequence["Branch"] = ()


@dataclass(frozen=True, kw_only=True)
class Report:
    """A workflow's results so far, in their natural shape."""

    #: By item number. An item that is left out has no answer yet.
    answers: Mapping[int, Conclusion]
    #: A sentence for the summary and the dashboard.
    headline: str = ""
    #: Rows by the name of their file, the most telling first.
    tables: Mapping[str, Sequence[Mapping[str, JsonValue]]] = field(default_factory=dict)
    tree: Branch | None = None
