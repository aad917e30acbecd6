"""What the ranking workflows share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from pydantic import JsonValue

from crowdpilot.sdk import (
    Goal,
    QuestionKind,
    Review,
    Ruling,
    Setting,
    Workbench,
    Workflow,
    format_money,
)
from crowdpilot_plugins.questions.sides import Ballot
from crowdpilot_plugins.workflows.ranking.bouts import Bouts

#: How many items a sentence names before it only counts them.
_MOST_NAMED = 6


class Ranking(Workflow):
    """None gives confidences: how close the rivals are decides those, and is unknown."""

    #: The kind of the file's question, and how to write it.
    needs: ClassVar[tuple[type[QuestionKind], str]]

    def objection(self, setting: Setting) -> str | None:
        kind, cure = self.needs
        if objection := super().objection(setting):
            return objection
        if not all(isinstance(it, kind) for it in setting.kinds.values()):
            return f"it needs {cure} under [question]"
        if setting.goal != Goal():
            return "it gives no confidences, so remove [goal] and bound it under [limits]"
        return None


class Maximum(Ranking):
    """Asks the file's ballot under keys of its own."""

    spans_items = True
    answers_in_kind = False
    needs = Ballot, "kind = \"ballot\" and a list of the columns to 'compare'"

    @staticmethod
    def bouts(bench: Workbench) -> Bouts:
        assert isinstance(bench.kind, Ballot)
        return Bouts(bench, bench.question, bench.kind.compare)


def too_poor(review: Review, pages: int, responses: int) -> Ruling:
    """A search for the best item is not begun unless every item can take part."""
    cents = pages * round(review.price_cents * review.page_size)
    cost = f", at a cost of {format_money(cents)}" if cents else ""
    return Ruling(
        closing_note=f"Nothing was bought: it takes {counted(responses, 'response')} to compare "
        f"every item{cost}. Raise the limits."
    )


def places_by(standing: Mapping[int, Any]) -> dict[int, int]:
    """From the highest down. Equals share a place, and the next ones are skipped: 1, 2, 2, 4."""
    places: dict[int, int] = {}
    first_with: dict[Any, int] = {}
    for at, item in enumerate(sorted(standing, key=standing.__getitem__, reverse=True), 1):
        places[item] = first_with.setdefault(standing[item], at)
    return places


def ids_of(bench: Workbench, items: Iterable[int]) -> dict[int, str]:
    return {it.number: it.key for it in bench.review.read_items(list(items))}


def rows_of(
    bench: Workbench, column: str, places: Mapping[int, int], facts: Mapping[str, Mapping[int, Any]]
) -> list[dict[str, JsonValue]]:
    """A row for each place: the item, some facts by column, then what workers were shown."""
    rows = []
    for item in bench.review.read_items(list(places)):
        row: dict[str, JsonValue] = {column: places[item.number], "item": item.key}
        row |= {name: by_item[item.number] for name, by_item in facts.items()}
        rows.append(row | {it: item.cells.get(it) for it in bench.kind.columns if it not in row})
    return rows


def leaders_of(bench: Workbench, places: Mapping[int, int]) -> list[str]:
    return list(ids_of(bench, (item for item, place in places.items() if place == 1)).values())


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
