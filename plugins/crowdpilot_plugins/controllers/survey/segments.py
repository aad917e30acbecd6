"""The bandit survey's two rules: when a question is settled, and which segment to ask next.

A segment's gap is the share of its commonest answer less that of the next. It takes about 1 / gap²
votes to be sure of that answer, so the segment to ask is the one whose gap may be widest for the
root of its cost.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from crowdpilot.sdk import (
    BoolArray,
    Duration,
    Evidence,
    FloatArray,
    IntArray,
    Plugin,
    Review,
    Sheet,
)
from crowdpilot_plugins.controllers.selecting import too_sure_to_pay_for, top_two

MAX_SEGMENTS = 26
#: No segment.
NONE = -1

Patterns = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]


class Segment(Plugin):
    name: str = Field(min_length=1)
    #: Patterns on worker ids, with the shell's * and ?.
    workers: Patterns
    #: Of a response, in any unit that the segments share.
    cost: float = Field(default=1, gt=0)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """By question."""

    #: The segment to ask next, or `NONE` to rest.
    wanted: IntArray
    #: The segment that settled it, and where one did, the answer.
    settlers: IntArray
    labels: IntArray
    is_full: BoolArray


class Survey(Plugin):
    #: A worker belongs to the first that matches. One who matches none gets no work.
    segments: tuple[Segment, ...] = Field(min_length=1, max_length=MAX_SEGMENTS)
    #: A gap above this, over the root of the number of votes, settles a question.
    threshold: float = Field(default=1.5, gt=0)
    #: How much wider than it looks a gap is hoped to be, over the root of the number of votes.
    exploration: float = Field(default=1, ge=0)
    #: With "round-robin", the paper's baseline, the same is spent on every segment.
    rule: Literal["ucb", "round-robin"] = "ucb"
    #: Once others have come for this long and a segment has not, they may take its questions.
    patience: Duration = 900
    max_votes: int = Field(default=30, ge=1, le=1000)

    @model_validator(mode="after")
    def _has_distinct_names(self) -> Self:
        if len({each.name for each in self.segments}) < len(self.segments):
            raise ValueError("two segments have the same name; rename one")
        return self

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        return [re.compile("|".join(map(translate, each.workers))) for each in self.segments]

    def segment_of(self, worker: str) -> int:
        return next((at for at, it in enumerate(self._patterns) if it.match(worker)), NONE)

    def tally(self, evidence: Evidence, workers: Sequence[str]) -> IntArray:
        """Votes by question, segment and option. One more segment, the last, pools all workers."""
        voters, places = np.unique(evidence.workers, return_inverse=True)
        segments = np.array([self.segment_of(workers[it]) for it in voters.tolist()], np.int64)
        counts = np.zeros(
            (len(evidence.questions), len(self.segments) + 1, len(evidence.classes)), np.int64
        )
        np.add.at(counts, (evidence.rows, segments[places], evidence.labels), 1)
        counts[:, -1] = evidence.vote_counts
        return counts

    def settled_by(self, tally: IntArray) -> IntArray:
        """For each question, the segment or pool whose gap is furthest over the bar, or `NONE`."""
        gaps, votes = _gaps(tally)
        margins = gaps * np.sqrt(votes)
        return np.where(margins.max(axis=1) > self.threshold + 1e-9, margins.argmax(axis=1), NONE)

    def next_segment(self, tally: IntArray) -> IntArray:
        gaps, votes = _gaps(tally[:, :-1])
        costs = np.array([each.cost for each in self.segments])
        if self.rule == "round-robin":
            return np.asarray(((votes + 0.5) * costs).argmin(axis=1))
        hopes = (gaps + self.exploration / np.sqrt(np.maximum(votes, 1))) / np.sqrt(costs)
        # Every segment is heard once before any twice, the cheapest first.
        untried = np.where(votes == 0, costs, np.inf)
        is_new = (votes == 0).any(axis=1)
        return np.asarray(np.where(is_new, untried.argmin(axis=1), hopes.argmax(axis=1)))

    def plan(self, sheet: Sheet, review: Review) -> Plan:
        tally = self.tally(sheet.evidence, review.workers)
        settlers = self.settled_by(tally)
        is_full = (sheet.room == 0) | (sheet.responses >= self.max_votes)
        is_open = (settlers == NONE) & ~is_full
        is_open &= (sheet.responses == 0) | ~too_sure_to_pay_for(
            sheet.beliefs.confidence, 1, review
        )
        return Plan(
            wanted=np.where(is_open, self.next_segment(tally), NONE),
            settlers=settlers,
            labels=tally[np.arange(len(tally)), settlers].argmax(axis=1),
            is_full=is_full,
        )


def _gaps(tally: IntArray) -> tuple[FloatArray, IntArray]:
    (leader, runner_up), votes = top_two(tally), tally.sum(axis=-1)
    return (leader - runner_up) / np.maximum(votes, 1), votes
