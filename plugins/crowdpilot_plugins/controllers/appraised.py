"""Worth controllers whose values come from a model of their own, kept in their state."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from crowdpilot.sdk import FloatArray, Review, Ruling, Sheet
from crowdpilot_plugins.controllers.worth import WorthController

_PACKED = np.dtype("<f2")


def pack(values: FloatArray) -> str:
    """To three digits, as one short text. State is read with every transaction."""
    return base64.b64encode(values.astype(_PACKED).tobytes()).decode()


def unpack(text: str) -> FloatArray:
    return np.frombuffer(base64.b64decode(text), _PACKED).astype(np.float64)


def as_table(state: object) -> dict[str, Any]:
    """A copy of stored state, which is not yet a table on the first call."""
    return dict(state) if isinstance(state, dict) else {}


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
