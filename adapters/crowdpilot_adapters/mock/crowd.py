"""A seeded crowd: who comes when, how long they take, and what they answer."""

import hashlib
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Annotated, TypeAlias

from pydantic import BaseModel, Field

from crowdpilot import sdk

Share = Annotated[float, Field(ge=0, le=1)]
#: A question's key, item, template and options.
Asked: TypeAlias = tuple[str, str, str, Sequence[str]]

#: Skills are Beta distributed with this concentration.
_SKILL_SPREAD = 12
_LEAST_ACTIVITY = 0.03


class CrowdOptions(BaseModel):
    workers: int = Field(default=200, ge=1, le=100_000)
    #: By default the campaign's.
    seed: int | None = None
    #: The column of true answers, or one for each question by name. Without it, truth is invented.
    truth: str | dict[str, str] = {}
    #: An honest worker's mean chance of being right on the easiest question.
    skill: Annotated[float, Field(gt=0, le=1)] = 0.9
    #: The mean of a question's difficulty d, the chance that it reduces a worker to guessing.
    difficulty: Annotated[float, Field(ge=0, lt=1)] = 0.15
    #: Half of them guess, and half always pick the same option.
    spammers: Share = 0.1
    #: The shares of pages that are abandoned, or finished after the time allowed.
    drop_outs: Annotated[float, Field(ge=0, le=0.9)] = 0.02
    stragglers: Annotated[float, Field(ge=0, le=0.9)] = 0.01
    skips: Share = 0.0
    #: The mean chance that an idle worker comes in a given five minutes.
    activity: Annotated[float, Field(gt=0, le=1)] = 0.3
    seconds_per_question: float = Field(default=8, gt=0)

    def truth_column(self, template: str) -> str:
        return self.truth if isinstance(self.truth, str) else self.truth.get(template, "")


@dataclass(frozen=True, slots=True)
class Worker:
    name: str
    skill: float
    activity: float
    pace: float
    #: A spammer's habit: "guesses" or "repeats".
    habit: str | None


class Crowd:
    def __init__(self, options: CrowdOptions, context: sdk.MarketContext) -> None:
        self.options = options
        self.seed = context.seed if options.seed is None else options.seed
        self._context = context
        rng = Random(f"crowd {self.seed}")
        self.workers = {
            name: self._invent(name, rng) for name in map("w{:03}".format, range(options.workers))
        }

    def arrivals(self, rng: Random) -> list[tuple[float, Worker]]:
        """Who comes in one round, and after what share of it, earliest first."""
        coming = [
            (rng.random(), each) for each in self.workers.values() if rng.random() < each.activity
        ]
        return sorted(coming, key=lambda arrival: arrival[0])

    def seconds_for(self, worker: Worker, questions: int, rng: Random) -> float:
        return (
            questions * self.options.seconds_per_question * worker.pace * rng.lognormvariate(0, 0.3)
        )

    def given_truth(self, questions: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """By (item, template), the answers that the truth columns give."""
        kinds = self._context.templates
        wanted = [
            each for each in questions if each[1] in kinds and self.options.truth_column(each[1])
        ]
        items = self._context.read_items({item for item, _ in wanted}) if wanted else {}
        return {
            (item, template): str(kinds[template].parse(text, items[item]))
            for item, template in wanted
            if (text := items[item].get(self.options.truth_column(template), "").strip())
        }

    def hidden(self, item: str, template: str, options: Sequence[str]) -> tuple[str, float]:
        """A question's invented truth, and its difficulty: most are easy and a few hopeless."""
        digest = hashlib.blake2b(f"{self.seed} {template} {item}".encode(), digest_size=8).digest()
        pick, draw = struct.unpack("<II", digest)
        mean = self.options.difficulty
        return options[pick % len(options)], (draw / 2**32) ** (1 / mean - 1) if mean else 0.0

    def answer(
        self,
        worker: Worker,
        page: Sequence[Asked],
        given: Mapping[tuple[str, str], str],
        rng: Random,
    ) -> dict[str, str | None]:
        answers: dict[str, str | None] = {}
        for key, item, template, options in page:
            invented, difficulty = self.hidden(item, template, options)
            truth = given.get((item, template), invented)
            if worker.habit == "repeats":
                answers[key] = options[0]
            elif rng.random() < self.options.skips:
                answers[key] = None
            elif worker.habit or rng.random() < difficulty:
                answers[key] = rng.choice(options)
            elif rng.random() < worker.skill:
                answers[key] = truth
            else:
                answers[key] = rng.choice([each for each in options if each != truth] or options)
        return answers

    def _invent(self, name: str, rng: Random) -> Worker:
        mean = self.options.skill
        skill = rng.betavariate(mean * _SKILL_SPREAD, (1 - mean) * _SKILL_SPREAD) if mean < 1 else 1
        activity = max(self.options.activity * rng.expovariate(1), _LEAST_ACTIVITY)
        habit = rng.choice(["guesses", "repeats"]) if rng.random() < self.options.spammers else None
        return Worker(name, skill, activity, rng.lognormvariate(-1.5 if habit else 0, 0.4), habit)
