"""A stage's responses as arrays, with its models: the infer step.

Questions and responses are only ever added, so catching up reads just the new rows.
"""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pydantic_core
import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.track_records import track_record_of
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.columns import Column, Groups
from crowdpilot.store.tables import HAS_GOLD, fits, items, questions, responses, workers
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, Change, View

#: Refit once responses have grown by this factor, which keeps the total cost of fitting linear.
REFIT_GROWTH = 1.25
#: A fit this close to complete is as good as a new one.
FINAL_GROWTH = 1.01

_FROM = sa.bindparam("first", type_=sa.Integer)
_NEW_QUESTIONS = (
    sa.select(*questions.c["item", "template", "label"], questions.c.cells.is_not(None))
    .where(questions.c.stage_id == THIS_STAGE, questions.c.number >= _FROM)
    .order_by(questions.c.number)
)
_NEW_RESPONSES = (
    sa.select(responses.c.question, responses.c.worker, responses.c.value, responses.c.flag)
    .where(responses.c.stage_id == THIS_STAGE, responses.c.number >= _FROM)
    .order_by(responses.c.number)
)
_NEW_WORKERS = (
    sa.select(workers.c.key)
    .where(workers.c.campaign_id == THIS_CAMPAIGN, workers.c.number >= _FROM)
    .order_by(workers.c.number)
)
REMOVED_ITEMS = sa.select(items.c.number).where(items.c.stage_id == THIS_STAGE, items.c.removed)
_GOLD = sa.select(questions.c.number, questions.c.gold).where(
    questions.c.stage_id == THIS_STAGE, HAS_GOLD
)
_FIT_SIZES = sa.select(fits.c.template, fits.c.responses).where(
    fits.c.stage_id == THIS_STAGE, fits.c.revision == sa.bindparam("revision")
)
_FIT = sa.select(fits.c.parameters).where(
    fits.c.stage_id == THIS_STAGE, fits.c.template == sa.bindparam("template")
)

CellReader = Callable[[sdk.IntArray], Sequence[sdk.Cells]]


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def encode_value(value: JsonValue) -> str:
    """One text for equal values, and one that can be stored: half an emoji becomes "?"."""
    return _ENCODER.encode(value).encode(errors="replace").decode()


@dataclass(eq=False)
class Topic:
    """One template's classes and model."""

    name: str
    classes: list[JsonValue]
    labels: dict[str, int]
    responses: int = 0
    parameters: sdk.Parameters | None = None
    #: How many responses `parameters` were fitted to; -1 before any fit.
    fitted_to: int = -1
    #: Set with `parameters`.
    model: sdk.Model = field(init=False, repr=False)

    def label_of(self, encoded: str) -> int:
        if encoded not in self.labels:
            self.labels[encoded] = len(self.classes)
            self.classes.append(pydantic_core.from_json(encoded))
        return self.labels[encoded]

    def is_due(self, growth: float) -> bool:
        return self.responses > self.fitted_to * growth


