"""Noticing that what a weak worker was refused is not being answered by anyone else."""

from collections.abc import Collection, Sequence
from typing import Self

from pydantic import BaseModel

#: Judge once this many of the questions should have been taken, had they fared as the rest did.
_EXPECTED = 3
#: They are stranded if under this share of that were.
_STRANDED = 1 / 3
#: Bounds the state that every visit stores.
_MOST_WATCHED, _MOST_QUESTIONS = 20, 30


class Refusal(BaseModel):
    #: How many questions had no answer then, in the campaign and among those refused.
    unanswered: int
    size: int
    waiting: list[int]

    def is_stranded(self, unanswered: int) -> bool | None:
        """None while it is too early to say."""
        expected = self.size * (1 - unanswered / self.unanswered)
        return (
            None if expected < _EXPECTED else self.size - len(self.waiting) < _STRANDED * expected
        )


class Refusals(BaseModel):
    by_worker: dict[str, Refusal] = {}

    def needs(self, worker: str, unanswered: int) -> bool:
        refusal = self.by_worker.get(worker)
        return bool(refusal and refusal.is_stranded(unanswered))

    def after(
        self, worker: str, unanswered: int, given: Collection[int], refused: Sequence[int]
    ) -> Self:
        """`given` is the visitor's page, and `refused` the unanswered questions kept from them."""
        watched = {
            name: it
            if name == worker
            else it.model_copy(update={"waiting": [q for q in it.waiting if q not in given]})
            for name, it in self.by_worker.items()
        }
        if worker in watched and watched[worker].is_stranded(unanswered) is False:
            del watched[worker]
        refused = refused[:_MOST_QUESTIONS]
        if len(refused) > _EXPECTED and unanswered and worker not in watched:
            watched[worker] = Refusal(unanswered=unanswered, size=len(refused), waiting=[*refused])
        return type(self)(by_worker=dict([*watched.items()][-_MOST_WATCHED:]))
