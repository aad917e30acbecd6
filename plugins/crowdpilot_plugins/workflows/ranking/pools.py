"""Sun's two ways to narrow down a pool of answers, a round at a time.

Answers are numbered, and a standing has a number for each: its copies in the pool, or its lives.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeAlias

#: The lower number first.
Pair: TypeAlias = tuple[int, int]


class Contest(ABC):
    @abstractmethod
    def opening(self, authors: Sequence[int]) -> list[int]:
        """From how many people gave each answer."""

    @abstractmethod
    def draw(self, standing: Sequence[int], rounds_done: int, rng: Random) -> Counter[Pair]:
        """The next round's pairs, and how often each came up. None, once it is over."""

    @abstractmethod
    def after(
        self, standing: Sequence[int], drawn: Counter[Pair], picks: Mapping[Pair, Sequence[int]]
    ) -> list[int]:
        """A ballot that closed short has fewer picks than draws."""


@dataclass(frozen=True)
class Generations(Contest):
    """The picks from random pairs are the next pool."""

    pairs: int
    rounds: int
    majority: float

    def opening(self, authors: Sequence[int]) -> list[int]:
        return list(authors)

    def draw(self, standing: Sequence[int], rounds_done: int, rng: Random) -> Counter[Pair]:
        if rounds_done >= self.rounds or max(standing) >= self.majority * sum(standing):
            return Counter()
        drawn = (rng.choices(range(len(standing)), standing, k=2) for _ in range(self.pairs))
        return Counter((min(it), max(it)) for it in drawn)

    def after(
        self, standing: Sequence[int], drawn: Counter[Pair], picks: Mapping[Pair, Sequence[int]]
    ) -> list[int]:
        pool = Counter[int]()
        for pair, times in drawn.items():
            made = picks.get(pair, ())
            pool.update(made)
            # With nobody to pick, or nothing to pick between, the sides take turns.
            pool.update(pair[turn % 2] for turn in range(times - len(made)))
        return [pool[answer] for answer in range(len(standing))]


@dataclass(frozen=True)
class Elimination(Contest):
    """Each different answer plays until it has lost so many times."""

    losses: int

    def opening(self, authors: Sequence[int]) -> list[int]:
        return [self.losses] * len(authors)

    def draw(self, standing: Sequence[int], rounds_done: int, rng: Random) -> Counter[Pair]:
        left = [answer for answer, lives in enumerate(standing) if lives]
        rng.shuffle(left)
        return Counter((min(it), max(it)) for it in zip(left[::2], left[1::2], strict=False))

    def after(
        self, standing: Sequence[int], drawn: Counter[Pair], picks: Mapping[Pair, Sequence[int]]
    ) -> list[int]:
        lives = list(standing)
        for pair in drawn:
            # With nobody to pick, the lower number wins, which more people gave.
            (won,) = picks.get(pair) or pair[:1]
            lives[sum(pair) - won] -= 1
        return lives
