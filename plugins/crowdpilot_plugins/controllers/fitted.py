"""Controllers with parameters of their own, fitted when the loop refits and kept in between."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from crowdpilot.sdk import Review, Ruling, Setting, Sheet
from crowdpilot_plugins.controllers.worth import WorthController

#: One template's parameters, as JSON.
Fit: TypeAlias = dict[str, Any]


def with_fits(review: Review, fit: Callable[[Sheet, Review], Fit]) -> Review:
    """The review, with a fit in its state for each of its sheets."""
    state: dict[str, Any] = review.state if isinstance(review.state, dict) else {}
    fits = {} if review.is_whole else dict(state.get("fits", {}))
    fits |= {it.template: fit(it, review) for it in review.sheets if it.template not in fits}
    return replace(review, state=state | {"fits": fits})


def fits_of(review: Review) -> dict[str, Fit]:
    """By template, from a review that `with_fits` returned."""
    state: Any = review.state
    return dict(state["fits"])


def lacks_options(setting: Setting, *, just_two: bool = False) -> str | None:
    """The objection of a controller that counts votes for a fixed list of options."""
    for name, kind in setting.kinds.items():
        subject = f"question {name!r}" if len(setting.kinds) > 1 else "the question"
        if not (kind.is_categorical and kind.classes):
            return f"it needs a choice among options, which {subject} is not"
        if just_two and len(kind.classes) != 2:
            return f"it needs exactly two options, and {subject} has {len(kind.classes)}"
    return None


class FittedController(WorthController):
    @abstractmethod
    def fit(self, sheet: Sheet, review: Review) -> Fit:
        """Learn from every question of one template. `appraise` finds the result in `fits_of`."""

    def objection(self, setting: Setting) -> str | None:
        return lacks_options(setting)

    def decide(self, review: Review) -> Ruling:
        review = with_fits(review, self.fit)
        ruling = super().decide(review)
        state: Any = review.state if ruling.state is None else ruling.state
        return replace(ruling, state=state | {"fits": fits_of(review)})