class Board:
    def __init__(
        self,
        lineup: Lineup,
        revision: int,
        rng: Callable[[str, int], np.random.Generator],
        track_records: Mapping[str, Sequence[float]],
    ) -> None:
        self._track_records = track_records
        self._track_record: sdk.FloatArray | None = None
        self._lineup = lineup
        self._revision = revision
        self._rng = rng
        self.topics = [
            Topic(
                name, list(kind.classes), {encode_value(c): n for n, c in enumerate(kind.classes)}
            )
            for name, kind in ((name, each.kind) for name, each in lineup.templates.items())
        ]
        self.workers: list[str] = []
        self.questions_by_item = Groups()
        self.responses_by_question = Groups()
        #: Per question. The topic is -1 if its item or template has been removed.
        self.topic_of = Column()
        self.counted = Column()
        #: Of the questions that a controller made: its keys, and those with cells of their own.
        self.keys: dict[int, str] = {}
        self.with_cells: set[int] = set()
        self._confidence = Column(np.float64, fill=np.nan)
        self._informed = Column(np.bool_)
        #: Per question, the label that the requester set, or -1.
        self.gold = Column(fill=-1)
        self._gold_edits = 0
        #: Per response. The label is -1 if it is not counted.
        self._worker = Column()
        self._label = Column()
        self._removed_items: set[int] | None = None

    @property
    def item_of(self) -> sdk.IntArray:
        return self.questions_by_item.group_of.values

    def sync(self, view: View) -> None:
        if view.campaign.workers > len(self.workers):
            self.workers += view.execute(_NEW_WORKERS, first=len(self.workers)).scalars()
            self._track_record = track_record_of(self._track_records, self.workers)
        self._add_questions(view)
        if view.stage.responses > len(self._label):
            for rows in view.execute(_NEW_RESPONSES, first=len(self._label)).partitions(50_000):
                self._add_responses(rows)
        if view.stage.gold_edits != self._gold_edits:
            self._read_gold(view)
        stored = stored_fit_sizes(view)
        for topic in self.topics:
            if topic.name not in stored:
                topic.fitted_to = -1
            elif stored[topic.name] != topic.fitted_to:
                data = io.BytesIO(view.execute(_FIT, template=topic.name).scalar_one())
                self._adopt(topic, dict(np.load(data)), stored[topic.name])

    def refit(self, topics: Sequence[Topic], read_cells: CellReader) -> None:
        for topic in topics:
            numbers = np.flatnonzero(self.topic_of.values == self.topics.index(topic))
            evidence = self.evidence(topic, numbers, read_cells)
            rng = self._rng(f"fit {topic.name}", topic.responses)
            with blaming("aggregator"):
                parameters = self._lineup.aggregators[topic.name].fit(
                    evidence, topic.parameters, rng
                )
            self._adopt(topic, parameters, topic.responses)

    def store_fits(self, change: Change, topics: Sequence[Topic]) -> None:
        for topic in topics:
            data = io.BytesIO()
            with blaming("aggregator"):
                np.savez(data, allow_pickle=False, **topic.parameters or {})
            change.execute(
                fits.delete().where(fits.c.stage_id == THIS_STAGE, fits.c.template == topic.name)
            )
            row = {"template": topic.name, "revision": self._revision, "responses": topic.fitted_to}
            change.insert(fits, [{**row, "parameters": data.getvalue()}])

    def split(self, numbers: sdk.IntArray) -> list[tuple[Topic, sdk.IntArray]]:
        """Sort distinct question numbers by topic, leaving out removed ones."""
        numbers = np.sort(numbers)
        owners = self.topic_of.values[numbers]
        parts = [(topic, numbers[owners == index]) for index, topic in enumerate(self.topics)]
        return [(topic, part) for topic, part in parts if len(part)]

    def evidence(self, topic: Topic, numbers: sdk.IntArray, read_cells: CellReader) -> sdk.Evidence:
        """`numbers` must be sorted."""
        found = self.responses_by_question.members(numbers)
        found = found[self._label.values[found] >= 0]
        gold = self.gold.values[numbers]
        return sdk.Evidence(
            questions=numbers,
            rows=np.searchsorted(numbers, self.responses_by_question.group_of.values[found]),
            workers=self._worker.values[found],
            labels=self._label.values[found],
            # Not copied, as free text has a class for nearly every response.
            classes=topic.classes,
            kind=self._lineup.template(topic.name).kind,
            worker_count=len(self.workers),
            track_record=self._track_record,
            gold=gold if (gold >= 0).any() else None,
            read_cells=lambda: read_cells(numbers),
        )

    def infer(self, topic: Topic, evidence: sdk.Evidence) -> sdk.Beliefs:
        with blaming("aggregator"):
            beliefs = topic.model.infer(evidence)
            if not np.all((beliefs.confidence >= 0) & (beliefs.confidence <= 1)):
                raise ValueError("every confidence must be from 0 to 1")
            beliefs = beliefs.among_offered(evidence).with_gold(evidence)
            self._informed.values[evidence.questions] = (
                beliefs.informed is not None and beliefs.informed
            )
            self._confidence.values[evidence.questions] = beliefs.confidence
        return beliefs

    def confidence(self, read_cells: CellReader) -> sdk.FloatArray:
        """Every question's confidence, inferring only those that are out of date."""
        for topic, numbers in self.split(np.flatnonzero(np.isnan(self._confidence.values))):
            self.infer(topic, self.evidence(topic, numbers, read_cells))
        return self._confidence.values

    def answered(self, read_cells: CellReader) -> sdk.BoolArray:
        """The questions with an answer from a worker or a machine."""
        self.confidence(read_cells)
        answered: sdk.BoolArray = (self.counted.values > 0) | self._informed.values
        return answered

    def expected_accuracy(self, among: sdk.BoolArray, read_cells: CellReader) -> float:
        """Gold is left out, as it would only flatter the rest."""
        answered = among & self.answered(read_cells) & (self.gold.values < 0)
        return float(self._confidence.values.sum(where=answered)) / (int(answered.sum()) or 1)

    def skills(self) -> sdk.FloatArray:
        """Each worker's, averaged over templates by their responses to each. NaN with none."""
        size, counted = len(self.workers), self._label.values >= 0
        owners = self.topic_of.values[self.responses_by_question.group_of.values]
        credit, counts = np.zeros((2, size))
        for index, topic in enumerate(self.topics):
            own = np.bincount(self._worker.values[counted & (owners == index)], minlength=size)
            if own.any():
                with blaming("aggregator"):
                    credit += own * topic.model.skill(np.arange(size))
                counts += own
        return credit / np.where(counts > 0, counts, np.nan)

    def _add_questions(self, view: View) -> None:
        if self._removed_items is None:
            self._removed_items = set(view.execute(REMOVED_ITEMS).scalars())
        known, total = len(self.topic_of), view.stage.questions
        rows = view.rows(_NEW_QUESTIONS, first=known) if total > known else []
        index = {topic.name: number for number, topic in enumerate(self.topics)}
        self.topic_of.extend(
            [
                -1 if item in self._removed_items else index.get(name, -1)
                for item, name, _, _ in rows
            ]
        )
        self.keys |= {number: row[2] for number, row in enumerate(rows, known) if row[2]}
        self.with_cells.update(number for number, row in enumerate(rows, known) if row[3])
        self.questions_by_item.extend(
            np.array([row[0] for row in rows], np.int64), view.stage.items
        )
        self.responses_by_question.extend(np.empty(0, np.int64), total)
        self.counted.grow_to(total)
        self.gold.grow_to(total)
        self._confidence.grow_to(total)
        self._informed.grow_to(total)

    def _add_responses(self, rows: Sequence[Any]) -> None:
        numbers, worker_numbers, values, flags = zip(*rows, strict=True)
        asked = np.array(numbers, np.int64)
        owners = self.topic_of.values[asked]
        labels = np.array(
            [
                -1 if flag or owner < 0 else self.topics[owner].label_of(value)
                for owner, value, flag in zip(owners.tolist(), values, flags, strict=True)
            ]
        )
        for index, topic in enumerate(self.topics):
            topic.responses += int(np.count_nonzero(owners[labels >= 0] == index))
        self.responses_by_question.extend(asked, len(self.topic_of))
        self._worker.extend(worker_numbers)
        self._label.extend(labels)
        np.add.at(self.counted.values, asked[labels >= 0], 1)
        self._confidence.values[asked] = np.nan

    def _read_gold(self, view: View) -> None:
        self.gold.values[:] = -1
        for number, value in view.rows(_GOLD):
            if (owner := self.topic_of.values[number]) >= 0:
                self.gold.values[number] = self.topics[owner].label_of(value)
        self._confidence.values[:] = np.nan
        self._gold_edits = view.stage.gold_edits
        # A fit made since may cover as many responses as ours, so ours must not pass for it.
        for topic in self.topics:
            topic.fitted_to = -1

    def _adopt(self, topic: Topic, parameters: sdk.Parameters, fitted_to: int) -> None:
        with blaming("aggregator"):
            topic.model = self._lineup.aggregators[topic.name].model(parameters)
        topic.parameters, topic.fitted_to = parameters, fitted_to
        self._confidence.values[self.topic_of.values == self.topics.index(topic)] = np.nan


def stored_fit_sizes(view: View) -> dict[str, int]:
    """By template, how many responses the last fit saw. An edit of the file voids all fits."""
    return dict(view.rows(_FIT_SIZES, revision=view.campaign.revision))
