"""The mock's crowd with the luck taken out, so that a small sample speaks for a large run.

Skills are quantiles, spammers have exactly their share of the visits, and each question's truth,
difficulty and first votes come from a Sobol sequence. Crowds with one seed share that sequence,
so they differ only by their traits.
"""

import math
import zlib
from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from random import Random

import numpy as np
from pydantic import BaseModel

from crowdpilot import sdk
from crowdpilot_adapters.mock.crowd import Crowd, CrowdOptions, Share, Worker
from crowdpilot_adapters.simulation.desk import Asked, BriefForm

_EVEN_ITEMS = 2048
_ACTIVITY = 0.7


class Traits(BaseModel):
    """How a crowd answers one template, in the terms of `CrowdOptions`."""

    skill: Share
    skill_concentration: float
    difficulty: Share
    spammers: Share
    #: How often each option is the right one. Without them, all are as likely.
    shares: tuple[float, ...] = ()


class EvenCrowd(Crowd):
    #: Later votes on a question are left to chance.
    EVEN_TURNS = 12

    def __init__(
        self,
        options: CrowdOptions,
        context: sdk.Subject,
        traits: Mapping[str, Traits],
        first_turn: int = 0,
    ) -> None:
        super().__init__(options, context)
        self._traits, self._first_turn = traits, first_turn
        self._turns = Counter[str]()
        # A spammer spams every question.
        spammers = sum(each.spammers for each in traits.values()) / len(traits)
        self.workers = {each.name: each for each in _line_up(list(self.workers), spammers)}
        honest = [each.name for each in self.workers.values() if not each.habit]
        self._skills = {
            template: dict(zip(honest, _skill_quantiles(each, len(honest)), strict=True))
            for template, each in traits.items()
        }

    def answer(
        self,
        worker: Worker,
        page: Sequence[Asked],
        given: Mapping[str, str],
        rng: Random,
    ) -> dict[str, str | None]:
        answers: dict[str, str | None] = {}
        for asked in page:
            key, item, template, form = asked
            # A workflow's own questions are answered like the campaign's first.
            skills = self._skills.get(template, next(iter(self._skills.values())))
            skill, draws = skills.get(worker.name, 0.0), self._draws(item, template)
            turn = self._first_turn + self._turns[key]
            self._turns[key] += 1
            is_even = draws and turn < self.EVEN_TURNS and worker.habit != "repeats"
            if isinstance(form, sdk.Form) or not is_even:
                answers |= super().answer(replace(worker, skill=skill), [asked], given, rng)
                continue
            invented, difficulty = self._hidden(item, template, form)
            truth, guessing = (
                given.get(key, invented),
                1 if worker.habit else difficulty,
            )
            right = guessing / len(form) + (1 - guessing) * skill
            if draws[2 + turn] < right:
                answers[key] = truth
            elif draws[2 + turn] < right + guessing * (1 - 1 / len(form)):
                answers[key] = rng.choice([each for each in form if each != truth])
            else:
                answers[key] = rng.choice(self._mistakes(template, form, truth) or form)
        return answers

    def _hidden(self, item: str, template: str, form: BriefForm) -> tuple[str, float]:
        truth, difficulty = super()._hidden(item, template, form)
        if not (draws := self._draws(item, template)):
            return truth, difficulty
        traits = self._traits[template]
        if isinstance(form, tuple):
            shares = traits.shares if len(traits.shares) == len(form) else [1.0] * len(form)
            ends = list(accumulate(shares))
            truth = form[bisect(ends[:-1], draws[0] * ends[-1])]
        return truth, draws[1] ** (1 / traits.difficulty - 1) if traits.difficulty else 0.0

    def _draws(self, item: str, template: str) -> Sequence[float]:
        """Empty for what a workflow added."""
        if template in self._traits and item.isdecimal() and int(item) < _EVEN_ITEMS:
            return _sobol(self.seed, template)[int(item)]
        return ()


@lru_cache(maxsize=16)
def _sobol(seed: int, template: str) -> list[list[float]]:
    from scipy.stats import qmc  # Slow to load, and an ordinary mock has no use for it.

    rng = np.random.default_rng([seed, zlib.crc32(template.encode())])
    points: list[list[float]] = (
        qmc.Sobol(2 + EvenCrowd.EVEN_TURNS, seed=rng).random(_EVEN_ITEMS).tolist()
    )
    return points


def _line_up(names: Sequence[str], spammers: float) -> list[Worker]:
    """Spammers come in pairs, one of each habit, and as much less often as rounding added."""
    due = spammers * len(names)
    count = min(2 * math.ceil(due / 2), len(names) - 1) if len(names) > 3 else 0
    honest = len(names) - count
    activity = _ACTIVITY * spammers * honest / max((1 - spammers) * count, 1e-9)
    return [
        Worker(name, 0.0, _ACTIVITY, 1.0, None)
        if at < honest
        else Worker(name, 0.0, activity, math.exp(-1.5), ("guesses", "repeats")[at % 2])
        for at, name in enumerate(names)
    ]


def _skill_quantiles(traits: Traits, count: int) -> list[float]:
    from scipy.special import betaincinv

    mean, weight = min(max(traits.skill, 1e-4), 1 - 1e-6), traits.skill_concentration
    skills = betaincinv(mean * weight, (1 - mean) * weight, (np.arange(count) + 0.5) / count)
    # Quantiles miss the far tail, and with it some of the mean error.
    errors = (1 - skills) * (1 - mean) / max(1 - skills.mean(), 1e-12)
    found: list[float] = np.clip(1 - errors, 0, 1).tolist()
    return found
