"""TurKontrol (Dai, Mausam and Weld 2010, 2011): improve, ballot or submit, whichever pays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from crowdpilot.sdk import Exclusion, Money, Report, Review, Ruling, Workbench
from crowdpilot_plugins.workflows.improve.beliefs import Beliefs, Chains
from crowdpilot_plugins.workflows.improve.history import BALLOT, IMPROVE, NEW, OLD, History
from crowdpilot_plugins.workflows.improve.learning import fit
from crowdpilot_plugins.workflows.improve.model import (
    QUALITIES,
    SURE_VANDAL,
    Model,
    chance_of_new,
    with_wrecks,
)
from crowdpilot_plugins.workflows.improve.planner import (
    BALLOTS,
    Lattice,
    Planner,
    Problem,
)
from crowdpilot_plugins.workflows.improve.positions import positions_of
from crowdpilot_plugins.workflows.improve.pricing import LEAST_GAIN, costs_within
from crowdpilot_plugins.workflows.improve.purse import Purse, allowances_of, purses_of
from crowdpilot_plugins.workflows.improve.utility import MOST_CURVE, share_of_worth
from crowdpilot_plugins.workflows.improve.workflow import (
    Assessment,
    Improvement,
    ask_for_ballots,
    ask_for_drafts,
    ask_for_revision,
    read_histories,
)

#: With neither a utility nor a limit, an ideal text is worth this many responses.
_USUAL_WORTH = 200
#: The model is refitted when responses grow by this factor, and the rate is set again when the
#: purse shrinks by it.
_DRIFT = 1.15
_MOST_ITEMS_PRICED = 200
#: A wrong model that sees no use in ballots would never learn, so a few items always get some.
_WATCHED_ITEMS, _WATCHED_VOTES = range(4, 200, 10), 2


class Notes(BaseModel):
    model: Model
    fitted_responses: int = 0
    #: What a revision and a ballot cost, as shares of an ideal text's worth.
    costs: tuple[float, float] = (0.03, 0.01)
    #: What each purse held when the costs were set.
    purses: list[float] = []
    #: Nobody is excluded twice, so that the requester can take them back.
    excluded: list[str] = []


class TurKontrol(Improvement):
    #: What an ideal text is worth. Without it, the limits are spent where they buy most.
    worth: Money | None = Field(default=None, gt=0)
    curve: float = Field(default=0, ge=-MOST_CURVE, le=MOST_CURVE)
    #: What an unpaid response counts as, against `worth`.
    effort: Money = Field(default=10, gt=0)
    #: A guess at the drafts' quality, which ballots can only partly correct.
    first_draft: float = Field(default=Model().first_draft, ge=0.01, le=0.95)
    #: The most for an item, and for a round.
    rounds: int = Field(default=20, ge=1, le=100)
    ballots: int = Field(default=9, ge=1, le=20)
    #: Whether those who keep wrecking texts get no more work.
    exclude_vandals: bool = True

    def decide(self, review: Review) -> Ruling:
        """Most ticks need only the items with news."""
        if review.state and not review.is_whole and not self._has_drifted(review):
            ruling = super().decide(review)
            is_asking = ruling.new_questions or any(it.asks.any() for it in ruling.verdicts)
            # Before the campaign ends, what is left is shared out again.
            if is_asking or review.progress.pending:
                return ruling
        bench = Workbench(replace(review, is_whole=True), review.read_tasks(True))
        return bench.ruling(self.advance(bench))

    def advance(self, bench: Workbench) -> Ruling:
        review, histories = bench.review, read_histories(bench)
        notes, unposted_drafts = self._notes(review), ask_for_drafts(bench)
        purses = allowances_of(bench) if review.is_whole else purses_of(review)
        if review.is_whole:
            notes = self._refitted(notes, histories, review.progress.responses)
            notes.costs = self._costs(bench, notes, histories, purses, unposted_drafts)
            notes.purses = [it.left for it in purses_of(review)]
        vandals = self._new_vandals(notes) if review.is_whole else []
        notes.excluded += vandals
        problem = self._problem(notes.model)
        at = positions_of(histories, 0, notes.model, self.rounds, self.ballots)
        choices = Planner(problem, *notes.costs).choose(
            problem.lattice.margins(at.pairs), at.rooms, at.rounds_left
        )
        for row, history in enumerate(histories):
            contest, side = history.contest, int(choices.sides[row])
            if history.is_being_revised:
                ask_for_revision(bench, history, side, "its revision is on offer")
            elif contest and at.rooms[row] > 0 and choices.wants_ballot[row]:
                votes = len(contest.ballot.votes) + 1
                ask_for_ballots(bench, history, contest, votes, "another vote is worth its price")
            elif contest and at.rooms[row] > 0 and _needs_watching(history):
                votes = len(contest.ballot.votes) + 1
                ask_for_ballots(bench, history, contest, votes, "it is a check on the model")
            elif choices.wants_revision[row] and _can_finish(
                purses, choices.outlooks[row, BALLOTS]
            ):
                ask_for_revision(bench, history, side, "a revision is worth its price")
        return Ruling(
            state=notes.model_dump(mode="json") if review.is_whole else None,
            exclusions=[Exclusion(it, "voters keep rejecting their texts") for it in vandals],
            closing_note="No revision or ballot within the limits is worth its price.",
        )

    def assess(self, bench: Workbench, histories: Sequence[History]) -> list[Assessment]:
        beliefs = Beliefs(Chains.of(histories), self._notes(bench.review).model)
        pairs, utilities = beliefs.in_hindsight(), share_of_worth(QUALITIES, self.curve)
        means = iter((pairs.sum(1) @ QUALITIES).tolist())
        last = pairs[beliefs.chains.last_steps]
        sides = np.where(last.sum(1) @ utilities > last.sum(2) @ utilities, NEW, OLD).tolist()
        views = []
        for history, side in zip(histories, sides, strict=True):
            qualities = {0: next(means)}
            for it in history.rounds:
                is_same = it.is_unchanged
                qualities[it.new.number] = qualities[it.old.number] if is_same else next(means)
            remark = (
                f"Its quality is put at {qualities[history.best(side).number]:.2f}, "
                f"and the draft's at {qualities[0]:.2f}."
            )
            views.append(Assessment(side, remark, qualities))
        return views

    def conclude(self, bench: Workbench) -> Report:
        report, model = super().conclude(bench), self._notes(bench.review).model
        workers = [
            {"worker": it, "ballot_error": model.errors.get(it), "vandal": model.vandals.get(it)}
            for it in sorted({*model.errors, *model.vandals})
        ]
        return replace(report, tables={**report.tables, "contributors": workers})

    def _prior(self) -> Model:
        usual = Model()
        headroom = (1 - usual.plateau) / (1 - usual.first_draft)
        return Model(first_draft=self.first_draft, plateau=1 - headroom * (1 - self.first_draft))

    def _notes(self, review: Review) -> Notes:
        # The state may be another controller's, if the file has been edited.
        is_ours = isinstance(review.state, dict) and "costs" in review.state
        return Notes.model_validate(review.state) if is_ours else Notes(model=self._prior())

    def _has_drifted(self, review: Review) -> bool:
        then, now = self._notes(review).purses, purses_of(review)
        return len(then) != len(now) or any(
            it.left * _DRIFT < left for it, left in zip(now, then, strict=True)
        )

    def _refitted(self, notes: Notes, histories: Sequence[History], responses: int) -> Notes:
        if notes.fitted_responses <= responses < _DRIFT * notes.fitted_responses:
            return notes
        model = fit(histories, self._prior(), notes.model)
        return notes.model_copy(update={"model": model, "fitted_responses": responses})

    def _new_vandals(self, notes: Notes) -> list[str]:
        suspects = notes.model.vandals.items() if self.exclude_vandals else ()
        return [it for it, chance in suspects if chance > SURE_VANDAL and it not in notes.excluded]

    def _problem(self, model: Model) -> Problem:
        return Problem(
            utilities=share_of_worth(QUALITIES, self.curve),
            moves=with_wrecks(model.moves()[1], model.vandal),
            tries=1 / (1 - model.unchanged),
            lattice=Lattice(chance_of_new(model.error), self.ballots),
            most_rounds=self.rounds,
        )

    def _costs(
        self,
        bench: Workbench,
        notes: Notes,
        histories: Sequence[History],
        purses: Sequence[Purse],
        unposted_drafts: int,
    ) -> tuple[float, float]:
        """What the utility makes them, or more if a limit could not bear the plans at that."""
        prices = np.array([bench.review.prices[it] or self.effort for it in (IMPROVE, BALLOT)])
        if self.worth or not purses:
            costs = prices / (self.worth or _USUAL_WORTH * prices[0])
        else:
            costs = prices / prices.sum() * LEAST_GAIN
        undrafted = sum(not bench.task(it).has(1) for it in bench.items)
        count = len(histories) + undrafted
        stride = 1 + count // _MOST_ITEMS_PRICED
        sample = histories[::stride], -(-undrafted // stride)
        at = positions_of(*sample, notes.model, self.rounds, self.ballots)
        votes_out = sum(it.contest.ballot.pending for it in histories if it.contest)
        for purse in purses if count else ():
            own = np.array([purse.prices[IMPROVE], purse.prices[BALLOT]])
            left = purse.left + votes_out * own[1] - unposted_drafts * purse.prices[bench.question]
            left *= len(at.rooms) / count
            problem = self._problem(notes.model)
            costs = costs_within(problem, at, own, left, costs, np.array(notes.costs))
        return float(costs[0]), float(costs[1])


def _needs_watching(history: History) -> bool:
    contest = history.contest
    return bool(
        contest and history.item in _WATCHED_ITEMS and not contest.ballot.has(_WATCHED_VOTES)
    )


def _can_finish(purses: Sequence[Purse], planned_ballots: float) -> bool:
    votes = min(round(planned_ballots), 2)
    return all(it.left >= it.prices[IMPROVE] + votes * it.prices[BALLOT] for it in purses)
