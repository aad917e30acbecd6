"""Controllers written as one method over one question."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk.controllers import Controller, Item, Review, Ruling, Sheet, Verdicts
from crowdpilot.sdk.tasks import Vote


@dataclass(frozen=True, kw_only=True)
class Question:
    template: str
    item: Item
    votes: tuple[Vote, ...]
    pending: int
    answer: JsonValue
    confidence: float


@dataclass(frozen=True, slots=True)
class Ask:
    reason: str
    #: Wrong answers avoided by the next response. The highest is bought first.
    value: float = 1.0
    #: Responses wanted beyond those counted, pending ones included.
    count: int = 1


@dataclass(frozen=True, slots=True)
class Rest:
    reason: str


class SimpleController(Controller):
    @abstractmethod
    def judge(self, question: Question, review: Review) -> Ask | Rest | None:
        """Ask for more, rest, or return None to leave the question as it is."""

    def decide(self, review: Review) -> Ruling:
        asks: dict[int, Ask] = {}
        for sheet in review.sheets:
            for number, question in _questions_of(sheet, review).items():
                verdict = self.judge(question, review)
                if isinstance(verdict, Rest):
                    asks[number] = Ask(verdict.reason, value=0.0, count=0)
                elif verdict is not None:
                    asks[number] = verdict
        return Ruling(verdicts=[as_verdicts(asks)])


def as_verdicts(asks: Mapping[int, Ask]) -> Verdicts:
    return Verdicts(
        questions=np.array(list(asks), dtype=np.int64),
        asks=np.array([ask.count for ask in asks.values()], dtype=np.int64),
        values=np.array([ask.value for ask in asks.values()], dtype=np.float64),
        reasons=[ask.reason for ask in asks.values()],
    )


def _questions_of(sheet: Sheet, review: Review) -> dict[int, Question]:
    evidence = sheet.evidence
    votes: list[list[Vote]] = [[] for _ in sheet.questions]
    for row, worker, label in zip(evidence.rows, evidence.workers, evidence.labels, strict=True):
        votes[row].append(Vote(review.workers[worker], evidence.classes[label]))
    return {
        int(sheet.questions[row]): Question(
            template=sheet.template,
            item=item,
            votes=tuple(votes[row]),
            pending=int(sheet.pending[row]),
            answer=sheet.beliefs.answers[row],
            confidence=float(sheet.beliefs.confidence[row]),
        )
        for row, item in enumerate(review.read_items(sheet.items.tolist()))
    }
