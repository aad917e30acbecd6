"""How simulated workers write, improve and judge longer texts.

A text's quality is in its words: the share of the ideal text's that it has, in their order.
"""

import math
from random import Random
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from rapidfuzz.distance import LCSseq

from crowdpilot import sdk
from crowdpilot_adapters.mock.widgets import Attempt, Text

_GAP = "?"
#: Qualities are Beta distributed with these concentrations.
_DAI_CONCENTRATION, _STEADY_CONCENTRATION = 10, 40
#: The share of its right words that a revision loses, and makes up for elsewhere.
_CHURN = 0.1


def quality(text: str, ideal: str) -> float:
    return LCSseq.normalized_similarity(text.split(), ideal.split())


class Writing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: "dai" is the crowd of Dai, Mausam and Weld (2010). In "steady", revisions make small gains
    #: up to a high plateau, and voters see each quality with Gaussian noise.
    crowd: Literal["dai", "steady"] = "dai"
    #: The mean quality of a first draft. Without it, drafts are as good as any transcript.
    first_draft: float | None = Field(default=None, gt=0, lt=1)
    #: Scales each worker's error, which is Dai's gamma.
    error: float = Field(default=1, ge=0, le=100)
    #: The share of votes that go to the side shown first, unread.
    position_bias: float = Field(default=0, ge=0, le=1)
    #: The shares of revisions that wreck the text, and that leave it as it was.
    vandals: float = Field(default=0, ge=0, le=1)
    unchanged: float = Field(default=0, ge=0, le=1)

    def write(self, form: sdk.Form, it: Attempt) -> str:
        """A first draft or, from `form.start`, a revision. The truth is the ideal text."""
        if form.start:
            text = self._revise(form.start, it)
        elif self.first_draft:
            text = _rewrite("", _draw(self.first_draft, _DAI_CONCENTRATION, it.rng), it)
        else:
            return Text(form).attempt(it)
        return text[: int(form.high) if form.high else None].strip()

    def judge(self, form: sdk.Form, it: Attempt) -> str:
        if it.rng.random() < self.position_bias:
            return form.options[0]
        error = self._error_of(it)
        worth = {
            side.option: quality(" ".join(side.shown.values()), it.truth) for side in form.sides
        }
        if self.crowd == "steady":
            return max(worth, key=lambda option: it.rng.gauss(worth[option], 0.1 * error))
        gap = max(worth.values()) - min(worth.values())
        sees_it = gap and it.rng.random() < gap ** (error / 2)
        return max(worth, key=worth.__getitem__) if sees_it else it.rng.choice(form.options)

    def _error_of(self, it: Attempt) -> float:
        """It lasts for the worker, and averages `error`."""
        return self.error * math.exp(0.4 * it.lean - 0.08)

    def _revise(self, start: str, it: Attempt) -> str:
        if it.rng.random() < self.unchanged:
            return start
        old, error = quality(start, it.truth), self._error_of(it)
        if it.rng.random() < self.vandals:
            return _rewrite(start, old * it.rng.uniform(0, 0.5), it)
        if self.crowd == "steady":
            mean = old + 0.3 * (0.85 - old) / (0.5 + error / 2)
            return _rewrite(start, _draw(mean, _STEADY_CONCENTRATION, it.rng), it)
        accuracy = (1 + (1 - old) ** error) / 2
        mean = old + ((1 - old) * (accuracy - 0.5) + old * (accuracy - 1)) / 2
        return _rewrite(start, _draw(mean, _DAI_CONCENTRATION, it.rng), it)


def _draw(mean: float, concentration: float, rng: Random) -> float:
    mean = min(max(mean, 0.001), 0.999)
    return rng.betavariate(concentration * mean, concentration * (1 - mean))


def _rewrite(start: str, wanted: float, it: Attempt) -> str:
    """A text of the wanted quality, which keeps most of what `start` has right."""
    ideal = it.truth.split()
    blocks = LCSseq.editops(start.split(), ideal).as_matching_blocks()
    known = {block.b + offset for block in blocks for offset in range(block.size)}
    kept = {at for at in sorted(known) if it.rng.random() >= _CHURN}
    places = sorted(range(len(ideal)), key=lambda at: (at not in kept, it.rng.random()))
    right = set(places[: int(wanted * len(ideal) + it.rng.random())])
    return " ".join(word if at in right else _GAP for at, word in enumerate(ideal))
