"""An item's versions, read from its tasks.

A round's key names the text that it starts from. So once a round exists, it records which text
won the round before, whatever votes come or go later.
"""

from dataclasses import dataclass, replace

from crowdpilot.sdk import Task, Workbench, digest

IMPROVE, BALLOT = "improve", "ballot"
#: The sides of a ballot.
OLD, NEW = 0, 1
#: A text that comes back unchanged this many times running is finished.
UNCHANGED_LIMIT = 3


@dataclass(frozen=True, slots=True)
class Version:
    #: The round that it was written in. The draft is 0.
    number: int
    text: str
    author: str


@dataclass(frozen=True, slots=True)
class Round:
    old: Version
    new: Version
    ballot: Task
    #: The side that the next round started from, if there is one.
    kept: int | None = None

    @property
    def is_unchanged(self) -> bool:
        return self.new.text == self.old.text

    def side(self, side: int) -> Version:
        return self.new if side == NEW and not self.is_unchanged else self.old

    def tally(self, first: int | None = None) -> tuple[int, int]:
        """Votes for the old text and for the new."""
        picks = [it.label for it in self.ballot.votes[:first]]
        return picks.count(OLD), picks.count(NEW)


@dataclass(frozen=True, slots=True)
class History:
    item: int
    draft: Version
    #: Those that have a revision.
    rounds: list[Round]
    #: The next round's task, if it is made but has no revision yet.
    awaited: Task | None
    next_number: int

    @property
    def contest(self) -> Round | None:
        """The last round, while either of its texts could still go on."""
        last = self.rounds[-1] if self.rounds else None
        return last if last and last.kept is None and not last.is_unchanged else None

    @property
    def changes(self) -> list[Round]:
        return [it for it in self.rounds if not it.is_unchanged]

    @property
    def is_being_revised(self) -> bool:
        return bool(self.awaited and self.awaited.pending)

    @property
    def versions(self) -> list[Version]:
        return [self.draft, *(it.new for it in self.rounds)]

    @property
    def dead_end(self) -> str | None:
        """Why no further round can help."""
        recent, contest = self.rounds[-UNCHANGED_LIMIT:], self.contest
        if self.awaited and self.awaited.is_closed:
            return "nobody would revise it"
        if contest and contest.ballot.is_closed and not contest.ballot.votes:
            return "nobody could judge its last revision"
        if sum(it.is_unchanged for it in recent) == UNCHANGED_LIMIT:
            return f"it came back unchanged {UNCHANGED_LIMIT} times running"
        return None

    def best(self, side: int) -> Version:
        """The text that goes on, should this side win the contest."""
        if not self.rounds:
            return self.draft
        last = self.rounds[-1]
        return last.side(side if last.kept is None else last.kept)


def improve_task(bench: Workbench, item: int, number: int, start: Version) -> Task:
    return bench.task(item, IMPROVE, f"{number}-{digest(start.text)}")


def read_history(bench: Workbench, item: int) -> History | None:
    """None if the item has no draft, or has its answer from the requester."""
    own = bench.task(item)
    if own.gold is not None or not own.votes:
        return None
    draft = start = Version(0, str(own.votes[0].label), own.votes[0].worker)
    rounds, number = list[Round](), 1
    task = improve_task(bench, item, number, start)
    while task.exists:
        following = improve_task(bench, item, number + 1, start)
        if task.votes:
            new = Version(number, str(task.votes[0].label), task.votes[0].worker)
            key = f"{number}-{digest(start.text, new.text)}"
            played = Round(start, new, bench.task(item, BALLOT, key))
            if (from_new := improve_task(bench, item, number + 1, new)).exists:
                played, following = replace(played, kept=NEW), from_new
            elif following.exists:
                played = replace(played, kept=OLD)
            rounds.append(played)
            start = played.side(played.kept or OLD)
        # A revision that lost, and was then discarded, takes no later round with it.
        elif not following.exists:
            return History(item, draft, rounds, task, number)
        task, number = following, number + 1
    return History(item, draft, rounds, None, number)
