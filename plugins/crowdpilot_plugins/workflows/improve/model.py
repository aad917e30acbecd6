"""TurKontrol's model of the crowd, on a grid of qualities from 0, worthless, to 1, ideal."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import betainc

from crowdpilot.sdk import FloatArray

_EDGES = np.linspace(0, 1, 21)
QUALITIES = (_EDGES[1:] + _EDGES[:-1]) / 2
#: By old quality, then new.
GAINS = QUALITIES[None, :] - QUALITIES[:, None]
SURE_VANDAL = 0.98
_DRAFT_CONCENTRATION = 10
#: Keeps every history possible, so that no likelihood is zero.
_FLOOR = 1e-6


def beta_on_grid(mean: FloatArray | float, concentration: float) -> FloatArray:
    means = np.asarray(mean)[..., None]
    below = betainc(concentration * means, concentration * (1 - means), _EDGES)
    masses = np.diff(below) + _FLOOR
    return np.asarray(masses / masses.sum(-1, keepdims=True))


WRECKED = beta_on_grid(0.04, 20)


def chance_of_new(error: FloatArray | float, gains: FloatArray = GAINS) -> FloatArray:
    """That a voter picks the revision: Dai's (1 + (1-d)^error) / 2, with d = 1 - |gain|^0.5."""
    return np.asarray((1 + np.sign(gains) * np.abs(gains) ** (error / 2)) / 2)


class Model(BaseModel):
    """The defaults are believed before any ballot. But for wrecks, they are Dai's."""

    model_config = ConfigDict(frozen=True)

    first_draft: float = 0.1
    #: On average a revision closes the share `pull` of the gap to `plateau`, from either side.
    plateau: float = 0.5
    pull: float = 0.5
    concentration: float = 10
    #: The share of an ordinary writer's texts that are wrecks, and of revisions left unchanged.
    slips: float = 0.02
    unchanged: float = 0
    #: For a stranger: their error as a voter, and the chance that all they write is a wreck.
    error: float = 1
    vandal: float = 0.04
    #: The same, for those who have worked.
    errors: dict[str, float] = {}
    vandals: dict[str, float] = {}

    def moves(self) -> FloatArray:
        """An ordinary writer's chances by old quality and new: in a draft, then in a revision."""
        draft = beta_on_grid(np.full_like(QUALITIES, self.first_draft), _DRAFT_CONCENTRATION)
        means = QUALITIES + self.pull * (self.plateau - QUALITIES)
        return with_wrecks(np.stack([draft, beta_on_grid(means, self.concentration)]), self.slips)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


def with_wrecks(moves: FloatArray, chance: FloatArray | float) -> FloatArray:
    return (1 - chance) * moves + chance * WRECKED
