"""Controllers that build questions from earlier responses.

A workflow reads the tasks so far, and says which it wants now. It is called again whenever a
response comes, in any process, so it resumes after a crash with no code of its own for that.
"""

import hashlib
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from crowdpilot.sdk.controllers import Controller, NewQuestion, Review, Ruling, Setting
from crowdpilot.sdk.simple import Ask, as_verdicts
from crowdpilot.sdk.tasks import Report, Task
from crowdpilot.sdk.values import Cells

_NO_LONGER_WANTED = Ask("it is no longer needed", value=0.0, count=0)


def digest(*texts: str) -> str:
    """A short name for some texts, to use in the key of a task that shows them."""
    return hashlib.blake2b(repr(texts).encode(), digest_size=6).hexdigest()


class Workbench:
    def __init__(self, review: Review, tasks: Sequence[Task]) -> None:
        self.review = review
        #: The name and kind of the campaign file's question.
        ((self.question, self.kind),) = review.kinds.items()
        self._tasks = {(it.item, it.template, it.key): it for it in tasks}
        self._by_item: defaultdict[int, list[Task]] = defaultdict(list)
        for task in tasks:
            self._by_item[task.item].append(task)
        self._asks: dict[int, Ask] = {}
        self._new: list[NewQuestion] = []
        #: The items to work on, by rising number. Blank and flagged ones are left out.
        self.items = sorted(item for item in self._by_item if _is_workable(self.task(item)))

    def task(self, item: int, template: str | None = None, key: str = "") -> Task:
        """By default, the file's question."""
        name = item, template or self.question, key
        return self._tasks.get(name) or Task(*name)

    def tasks(self, template: str | None = None, item: int | None = None) -> list[Task]:
        """Those that exist, oldest first."""
        among = self._tasks.values() if item is None else self._by_item.get(item, ())
        return [it for it in among if template in (None, it.template)]

    def ask(
        self,
        task: Task,
        responses: int,
        reason: str,
        *,
        value: float = 1.0,
        cells: Cells | None = None,
        barred: Iterable[str] = (),
    ) -> bool:
        """Want `responses` in all, and return whether any are still to come.

        `cells` and `barred` are fixed when the task is made. Higher values are bought first.
        """
        if task.has(responses):
            return False
        if task.number is None:
            name = task.item, task.template, task.key
            self._new.append(NewQuestion(*name, cells or {}, responses, value, reason, [*barred]))
        else:
            self._asks[task.number] = Ask(reason, value, responses - len(task.votes))
        return True

    def ruling(self, notes: Ruling) -> Ruling:
        """Standing asks that were not repeated are withdrawn."""
        standing = (it.number for it in self._tasks.values() if it.asked and it.number is not None)
        asks = dict.fromkeys(standing, _NO_LONGER_WANTED) | self._asks
        return replace(notes, verdicts=[as_verdicts(asks)], new_questions=self._new)


def _is_workable(own: Task) -> bool:
    return own.exists and (bool(own.votes) or not own.is_closed or own.gold is not None)


class Workflow(Controller):
    """Its answers replace the aggregator's, on the file's one question."""

    #: Whether `advance` needs every item, and not only those with news.
    spans_items: ClassVar[bool] = False
    #: If not, the file's question only holds the answer, and previews leave it out.
    asks_own_question: ClassVar[bool] = True
    #: Its answers are of the question's kind, and not ranks, say. Gold then replaces them.
    answers_in_kind: ClassVar[bool] = True
    #: Its conclusions can have a confidence, so a later stage may filter on that.
    gives_confidence: ClassVar[bool] = False

    def objection(self, setting: Setting) -> str | None:
        return None if len(setting.kinds) == 1 else "a workflow needs a file with one question"

    @abstractmethod
    def advance(self, bench: Workbench) -> Ruling | None:
        """Ask for all that is wanted now. A ruling may add state, notes and bonuses."""

    @abstractmethod
    def conclude(self, bench: Workbench) -> Report:
        """It is given every item, and may be called at any moment of the campaign."""

    @abstractmethod
    def narrate(self, bench: Workbench, item: int) -> Sequence[str]:
        """The item's story, a sentence or two for each step. The bench is as for `conclude`."""

    def decide(self, review: Review) -> Ruling:
        bench = Workbench(review, review.read_tasks(self.spans_items))
        return bench.ruling(self.advance(bench) or Ruling())
