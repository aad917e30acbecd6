"""The model that every crowd can support: a worker either knows the answer, or guesses by habit.

It is MACE with questions of three levels of ease. Workers share a prior that is learned from all
of them, so few responses say little. The class prior comes from the votes' shares: learning it from
beliefs lets one class swallow the others when votes are few.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.aggregators.auto.tastes import Tastes
from crowdpilot_plugins.aggregators.votes import Votes

#: A worker of ability a knows the answer to a question of ease e with probability a × e.
EASE = np.array([0.15, 0.6, 1.0])

# Priors, as imagined responses or questions. `smoothing` scales the first two.
_ABILITY_WEIGHT, _HABIT_WEIGHT = 3, 15
_FIRST_ABILITY, _FIRST_ABILITY_WEIGHT = 0.8, 2
_FIRST_LEVELS, _LEVELS_WEIGHT = np.array([[0.2], [0.3], [0.5]]), 30
#: Few votes cannot tell hard questions from weak workers. Leaning to the latter, each question
#: with n votes adds this much, over n, to the easy ones.
_LEAN_TO_EASY = 0.25
_TOLERANCE = 3e-4


@dataclass(frozen=True)
class Knowing:
    #: By worker. The last is a newcomer.
    ability: FloatArray
    guesses: FloatArray
    #: For the columns in `codes`, how often that label was a guess.
    codes: IntArray
    guessed: FloatArray
    #: By class, the crowd's habit, as imagined guesses; and by level and class, the prior.
    habit: FloatArray
    prior: FloatArray

    def habits(self, workers: IntArray, labels: IntArray) -> FloatArray:
        """The chance that each worker's guess is that label."""
        codes = workers * len(self.habit) + labels
        guessed = self.guessed
        if not np.array_equal(codes, self.codes):
            at = np.searchsorted(self.codes, codes)
            guessed = np.where(np.append(self.codes, -1)[at] == codes, np.append(guessed, 0)[at], 0)
        chances: FloatArray = (guessed + self.habit[labels]) / (
            self.guesses[workers] + self.habit.sum()
        )
        return chances

    def chances(self, workers: IntArray, labels: IntArray) -> tuple[FloatArray, FloatArray]:
        """By level, of giving that label from knowledge if it is true, and as a guess."""
        knows = EASE[:, None] * self.ability[workers]
        return knows, (1 - knows) * self.habits(workers, labels)

    def table(self, workers: IntArray) -> FloatArray:
        """The chance of each label, as (level, class, worker, label)."""
        classes = len(self.habit)
        knows, guess = self.chances(
            np.repeat(workers, classes), np.tile(np.arange(classes), len(workers))
        )
        shape = len(EASE), 1, len(workers), classes
        return guess.reshape(shape) + knows.reshape(shape) * np.eye(classes)[:, None, :]

    def confusion(self, workers: IntArray) -> FloatArray:
        """The same over all levels, as (class, worker, label)."""
        ease_by_class = self.prior / self.prior.sum(axis=0)
        matrices: FloatArray = np.einsum("hk,hkwl->kwl", ease_by_class, self.table(workers))
        return matrices

    def skill(self) -> FloatArray:
        """Each worker's chance of a right response, to a question drawn from the prior."""
        by_class, eased = self.prior.sum(axis=0), EASE @ self.prior
        workers, labels = np.divmod(self.codes, len(self.habit))

        def expected(of_class: FloatArray) -> FloatArray:
            own = np.bincount(workers, self.guessed * of_class[labels], len(self.ability))
            mean: FloatArray = (own + self.habit @ of_class) / (self.guesses + self.habit.sum())
            return mean

        return self.ability * (float(eased.sum()) - expected(eased)) + expected(by_class)

    def beliefs(self, votes: Votes) -> Iterator[FloatArray]:
        knows, guess = self.chances(votes.workers, votes.labels)
        weights, guessing, prior = np.log1p(knows / guess), np.log(guess), np.log(self.prior)
        for block in votes.blocks:
            scores = block.sum_by_vote(weights)
            scores += block.sum_by_question(guessing)[:, None]
            scores += prior[:, :, None]
            yield block.beliefs(scores)


