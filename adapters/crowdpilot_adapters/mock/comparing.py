"""How simulated workers compare items, and recognise the right one of some short answers."""

import json
from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field

from crowdpilot import sdk
from crowdpilot_adapters.mock.widgets import Attempt, right_answers


class Comparing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    #: The column of each item's merit, from 0 to 1. Without it, merit is invented.
    merit: str = ""
    #: The spread of the error in seeing a merit, for a worker of no skill.
    noise: float = Field(default=0.3, ge=0)

    def merit_of(self, cells: sdk.Cells, draw: float) -> float:
        """`draw` is fixed for the item, and even from 0 to 1."""
        return float(cells[self.merit]) if self.merit else draw

    def rank(self, form: sdk.Form, it: Attempt) -> str:
        """The truth is JSON, with a merit for each option."""
        merits: Mapping[str, float] = json.loads(it.truth)
        spread = self.noise * (1 - it.skill)
        seen = {option: it.rng.gauss(merits[option], spread) for option in form.options}
        ranked = sorted(seen, key=seen.__getitem__, reverse=True)
        return sdk.SEPARATOR.join(ranked) if form.widget == "order" else ranked[0]

    def recognise(self, form: sdk.Form, it: Attempt) -> str:
        """Knowing a right answer when one sees it is easier than thinking of it."""
        wanted = set(map(sdk.fold_label, right_answers(it.truth)))
        right = [
            side.option
            for side in form.sides
            if not wanted.isdisjoint(map(sdk.fold_label, side.shown.values()))
        ]
        sees_it = right and it.rng.random() < (1 + it.skill) / 2
        return it.rng.choice(right if sees_it else form.options)
