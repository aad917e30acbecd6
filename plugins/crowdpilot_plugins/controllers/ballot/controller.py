"""The ballot POMDP of Dai, Mausam and Weld (2010), by backward induction, lookahead or UCT.

A question has a hidden truth and a hidden difficulty d, and a vote is right with probability
(1 + (1 - d)^g) / 2. Workers are taken to be alike, so the belief depends only on the two vote
counts. With more than two options, the ballot is the leader against the runner-up.
"""

from functools import lru_cache, partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from crowdpilot.sdk import FloatArray, IntArray, Review, Sheet
from crowdpilot_plugins.controllers.ballot import uct
from crowdpilot_plugins.controllers.fitted import Fit, FittedController, fits_of
from crowdpilot_plugins.controllers.selecting import top_two
from crowdpilot_plugins.controllers.vote_grid import VoteGrid, value_each_once
from crowdpilot_plugins.controllers.worth import PRICES, break_even_price

DIFFICULTIES = np.linspace(0, 1, 11)
_ERRORS = np.geomspace(1 / 8, 8, 25)
#: UCT needs a tree for each price, so it searches at fewer.
_SEARCH_PRICES = np.geomspace(PRICES[0], PRICES[-1], 18)
_SOLVER_OF_OPTION = {"depth": "lookahead", "simulations": "uct", "exploration": "uct"}


def _joint(error: float, first: IntArray, second: IntArray) -> FloatArray:
    """The chance that the first side is true and one given sequence has these counts."""
    right = (1 + (1 - DIFFICULTIES) ** error) / 2
    chances: FloatArray = (right ** first[..., None] * (1 - right) ** second[..., None]).mean(-1)
    return chances / 2


@lru_cache(maxsize=64)
def ballot_grid(error: float, horizon: int) -> VoteGrid:
    counts = np.arange(horizon + 2)
    joint = _joint(error, counts[:, None], counts[None, :])
    chance = joint + joint.T
    return VoteGrid((joint / chance)[:-1, :-1], chance[1:, :-1] / chance[:-1, :-1])


def fit_error(first: IntArray, second: IntArray) -> float:
    """The likeliest g for these ballots, leaning to 1 while they are few."""
    pairs, repeats = np.unique(np.stack([first, second]).clip(max=500), axis=1, return_counts=True)
    scores = [
        repeats @ np.log(_joint(error, *pairs) + _joint(error, *pairs[::-1]) + 1e-300)
        - 2 * np.log(error) ** 2
        for error in _ERRORS
    ]
    return float(_ERRORS[np.argmax(scores)])


@lru_cache(maxsize=64)
def value_table(error: float, horizon: int, depth: int | None = None) -> FloatArray:
    """By the two counts, the next vote's value: exactly, or looking `depth` votes ahead."""
    grid = ballot_grid(error, horizon)
    solution = grid.solve(PRICES) if depth is None else grid.look_ahead(PRICES, depth)
    return break_even_price(solution.advantage)


@lru_cache(maxsize=20_000)
def searched_value(
    error: float, horizon: int, simulations: int, exploration: float, first: int, second: int
) -> float:
    """Seeded by the counts, so that a review repeated in any process rules alike."""
    search = uct.Search(ballot_grid(error, horizon), _SEARCH_PRICES, exploration)
    found = search.advantage(first, second, simulations, np.random.default_rng([first, second]))
    # The true advantage falls as the price rises, so sorting can only take noise out.
    return float(break_even_price(np.interp(PRICES, _SEARCH_PRICES, np.sort(found)[::-1])))


class BallotPomdp(FittedController):
    #: The crowd's g, where lower is better. By default it is fitted to the votes.
    error: float | None = Field(default=None, gt=0)
    solver: Literal["exact", "lookahead", "uct"] = "exact"
    #: How many votes the lookahead sees.
    depth: int = Field(default=4, ge=1, le=100)
    #: UCT's runs from each pair of counts, and its C as a share of what submitting loses.
    simulations: int = Field(default=2000, ge=10, le=100_000)
    exploration: float = Field(default=0.4, ge=0, le=100)

    @model_validator(mode="after")
    def _options_suit_the_solver(self) -> Self:
        for option, solver in _SOLVER_OF_OPTION.items():
            if option in self.model_fields_set and self.solver != solver:
                raise ValueError(f'{option!r} has no effect unless you add solver = "{solver}"')
        return self

    def fit(self, sheet: Sheet, review: Review) -> Fit:
        return {"error": self.error or fit_error(*top_two(sheet.evidence.vote_counts))}

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        error = fits_of(review)[sheet.template]["error"]
        leader, runner_up = top_two(sheet.evidence.vote_counts.clip(max=horizon))
        if self.solver == "uct":
            search = partial(searched_value, error, horizon, self.simulations, self.exploration)
            return value_each_once(search, leader, runner_up)
        table = value_table(error, horizon, self.depth if self.solver == "lookahead" else None)
        values: FloatArray = table[leader, runner_up]
        return values
