"""Where some items stand for the planner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.workflows.improve.beliefs import Beliefs, Chains
from crowdpilot_plugins.workflows.improve.history import History
from crowdpilot_plugins.workflows.improve.model import QUALITIES, Model, with_wrecks


@dataclass(frozen=True)
class Positions:
    """By item. One with a single text has it on both sides, and no room for ballots."""

    pairs: FloatArray
    rooms: IntArray
    rounds_left: IntArray


def positions_of(
    histories: Sequence[History], undrafted: int, model: Model, rounds: int, ballots: int
) -> Positions:
    """A revision that is on offer is as good as made. The items with no draft come last."""
    beliefs = Beliefs(Chains.of(histories), model)
    last_steps, moves = beliefs.chains.last_steps, with_wrecks(model.moves(), model.vandal)
    texts = np.vstack([beliefs.kept(last_steps), np.tile(moves[0, 0], (undrafted, 1))])
    pairs = texts[:, :, None] * np.eye(len(QUALITIES))
    rooms, rounds_left = np.zeros(len(texts), np.int64), np.full(len(texts), rounds)
    for row, history in enumerate(histories):
        rounds_left[row] = 0 if history.dead_end else rounds + 1 - history.next_number
        if contest := history.contest:
            pairs[row] = beliefs.pairs[last_steps[row]]
            rooms[row] = 0 if contest.ballot.is_closed else ballots - len(contest.ballot.votes)
        elif history.is_being_revised:
            pairs[row], rooms[row] = texts[row, :, None] * moves[1], ballots
            rounds_left[row] -= 1
    return Positions(pairs, rooms, np.maximum(rounds_left, 0))
