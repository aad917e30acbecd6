"""Worth controllers whose values come from a model of their own, kept in their state."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from crowdpilot.sdk import FloatArray, Review, Ruling, Sheet
from crowdpilot_plugins.controllers.worth import WorthController
from crowdpilot_plugins.routers.memos import as_table


@dataclass(frozen=True, kw_only=True)
class _AppraisedSheet(Sheet):
    values: FloatArray


class AppraisingController(WorthController):
    """A subclass works out its values in `decide`, and hands them to `weigh`."""

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        if not isinstance(sheet, _AppraisedSheet):
            raise TypeError("only the sheets given to `weigh` have values")
        return sheet.values

    def weigh(self, review: Review, values: Sequence[FloatArray], state: dict[str, Any]) -> Ruling:
        """Weigh each sheet's `values` against the goal, and keep `state` for the next call."""
        sheets = [
            _AppraisedSheet(
                **{it.name: getattr(sheet, it.name) for it in fields(Sheet)}, values=own
            )
            for sheet, own in zip(review.sheets, values, strict=True)
        ]
        inner = as_table(review.state).get("worth")
        ruling = super().decide(replace(review, sheets=sheets, state=inner))
        state = {**state, "worth": inner if ruling.state is None else ruling.state}
        return replace(ruling, state=None if state == review.state else state)
