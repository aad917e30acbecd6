"""Deluge (Bragg, Mausam and Weld, HCOMP 2013): many labels from few votes.

The file's list of tick boxes is never shown. Workers say yes or no to one label of one item, and
the label is the one whose vote would tell most, by what other items have taught.
"""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple, cast

import numpy as np
from pydantic import BaseModel

from crowdpilot import sdk
from crowdpilot_plugins.controllers import goals
from crowdpilot_plugins.questions.multi_label import MultiLabel
from crowdpilot_plugins.workflows.taxonomy.labeller import (
    FIT,
    MOST_LEADS,
    NO,
    YES,
    Labeller,
    affordable,
)
from crowdpilot_plugins.workflows.taxonomy.learning import Fit
from crowdpilot_plugins.workflows.taxonomy.pairs import EAGER, Pairs, least_value

_TERMS = ("reward", "page_size", "time_allowed")
#: An item rests at this confidence, unless the goal is higher.
_SURE_ENOUGH = 0.99


class Tally(NamedTuple):
    """Each item stores its part of these sums, so that a tick reads only the items with news."""

    items: float = 0
    unheard: float = 0
    wanting: float = 0
    eager: float = 0
    right: float = 0


class State(BaseModel):
    fit: Fit = Fit()
    pioneer_share: float = 0.0
    tally: Tally = Tally()


class Deluge(Labeller):
    asks_own_question = False
    gives_confidence = True
    column = "proposed label"

    def objection(self, setting: sdk.Setting) -> str | None:
        for kind in setting.kinds.values():
            if not isinstance(kind, MultiLabel):
                return 'it finds which options apply, so give the question kind = "multi-label"'
            if len(kind.options) > MOST_LEADS and self.model != "independent" and not self.votes:
                return f'over {MOST_LEADS} options need model = "independent"'
        if self.votes and setting.goal != sdk.Goal():
            return "'votes' takes no notice of a goal, so remove it or [goal]"
        return super().objection(setting)

    def templates(self, given: Mapping[str, sdk.Table]) -> Mapping[str, sdk.Table]:
        (question,) = given.values()
        prompt = f"{question['prompt']} Say only whether the proposed label applies."
        terms = {key: question[key] for key in _TERMS if key in question}
        return {FIT: self.fit.over({**self.fit_table(question, prompt), **terms})}

    def right_response(self, template: str, cells: sdk.Cells, truths: Mapping[str, str]) -> str:
        (truth,) = truths.values()
        return YES if cells[self.column] in truth.split(sdk.SEPARATOR) else NO

    def advance(self, bench: sdk.Workbench) -> sdk.Ruling:
        review = bench.review
        state, pairs = self._read(bench)
        if self.votes:
            pairs.ask_all(self.votes)
            return sdk.Ruling(closing_note="Every item and label has had its votes.")
        if review.is_whole:
            state = State(fit=pairs.refit(), pioneer_share=pairs.pioneer_share())
        values = self._worth_buying(pairs, pairs.values(state.pioneer_share))
        best, is_heard = values.max(1), pairs.is_heard
        parts = {
            "items": np.ones(len(best)),
            "unheard": (best > 0) & ~is_heard,
            "wanting": best > 0,
            "eager": best > EAGER,
            "right": pairs.beliefs.confidence * is_heard,
        }
        own = np.column_stack([parts[name] for name in Tally._fields])
        before: list[Any] = []
        if not review.is_whole:
            before = [it.state for it in review.read_items(pairs.items) if it.state]
        sums = np.add(state.tally, own.sum(0)) - np.reshape(before, (-1, own.shape[1])).sum(0)
        tally = state.tally = Tally(*sums.tolist())

        accuracy = float(np.clip(tally.right / max(tally.items, 1), 0, 1))
        target = review.goal.accuracy
        note = "More responses would change almost nothing."
        if review.goal.error_cost_cents:
            note = "More responses would not be worth their price."
        elif target:
            note += f" The target of {target:.1%} is out of reach."
        hold = None if tally.unheard else goals.target_reached(accuracy, target)
        if not (hold or tally.unheard) and _has_used_a_pilots_share(review):
            hold = "It has had its share of the limits."
        pairs.ask_best(values, round(tally.wanting))
        return sdk.Ruling(
            state=state.model_dump(mode="json"),
            item_states=dict(zip(pairs.items, own.tolist(), strict=True)),
            hold=hold,
            closing_note=hold or note,
            least_ask_value=least_value(review, tally.eager),
            expected_accuracy=accuracy,
        )

    def _worth_buying(self, pairs: Pairs, values: sdk.FloatArray) -> sdk.FloatArray:
        goal, review = pairs.bench.review.goal, pairs.bench.review
        confidence = pairs.beliefs.confidence.clip(1e-9, 1 - 1e-9)[:, None]
        is_wanted = confidence < max(_SURE_ENOUGH, goal.accuracy or 0)
        if goal.error_cost_cents:
            # A vote earns its share of the bits to go, of which about half fall on the answer.
            bits = values - EAGER * (values > EAGER)
            errors_avoided = bits * (1 - confidence) / (-2 * np.log2(confidence))
            price = review.prices[FIT] or goals.response_cents(review)
            is_wanted = is_wanted & (errors_avoided * goal.error_cost_cents > price)
        return values * (is_wanted | ~pairs.is_heard[:, None])

    def _read(self, bench: sdk.Workbench) -> tuple[State, Pairs]:
        state = State.model_validate(bench.review.state or {})
        items = [item for item in bench.items if bench.task(item).gold is None]
        return state, Pairs(self, bench, items, cast(MultiLabel, bench.kind).options, state.fit)

    def conclude(self, bench: sdk.Workbench) -> sdk.Report:
        _, pairs = self._read(bench)
        answers = {
            pairs.items[row]: sdk.Conclusion(
                [*compress(pairs.labels, pairs.fits[row])],
                None if self.votes else float(pairs.beliefs.confidence[row]),
            )
            for row in np.flatnonzero(pairs.is_heard).tolist()
        }
        keys = [it.key for it in bench.review.read_items(pairs.items)]
        heard = pairs.fits[pairs.is_heard]
        applied, each = heard.sum(), len(pairs.votes.rows) / max(heard.size, 1)
        return sdk.Report(
            answers=answers,
            headline=f"{applied:,} labels apply, by {each:.2f} votes an item and label.",
            tables={"labels": pairs.table(keys, "label")},
        )

    def narrate(self, bench: sdk.Workbench, item: int) -> Sequence[str]:
        state, pairs = self._read(bench)
        if item not in pairs.items:
            return []
        pairs = Pairs(self, bench, [item], pairs.labels, state.fit)
        ticks = [
            f"{it.worker} ticked {', '.join(cast(list[str], it.label)) or 'nothing'}."
            for it in bench.task(item).votes
        ]
        if not pairs.is_heard[0]:
            return ["It has no votes."]
        if self.votes:
            return [*ticks, *pairs.story(item)]
        sure = f"The whole set is right with a chance of {pairs.beliefs.confidence[0]:.1%}."
        return [*ticks, *pairs.story(item), sure]


def _has_used_a_pilots_share(review: sdk.Review) -> bool:
    share, bought = review.progress.share_of_items, review.progress.responses
    return share < 1 and bought >= share * (bought + affordable(review, {FIT: 1}))