def fit_knowing(
    votes: Votes, tastes: Tastes, record: FloatArray | None, smoothing: float, passes: int
) -> Knowing:
    shares = tastes.class_shares(np.ones(votes.worker_rows))
    size, habit = votes.worker_rows, smoothing * _HABIT_WEIGHT * shares
    unseen = np.zeros(size), votes.codes, np.zeros(len(votes.codes))
    model = Knowing(_FIRST_ABILITY * tastes.variety, *unseen, habit, _FIRST_LEVELS * shares)
    earlier = _as_ability(record, size, chance=float(shares @ shares))
    for _ in range(passes):
        seen, agreed = np.zeros((2, len(EASE), len(votes.codes)))
        states = np.zeros_like(model.prior)
        for block, beliefs in votes.lessons(model.beliefs(votes)):
            seen += block.count_by_column(beliefs.sum(axis=1))
            agreed += block.count_agreeing(beliefs)
            states += beliefs.sum(axis=2)
        levels = states + _LEVELS_WEIGHT * _FIRST_LEVELS
        levels[-1] += _LEAN_TO_EASY * states.sum(axis=0) * states.sum() / max(seen.sum(), 1)
        shares = tastes.class_shares(model.ability)
        before, model = model, replace(model, prior=levels / levels.sum(axis=0) * shares)
        # These steps cost little beside a pass over the responses, and save many passes.
        for _ in range(3):
            model = _update_workers(model, votes, seen, agreed, earlier, smoothing)
        moved = (
            np.abs(model.ability - before.ability).mean() + np.abs(model.prior - before.prior).sum()
        )
        if moved < _TOLERANCE:
            break
    return model


def _as_ability(record: FloatArray | None, size: int, chance: float) -> FloatArray:
    """Earlier responses by worker, as (able, all)."""
    earlier = np.zeros((2, size))
    if record is not None:
        totals = earlier[1, : len(record)] = record.sum(axis=1)
        knew = (record[:, 0] - chance * totals) / (1 - chance)
        earlier[0, : len(record)] = np.clip(knew / (EASE @ _FIRST_LEVELS), 0, totals)
    return earlier


def _update_workers(
    model: Knowing,
    votes: Votes,
    seen: FloatArray,
    agreed: FloatArray,
    earlier: FloatArray,
    smoothing: float,
) -> Knowing:
    knows, guess = model.chances(votes.workers, votes.labels)
    knew = agreed * knows / (knows + guess)
    # Those who did not know may have been able, and beaten by the question.
    able = knew + (seen - knew) * (model.ability[votes.workers] - knows) / (1 - knows)
    credit = votes.sum_by_worker(able.sum(axis=0)) + earlier[0]
    totals = votes.sum_by_worker(seen.sum(axis=0)) + earlier[1]
    # Means over workers, not responses, so that a few busy spammers do not set the prior.
    weight = 1 / (totals + smoothing * _ABILITY_WEIGHT)
    usual = (credit @ weight + _FIRST_ABILITY_WEIGHT * _FIRST_ABILITY) / (
        totals @ weight + _FIRST_ABILITY_WEIGHT
    )
    ability = (credit + smoothing * _ABILITY_WEIGHT * usual) * weight

    guessed, imagined = (seen - knew).sum(axis=0), smoothing * _HABIT_WEIGHT
    guesses = votes.sum_by_worker(guessed)
    own = np.bincount(votes.labels, guessed / (guesses + imagined)[votes.workers], votes.classes)
    # Left free, the crowd's habit would explain a whole class as guesses that happen to agree.
    habit = own + (1 + own.sum()) * model.prior.sum(axis=0)
    return Knowing(
        ability, guesses, votes.codes, guessed, imagined * habit / habit.sum(), model.prior
    )
