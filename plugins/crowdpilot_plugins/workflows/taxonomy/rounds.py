"""Cascade's rounds, in each of which a sample of the items yields some categories."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import cast

from pydantic import BaseModel

from crowdpilot.sdk import Task, Vote, Workbench, digest
from crowdpilot_plugins.questions.sides import side_cells
from crowdpilot_plugins.workflows.taxonomy.names import fold, spellings

BALLOT, SIDE = "ballot", "category"


class Round(BaseModel):
    """Each field is stored once it is settled, so that late votes cannot undo what followed."""

    #: When it began: the last item in play, and how many categories the tree had.
    newest_item: int
    tree_size: int
    #: By item, how many suggestions it had from earlier rounds.
    sample: dict[int, int]
    #: By item, the suggestion that won.
    chosen: dict[int, str] | None = None
    #: Those of the chosen that others agreed fit the item.
    categories: list[str] | None = None
    #: The campaign's count of responses at which categorising makes way for another round.
    until: float | None = None


@dataclass(frozen=True)
class Contest:
    """One item's suggestions in one round, and the ballot among them."""

    bench: Workbench
    own: Task
    #: The suggestions that it had before this round, and those wanted by its end.
    start: int
    end: int
    #: Folded names. To choose a category again would add nothing.
    known: Collection[str]

    @property
    def suggestions(self) -> Sequence[Vote]:
        return self.own.votes[self.start : self.end]

    @property
    def names(self) -> list[str]:
        """The distinct new ones."""
        spelt = spellings(str(it.label) for it in self.suggestions)
        return [spelt[it] for it in sorted(spelt) if it not in self.known]

    @property
    def ballot(self) -> Task:
        return self.bench.task(self.own.item, BALLOT, digest(*self.names))

    def ask(self, ballots: int) -> bool:
        """Return whether it is still open."""
        if self.bench.ask(self.own, self.end, "categories are to be suggested for it"):
            return True
        names, ballot = self.names, self.ballot
        if len(names) < 2:
            return False
        votes = Counter(it.label for it in ballot.votes[:ballots])
        first, second, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
        return first - second <= ballots - votes.total() and self.bench.ask(
            ballot,
            min(ballots, votes.total() + (ballots - votes.total() - first + second) // 2 + 1),
            "the best suggestion is to be chosen",
            value=2.0,
            cells=side_cells([{SIDE: it} for it in names], [SIDE]),
            barred={it.worker for it in self.own.votes},
        )

    def leader(self, ballots: int) -> str | None:
        """A tie goes to the one that more people suggested."""
        votes = Counter(it.label for it in self.ballot.votes[:ballots])
        backers = Counter(fold(str(it.label)) for it in self.suggestions)
        ranks = {name: (votes[side], backers[fold(name)]) for side, name in enumerate(self.names)}
        return max(ranks, key=ranks.__getitem__, default=None)

    def story(self, ballots: int) -> list[str]:
        lines = [f'{it.worker} suggested "{it.label}".' for it in self.suggestions]
        lines += [
            f'{it.worker} voted for "{self.names[cast(int, it.label)]}".'
            for it in self.ballot.votes[:ballots]
        ]
        return lines if self.names or not lines else [*lines, "Those were categories already."]


def contests(bench: Workbench, rounds: Sequence[Round], suggestions: int) -> dict[int, Contest]:
    """Those of the last of these rounds, for the items that are still in play."""
    known = {fold(name) for it in rounds[:-1] for name in it.categories or ()}
    items = set(bench.items)
    return {
        item: Contest(bench, bench.task(item), start, start + suggestions, known)
        for item, start in rounds[-1].sample.items()
        if item in items
    }


def leaders(among: dict[int, Contest], rounds: Sequence[Round], ballots: int) -> dict[int, str]:
    """By item. A name keeps the spelling that it was first asked about in."""
    spelt = spellings(str(vote.label) for it in among.values() for vote in it.suggestions)
    spelt |= spellings(name for it in rounds for name in (it.chosen or {}).values())
    return {item: spelt[fold(name)] for item, it in among.items() if (name := it.leader(ballots))}


def proposers(bench: Workbench, names: Sequence[str]) -> dict[tuple[int, str], list[str]]:
    """By item and category."""
    spelt, found = {fold(it): it for it in names}, defaultdict(list)
    for item in bench.items:
        for vote in bench.task(item).votes:
            if name := spelt.get(fold(str(vote.label))):
                found[item, name].append(vote.worker)
    return dict(found)
