"""Controllers with parameters of their own, fitted when the loop refits and kept in between."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from crowdpilot.sdk import Review, Ruling, Setting, Sheet
from crowdpilot_plugins.controllers.selecting import lacks_options
from crowdpilot_plugins.controllers.worth import WorthController
from crowdpilot_plugins.routers.memos import as_table

#: One template's parameters, as JSON.
Fit: TypeAlias = dict[str, Any]


def with_fits(review: Review, fit: Callable[[Sheet, Review], Fit]) -> Review:
    """The review, with a fit in its state for each of its sheets."""
    state = as_table(review.state)
    fits = {} if review.is_whole else dict(state.get("fits", {}))
    fits |= {it.template: fit(it, review) for it in review.sheets if it.template not in fits}
    return replace(review, state=state | {"fits": fits})


def fits_of(review: Review) -> dict[str, Fit]:
    """By template, from a review that `with_fits` returned."""
    return dict(as_table(review.state)["fits"])


class FittedController(WorthController):
    @abstractmethod
    def fit(self, sheet: Sheet, review: Review) -> Fit:
        """Learn from every question of one template. `appraise` finds the result in `fits_of`."""

    def objection(self, setting: Setting) -> str | None:
        return lacks_options(setting)

    def decide(self, review: Review) -> Ruling:
        review = with_fits(review, self.fit)
        ruling = super().decide(review)
        state = as_table(review.state if ruling.state is None else ruling.state)
        state["fits"] = fits_of(review)
        return replace(ruling, state=state)
