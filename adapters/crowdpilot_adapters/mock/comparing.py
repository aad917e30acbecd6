"""How simulated workers compare and rate items, and recognise the right one of some answers.

A worker sees each item's merit with a normal error, so close items are confused and distant ones
seldom are. The defaults follow Marcus's 40 squares, where five ratings each gave a tau of 0.78.
"""

import json
import math
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, ConfigDict, Field

from crowdpilot import sdk
from crowdpilot_adapters.mock.widgets import Attempt, right_answers

#: The chance of misreading a side altogether, for a worker of no skill.
_MOST_LAPSES = 0.2
#: The spread of a rater's lasting generosity, beside 1 for their error from item to item.
_LEAN = 0.5


class Comparing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: The column of each item's merit, from 0 to 1. Without it, merit is invented.
    merit: str = ""
    #: The spread of the error in seeing a merit, for a worker of no skill: in a pair, and alone.
    noise: float = Field(default=0.15, ge=0)
    rating_noise: float = Field(default=0.6, ge=0)

    def given_merit(self, cells: sdk.Cells) -> float | None:
        """Raises `ValueError` for a cell that is not a merit."""
        if not (text := cells.get(self.merit, "").strip() if self.merit else ""):
            return None
        if not 0 <= (merit := float(text)) <= 1:
            raise ValueError(text)
        return merit

    def rank(self, form: sdk.Form, it: Attempt) -> str:
        """The truth is JSON, with a merit for each option. More sides are harder to take in."""
        merits: Mapping[str, float] = json.loads(it.truth)
        spread = self.noise * math.sqrt((1 - it.skill) * math.log2(len(form.options)))
        seen = {
            option: it.rng.random()
            if it.rng.random() < _MOST_LAPSES * (1 - it.skill)
            else it.rng.gauss(merits[option], spread)
            for option in form.options
        }
        ranked = sorted(seen, key=seen.__getitem__, reverse=True)
        return sdk.SEPARATOR.join(ranked) if form.widget == "order" else ranked[0]

    def rate(self, scale: Sequence[str], it: Attempt) -> str:
        """The truth is the item's merit."""
        error = self.rating_noise * math.sqrt(1 - it.skill) * it.rng.gauss(_LEAN * it.lean, 1)
        return point_on(scale, float(it.truth) + error)

    def recognise(self, form: sdk.Form, it: Attempt) -> str:
        """Knowing a right answer when one sees it is easier than thinking of it."""
        wanted = set(map(sdk.fold_label, right_answers(it.truth)))
        right = [
            side.option
            for side in form.sides
            if not wanted.isdisjoint(map(sdk.fold_label, side.shown.values()))
        ]
        # Both want of skill and difficulty do half the harm that they do to a writer.
        sees_it = right and it.rng.random() < (1 + it.skill) / 2 * (1 - it.difficulty / 2)
        return it.rng.choice(right if sees_it else form.options)


def point_on(scale: Sequence[str], merit: float) -> str:
    return scale[min(max(int(merit * len(scale)), 0), len(scale) - 1)]
