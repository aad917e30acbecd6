"""Deluge's model: from yes and no votes to the chance of each label, learned by EM."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, logit

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.workflows.taxonomy.priors import shares_of


@dataclass(frozen=True)
class Beliefs:
    chances: FloatArray
    confidence: FloatArray
    gains: FloatArray


def believe(yes: FloatArray, no: FloatArray) -> Beliefs:
    shares, hit, slip = np.full(yes.shape[1], 0.2), 0.8, 0.2
    for _ in range(20):
        p = expit(logit(shares) + yes * np.log(hit / slip) + no * np.log((1 - hit) / (1 - slip)))
        shares = shares_of(p)
        hit = ((p * yes).sum() + 8) / ((p * (yes + no)).sum() + 10)
        slip = (((1 - p) * yes).sum() + 2) / (((1 - p) * (yes + no)).sum() + 10)
    gains = _bits(p * hit + (1 - p) * slip) - p * _bits(hit) - (1 - p) * _bits(slip)
    return Beliefs(p, np.maximum(p, 1 - p).prod(1), gains)


def _bits(chance: FloatArray | float) -> FloatArray:
    bits: FloatArray = (entr(chance) + entr(1 - chance)) / np.log(2)
    return bits
