"""Parallel routing (Bragg, Kolobov, Mausam and Weld, 2014): everyone works, on what suits them.

In the paper a round hands every worker, in order of skill, the question on which their vote says
most, given the votes already handed out. Our workers come one by one. So a visitor's round is
imagined: those ahead of them in that order take their share of the shortlist first.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from crowdpilot.sdk import FloatArray, IntArray, OpenAsks, Review, Setting, Sheet, Visitor
from crowdpilot_plugins.controllers.selecting import lacks_options
from crowdpilot_plugins.routers.marks import is_gold
from crowdpilot_plugins.routers.matching import (
    Findings,
    MatchingRouter,
    Notes,
    on_trial,
    random_sample,
)
from crowdpilot_plugins.routers.skill_and_difficulty import (
    Prospects,
    difficulty_prior,
    fit_skills,
    posterior,
)

#: The crowd is summed up in this many levels of skill, each doing an equal share of the work.
_LEVELS = 4


class Skills(Findings):
    """`merit` is skill."""

    #: Rising. Each level's middle skill.
    levels: list[float]


def after_turns(prospects: Prospects, skills: Sequence[float], each_takes: int) -> Prospects:
    """Once workers of these skills have in turn taken the questions they can say most about."""
    for skill in skills:
        gains = prospects.gains(skill)
        given = np.zeros(len(gains), np.bool_)
        given[np.argsort(-gains, kind="stable")[:each_takes]] = True
        prospects = prospects.with_votes(given, skill)
    return prospects


class Parallel(MatchingRouter[Skills]):
    #: A column of known difficulties from 0 to 1. Without it, or where empty, votes reveal them.
    difficulty: str | None = None
    #: Who chooses first. The weakest can help only with easy questions, so they should.
    first: Literal["weakest", "strongest"] = "weakest"
    #: For this many responses, a worker gets questions that others have answered.
    trial: int = Field(default=20, ge=0)

    @property
    def columns(self) -> Sequence[str]:
        return [self.difficulty] if self.difficulty else []

    def objection(self, setting: Setting) -> str | None:
        return lacks_options(setting) or super().objection(setting)

    def recall(self, stored: JsonValue) -> Skills | None:
        return Skills.recall(stored)

    def survey(self, review: Review, sheets: Sequence[Sheet]) -> Skills:
        parts, voters = [], [np.array([len(review.workers)])]
        for sheet in filter(_is_ballot, sheets):
            # A lone vote agrees only with itself.
            checked = (sheet.responses > 1) | is_gold(sheet)
            parts.append((sheet.evidence.select(checked), self._prior(sheet)[checked]))
            voters.append(sheet.evidence.workers)
        skills = fit_skills(parts, len(review.workers))
        middles = (np.arange(_LEVELS) + 0.5) / _LEVELS
        levels = np.quantile(skills[np.concatenate(voters)], middles)
        return Skills(merit=skills, levels=levels.tolist())

    def widen(self, visitor: Visitor, found: Skills, notes: Notes) -> Sequence[int]:
        return [*notes.started, *random_sample(visitor, notes)]

    def rank(self, asks: OpenAsks, visitor: Visitor, found: Skills, notes: Notes) -> IntArray:
        skill = float(found.merit[found.row_of(visitor)])
        own_level = int(np.abs(np.log(np.array(found.levels) / skill)).argmin())
        ahead = found.levels[:own_level] if self.first == "weakest" else found.levels[:own_level:-1]
        by_number = np.argsort(asks.questions)
        # A workflow's own questions may be no ballots. They go first, as others wait on them.
        gains = np.full(len(asks.questions), np.inf)
        for sheet in filter(_is_ballot, asks.read_sheets()):
            rows = by_number[np.searchsorted(asks.questions, sheet.questions, sorter=by_number)]
            joint = posterior(sheet.evidence, self._prior(sheet), found.merit)
            prospects = Prospects.of(joint, sheet.pending, float(np.median(found.levels)))
            gains[rows] = after_turns(prospects, ahead, len(rows) // _LEVELS).gains(skill)
        rows = np.argsort(-gains, kind="stable")
        # Fresh questions gain the most, but on those alone no skill would ever be learned.
        return on_trial(rows, asks, visitor) if visitor.responses < self.trial else rows

    def _prior(self, sheet: Sheet) -> FloatArray:
        if self.difficulty is None:
            return difficulty_prior(np.full(len(sheet.questions), np.nan))
        texts = (cells.get(self.difficulty, "").strip() for cells in sheet.evidence.cells)
        return difficulty_prior(np.array([self._parse(it) if it else np.nan for it in texts]))

    def _parse(self, text: str) -> float:
        try:
            if 0 <= (value := float(text)) <= 1:
                return value
        except ValueError:
            pass
        raise ValueError(
            f"column {self.difficulty!r} holds {text!r}; make it a number from 0 to 1, or empty"
        )


def _is_ballot(sheet: Sheet) -> bool:
    kind = sheet.evidence.kind
    return kind is None or (kind.is_categorical and len(kind.classes) >= 2)
