"""A random bipartite graph of questions and slots, by the configuration model."""

from functools import lru_cache

import numpy as np

from crowdpilot.sdk import IntArray

#: Pads the last slot when the edges do not divide evenly.
NO_QUESTION = -1


@lru_cache(maxsize=4)
def regular_graph(questions: int, votes: int, load: int, seed: int) -> IntArray:
    """A row of `load` distinct questions for each slot, with each question in `votes` rows.

    It follows from its arguments alone, so each process builds it once and none stores it.
    """
    rng, load = np.random.default_rng(seed), min(load, questions)
    stubs = rng.permutation(np.repeat(np.arange(questions), votes))
    slots = np.pad(stubs, (0, -len(stubs) % load), constant_values=NO_QUESTION).reshape(-1, load)
    ordered = np.sort(slots, axis=1)
    repeats = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NO_QUESTION)
    for row in np.flatnonzero(repeats.any(axis=1)).tolist():
        _repair(slots, slots[row], rng)
    slots.setflags(write=False)
    return slots


def _repair(slots: IntArray, slot: IntArray, rng: np.random.Generator) -> None:
    """Swap the slot's repeats away. That keeps every degree, and adds no repeat elsewhere."""
    while True:
        questions, counts = np.unique(slot[slot != NO_QUESTION], return_counts=True)
        if counts.max() == 1:
            return
        repeated = rng.choice(questions[counts > 1])
        while repeated in (other := slots[rng.integers(len(slots))]):
            pass
        filled = np.flatnonzero(other != NO_QUESTION)
        # In a dense graph the other slot may have nothing new. Then the swap only stirs things up.
        fresh = filled[~np.isin(other[filled], questions)]
        at = rng.choice(fresh if len(fresh) else filled)
        slot[np.argmax(slot == repeated)], other[at] = other[at], repeated
