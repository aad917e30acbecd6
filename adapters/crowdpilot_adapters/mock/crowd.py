"""A seeded crowd: who comes when, how long they take, and what they answer."""

import hashlib
import json
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.mock.comparing import Comparing, point_on
from crowdpilot_adapters.mock.drift import Drift
from crowdpilot_adapters.mock.widgets import WIDGETS, Attempt, as_submitted, is_short
from crowdpilot_adapters.mock.writing import Writing
from crowdpilot_adapters.simulation.desk import Asked, BriefForm, in_brief

Share = Annotated[float, Field(ge=0, le=1)]

#: Skills are Beta distributed with this concentration.
SKILL_CONCENTRATION = 12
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
    #: Half of them guess, and half always give the same answer.
    spammers: Share = 0.1
    #: The shares of pages that are abandoned, or finished after the time allowed.
    drop_outs: Annotated[float, Field(ge=0, le=0.9)] = 0.02
    stragglers: Annotated[float, Field(ge=0, le=0.9)] = 0.01
    skips: Share = 0.0
    #: The mean chance that an idle worker comes in a given five minutes.
    activity: Annotated[float, Field(gt=0, le=1)] = 0.3
    seconds_per_question: float = Field(default=8, gt=0)
    writing: Writing = Writing()
    comparing: Comparing = Comparing()
    drift: Drift | None = None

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
    def __init__(self, options: CrowdOptions, context: sdk.Subject) -> None:
        self.options = options
        self.seed = context.seed if options.seed is None else options.seed
        self._context = context
        #: The options of the file's ratings, by question name.
        self._scales = {
            name: kind.form({}).options
            for name, kind in context.templates.items()
            if kind.scale == "ordinal" and kind.classes and not kind.form_columns
        }
        #: Those that are answered by looking at merit. Other ratings are right or a near miss.
        self._by_merit = self._scales if "comparing" in options.model_fields_set else {}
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

    def truths(self, asked: Sequence[Asked]) -> dict[str, str]:
        """By question key, those that are not simply invented."""
        kinds = self._context.templates
        given = self.given_truth(each[1:3] for each in asked)
        truths = {key: given[item, name] for key, item, name, _ in asked if (item, name) in given}
        truths |= self._derived_truths([each for each in asked if each[2] not in kinds])
        return truths | self._merit_truths(asked)

    def given_truth(self, questions: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """By (item, template) of the file's questions, what the truth columns or gold say."""
        kinds, truths = self._context.templates, {}
        own = [each for each in questions if each[1] in kinds]
        gold = self._context.read_gold(own)
        wanted = [
            each
            for each in own
            if self.options.truth_column(each[1]) or each in gold or each[1] in self._by_merit
        ]
        items = self._context.read_items({item for item, _ in wanted}) if wanted else {}
        for item, name in wanted:
            kind, cells = kinds[name], items[item]
            if text := cells.get(self.options.truth_column(name), "").strip():
                truths[item, name] = _as_shown(kind, kind.parse_answer(text, cells), cells)
            elif (item, name) in gold:
                truths[item, name] = _as_shown(kind, gold[item, name], cells)
            elif name in self._by_merit and (
                (merit := self.options.comparing.given_merit(cells)) is not None
            ):
                truths[item, name] = point_on(self._by_merit[name], merit)
        return truths

    def _derived_truths(self, asked: Sequence[Asked]) -> dict[str, str]:
        """Of a controller's own questions. Texts are revised and judged by the item's truth."""
        if not asked:
            return {}
        names, cells = self._context.templates, self._context.read_questions(it[0] for it in asked)
        sources = [(item, name) for item in {it[1] for it in asked} for name in names]
        known, truths = self.invented_truth(sources) | self.given_truth(sources), {}
        for key, item, template, form in asked:
            own = {name: known[item, name] for name in names}
            truth = self._context.right_response(template, cells.get(key, {}), own)
            if truth is None and isinstance(form, sdk.Form) and (form.sides or form.start):
                truth = next(iter(own.values()))
            if truth is not None:
                truths[key] = truth
        return truths

    def _merit_truths(self, asked: Sequence[Asked]) -> dict[str, str]:
        """In the forms that `Comparing` takes."""
        rated = {key: item for key, item, name, _ in asked if name in self._by_merit}
        compared = {
            key: form.sides
            for key, _, _, form in asked
            if isinstance(form, sdk.Form) and form.sides and form.sides[0].item
        }
        items = {*rated.values(), *(it.item for each in compared.values() for it in each)}
        merits = self.merits(items) if items else {}
        return {key: str(merits[item]) for key, item in rated.items()} | {
            key: json.dumps({it.option: merits[it.item] for it in each})
            for key, each in compared.items()
        }

    def merits(self, items: Collection[str]) -> dict[str, float]:
        """An invented merit lies within the item's true rating, if the file asks for one."""
        merits = {item: Random(f"{self.seed} merit {item}").random() for item in items}
        if self._scales:
            name, scale = next(iter(self._scales.items()))
            rated = [(item, name) for item in items]
            for (item, _), truth in (self.invented_truth(rated) | self.given_truth(rated)).items():
                merits[item] = (scale.index(truth) + merits[item]) / len(scale)
        comparing = self.options.comparing
        for item, cells in self._context.read_items(items).items() if comparing.merit else ():
            if (given := comparing.given_merit(cells)) is not None:
                merits[item] = given
        return merits

    def invented_truth(self, questions: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
        kinds = self._context.templates
        known = [each for each in questions if each[1] in kinds]
        # Where the options are fixed, one item's form serves for all, and the rest go unread.
        sample = {
            name: item
            for item, name in known
            if kinds[name].classes and not kinds[name].form_columns
        }
        sources = {(sample.get(name, item), name) for item, name in known}
        items = self._context.read_items({item for item, _ in sources})
        forms = {(item, name): in_brief(kinds[name].form(items[item])) for item, name in sources}
        return {
            (item, name): self._hidden(item, name, forms[sample.get(name, item), name])[0]
            for item, name in known
        }

    def _hidden(self, item: str, template: str, form: BriefForm) -> tuple[str, float]:
        """A question's invented truth, and its difficulty: most are easy and a few hopeless."""
        digest = hashlib.blake2b(f"{self.seed} {template} {item}".encode(), digest_size=8).digest()
        pick, draw = struct.unpack("<II", digest)
        mean = self.options.difficulty
        if isinstance(form, tuple):
            truth = form[pick % len(form)]
        else:
            truth = WIDGETS[form.widget](form).invent(Random(pick))
        return truth, (draw / 2**32) ** (1 / mean - 1) if mean else 0.0

    def answer(
        self,
        worker: Worker,
        page: Sequence[Asked],
        given: Mapping[str, str],
        rng: Random,
    ) -> dict[str, str | None]:
        answers: dict[str, str | None] = {}
        for key, item, template, form in page:
            invented, difficulty = self._hidden(item, template, form)
            truth = given.get(key, invented)
            if worker.habit != "repeats" and rng.random() < self.options.skips:
                answers[key] = None
            elif isinstance(form, sdk.Form):
                answers[key] = self._fill_in(worker, key, form, truth, difficulty, rng)
            elif worker.habit == "repeats":
                answers[key] = form[0]
            elif template in self._by_merit and not worker.habit:
                attempt = self._attempt(worker, key, truth, difficulty, rng)
                answers[key] = self.options.comparing.rate(form, attempt)
            elif worker.habit or rng.random() < difficulty:
                answers[key] = rng.choice(form)
            elif rng.random() < worker.skill:
                answers[key] = truth
            else:
                answers[key] = rng.choice(self._mistakes(template, form, truth) or form)
        return answers

    def _mistakes(self, template: str, options: Sequence[str], truth: str) -> list[str]:
        kind = self._context.templates.get(template)
        if kind and kind.scale == "ordinal" and truth in options:
            # On a scale, an honest mistake is a near miss.
            at = options.index(truth)
            options = options[max(at - 1, 0) : at + 2]
        return [each for each in options if each != truth]

    def _fill_in(
        self, worker: Worker, key: str, form: sdk.Form, truth: str, difficulty: float, rng: Random
    ) -> str:
        widget = WIDGETS[form.widget](form)
        if worker.habit:
            return widget.guess(self._own_draws(worker) if worker.habit == "repeats" else rng)
        is_stumped = rng.random() < difficulty
        attempt = self._attempt(worker, key, truth, difficulty, rng)
        comparing, writing = self.options.comparing, self.options.writing
        if form.sides and form.sides[0].item:
            return comparing.rank(form, attempt)
        if form.sides:
            return (comparing.recognise if is_short(truth) else writing.judge)(form, attempt)
        attempt = replace(attempt, skill=0) if is_stumped else attempt
        return (
            writing.write(form, attempt)
            if form.widget == "paragraph" or form.start
            else widget.attempt(attempt)
        )

    def _attempt(
        self, worker: Worker, key: str, truth: str, difficulty: float, rng: Random
    ) -> Attempt:
        lean = self._own_draws(worker).gauss(0, 1)
        return Attempt(truth, worker.skill, difficulty, lean, rng, Random(f"{self.seed} {key}"))

    def _own_draws(self, worker: Worker) -> Random:
        return Random(f"{self.seed} {worker.name}")

    def _invent(self, name: str, rng: Random) -> Worker:
        mean, weight = self.options.skill, SKILL_CONCENTRATION
        skill = rng.betavariate(mean * weight, (1 - mean) * weight) if mean < 1 else 1
        activity = max(self.options.activity * rng.expovariate(1), _LEAST_ACTIVITY)
        habit = rng.choice(["guesses", "repeats"]) if rng.random() < self.options.spammers else None
        return Worker(name, skill, activity, rng.lognormvariate(-1.5 if habit else 0, 0.4), habit)


def _as_shown(kind: sdk.QuestionKind, answer: JsonValue, cells: sdk.Cells) -> str:
    """A truth as a worker would give it. An option's words need not be what is stored for it."""
    options = kind.form(cells).options
    text = as_submitted(kind.describe(answer, cells))
    if text in options:
        return text
    return next((each for each in options if kind.parse_answer(each, cells) == answer), text)
