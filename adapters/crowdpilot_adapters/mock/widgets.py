"""How a simulated worker fills in each widget but a plain choice. Answers are submitted text."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise
from random import Random

from crowdpilot import sdk

_WORDS = (  # noqa: SIM905
    "amber anchor apple autumn basket bridge candle castle cloud copper engine feather field "
    "forest garden harbour island ladder lantern market meadow mirror morning mountain orchard "
    "paper pebble river saddle shadow silver station summer thunder valley village window winter"
).split()
#: A longer text is got wrong word by word, and not as a whole.
_MOST_WORDS_IN_NAME = 3


@dataclass(frozen=True, slots=True)
class Attempt:
    """An honest worker at one question."""

    truth: str
    #: Zero if the question has stumped them.
    skill: float
    difficulty: float
    #: Their lasting tendency to say too much or too little, a standard normal draw.
    lean: float
    rng: Random
    #: Draws the same for everyone at this question, which gives mistakes that people share.
    shared: Random


class Widget(ABC):
    def __init__(self, form: sdk.Form) -> None:
        self.form = form

    @abstractmethod
    def invent(self, rng: Random) -> str:
        """Any answer, without what only a worker would add."""

    @abstractmethod
    def attempt(self, it: Attempt) -> str: ...

    def guess(self, rng: Random) -> str:
        return self.invent(rng)


class Checkboxes(Widget):
    def invent(self, rng: Random) -> str:
        share = min(0.4, 2 / len(self.form.options))
        return as_submitted([each for each in self.form.options if rng.random() < share])

    def attempt(self, it: Attempt) -> str:
        # People overlook more than they imagine, and a long list does not make them tick more.
        missed = (1 - it.skill) * 0.6
        extra = (1 - it.skill) * min(0.3, 1 / len(self.form.options)) * math.exp(it.lean / 2)
        true = it.truth.split(sdk.SEPARATOR)
        chances = {each: 1 - missed if each in true else extra for each in self.form.options}
        return as_submitted([each for each, chance in chances.items() if it.rng.random() < chance])


class Number(Widget):
    def invent(self, rng: Random) -> str:
        low, high = self.form.low, self.form.high
        if low is not None and high is not None:
            return self._write(rng.uniform(low, high), 0 if high - low >= 2 else 3)
        size = rng.lognormvariate(4, 1)
        return self._write((low or 0) + size if high is None else high - size, 0)

    def attempt(self, it: Attempt) -> str:
        truth, low, high = float(it.truth), self.form.low, self.form.high
        scale = (abs(truth) or 1) if low is None or high is None else (high - low) / 3
        if it.rng.random() < (1 - it.skill) / 5:
            # A slipped decimal point.
            number = truth * it.rng.choice([0.1, 10])
        else:
            number = truth + scale * (1 - it.skill) * it.rng.gauss(it.lean / 8, 0.25)
        return self._write(number, max(-int(Decimal(it.truth).as_tuple().exponent), 0))

    def _write(self, number: float, decimals: int) -> str:
        low, high = self.form.low, self.form.high
        number = round(number, decimals)
        number = max(number, -math.inf if low is None else low)
        return f"{min(number, math.inf if high is None else high):.15g}"


class Text(Widget):
    def invent(self, rng: Random) -> str:
        count = rng.randint(8, 14) if self.form.widget == "paragraph" else rng.randint(1, 2)
        return self._write(rng.choices(_WORDS, k=count))

    def attempt(self, it: Attempt) -> str:
        truth = it.rng.choice(right_answers(it.truth)) if sdk.SEPARATOR in it.truth else it.truth
        words = truth.split()
        if not is_short(truth):
            return self._write([each for word in words for each in _hear(word, it)] or words[:1])
        if it.rng.random() < it.skill:
            return truth
        rng = it.shared if it.rng.random() < 0.4 else it.rng
        return self._write(rng.choices(_WORDS, k=len(words)))

    def _write(self, words: list[str]) -> str:
        return " ".join(words)[: int(self.form.high) if self.form.high else None].strip()


def right_answers(truth: str) -> list[str]:
    """A text's truth may list several."""
    return truth.split(sdk.SEPARATOR)


def is_short(truth: str) -> bool:
    return all(len(each.split()) <= _MOST_WORDS_IN_NAME for each in right_answers(truth))


def _hear(word: str, it: Attempt) -> list[str]:
    """The word, or else another, none, or one too many."""
    misheard, other = it.shared.choice(_WORDS), it.rng.choice(_WORDS)
    if it.rng.random() >= (1 - it.skill) / 2:
        return [word]
    return it.rng.choice([[misheard], [other], [], [word, other]])


class Forecast(Widget):
    def invent(self, rng: Random) -> str:
        return rng.choice(self.form.options)

    def guess(self, rng: Random) -> str:
        return self._write(self.invent(rng), [rng.random() for _ in self.form.options])

    def attempt(self, it: Attempt) -> str:
        """The stumped fall for one lure and expect company. The others see that coming."""
        options = self.form.options
        wrong = [each for each in options if each != it.truth] or options
        lure = it.shared.choice(wrong)
        if it.skill:
            own = it.truth if it.rng.random() < it.skill else it.rng.choice(wrong)
        else:
            own = lure
        expected = [
            (each == own) * (1 - it.difficulty) + (each == lure) * it.difficulty for each in options
        ]
        return self._write(own, [each + it.rng.uniform(0.1, 0.4) for each in expected])

    def _write(self, own: str, weights: list[float]) -> str:
        # Rounding the running total keeps the sum at 100.
        cuts = [round(100 * each / sum(weights)) for each in accumulate(weights, initial=0.0)]
        return sdk.SEPARATOR.join([own, *(str(end - start) for start, end in pairwise(cuts))])


class Sides(Widget):
    """Only guesses. Honest work depends on what the sides are."""

    def invent(self, rng: Random) -> str:
        # One who always draws the same picks by position, and so shows if sides are not shuffled.
        shuffled = rng.sample(self.form.options, len(self.form.options))
        return sdk.SEPARATOR.join(shuffled if self.form.widget == "order" else shuffled[:1])

    def attempt(self, it: Attempt) -> str:
        return self.guess(it.rng)


WIDGETS: dict[str, type[Widget]] = {
    "checkboxes": Checkboxes,
    "number": Number,
    "line": Text,
    "paragraph": Text,
    "forecast": Forecast,
    "ballot": Sides,
    "order": Sides,
}


def as_submitted(answer: object) -> str:
    if isinstance(answer, list):
        return sdk.SEPARATOR.join(answer) or sdk.NONE_OF_THESE
    return str(answer)
