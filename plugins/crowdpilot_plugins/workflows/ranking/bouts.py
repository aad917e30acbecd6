"""Tasks whose sides are items. A key holds the round, the votes wanted and the items' numbers, so
the whole history can be read back from the tasks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from crowdpilot.sdk import Task, Vote, Workbench
from crowdpilot_plugins.questions.sides import side_cells


@dataclass(frozen=True, slots=True)
class Bout:
    round: int
    wanted: int
    #: By side number. The task hangs on the first.
    items: tuple[int, ...]
    task: Task

    @property
    def votes(self) -> Sequence[Vote]:
        """A late extra vote is left out, so that it cannot overturn what was acted on."""
        return self.task.votes[: self.wanted]

    def named_by(self, vote: Vote) -> list[int]:
        """The chosen item, or all of them from first place to last."""
        sides = vote.label if isinstance(vote.label, list) else [vote.label]
        return [self.items[it] for it in sides if isinstance(it, int)]


class Bouts:
    """Those of one template. They come in rounds, and a round ends before the next begins."""

    def __init__(self, bench: Workbench, template: str, columns: Sequence[str]) -> None:
        self._bench, self._template, self._columns = bench, template, columns
        self._tasks = [it for it in bench.tasks(template) if it.key]
        self.in_play = set(bench.items)
        #: Zero before the first.
        self.last_round = _read(self._tasks[-1]).round if self._tasks else 0

    def __iter__(self) -> Iterator[Bout]:
        return map(_read, self._tasks)

    def since(self, first_round: int) -> list[Bout]:
        newest_first = map(_read, reversed(self._tasks))
        return list(takewhile(lambda it: it.round >= first_round, newest_first))

    def keep_asking(self, reason: str) -> bool:
        """Whether the last round is still under way."""
        waits = [
            self._bench.ask(it.task, it.wanted, reason)
            for it in self.since(self.last_round)
            if self.in_play.issuperset(it.items)
        ]
        return any(waits)

    def start_round(
        self,
        groups: Sequence[Sequence[int]],
        votes: int,
        reason: str,
        barred: Sequence[Sequence[str]] = (),
    ) -> None:
        """If the money runs out, the earlier groups are those that were bought."""
        numbers = sorted({item for group in groups for item in group})
        items = dict(zip(numbers, self._bench.review.read_items(numbers), strict=True))
        for at, group in enumerate(groups):
            key = f"{self.last_round + 1}x{votes}:{'-'.join(map(str, group))}"
            self._bench.ask(
                self._bench.task(group[0], self._template, key),
                votes,
                reason,
                cells=side_cells([items[it] for it in group], self._columns),
                barred=barred[at] if barred else (),
            )


def _read(task: Task) -> Bout:
    terms, _, items = task.key.partition(":")
    number, _, wanted = terms.partition("x")
    return Bout(int(number), int(wanted), tuple(map(int, items.split("-"))), task)
