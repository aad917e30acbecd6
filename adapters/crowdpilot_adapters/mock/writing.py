"""How simulated workers write, improve and judge longer texts."""

from pydantic import BaseModel, ConfigDict
from rapidfuzz.distance import Levenshtein

from crowdpilot import sdk
from crowdpilot_adapters.mock.widgets import Attempt, Text


def quality(text: str, ideal: str) -> float:
    return Levenshtein.normalized_similarity(text.split(), ideal.split())


class Writing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def write(self, form: sdk.Form, it: Attempt) -> str:
        """A first draft or, from `form.start`, a revision. The truth is the ideal text."""
        return Text(form).attempt(it)

    def judge(self, form: sdk.Form, it: Attempt) -> str:
        worth = {
            side.option: quality(" ".join(side.shown.values()), it.truth) for side in form.sides
        }
        is_right = it.rng.random() < it.skill
        return max(worth, key=worth.__getitem__) if is_right else it.rng.choice(form.options)
