"""Which labels an item is likely to have before any vote, and so what votes on one say of others.

Votes come as `ratios`, items by labels: their likelihood if the label applies, over that if not.
"""

from crowdpilot.sdk import FloatArray

FIRST_SHARE = 0.2
#: The imagined items behind a label's share, and behind its share among those of another label.
_SHARE_WEIGHT, _PAIR_WEIGHT = 4.0, 2.0


def shares_of(chances: FloatArray) -> FloatArray:
    usual = (chances.sum() + _SHARE_WEIGHT * FIRST_SHARE) / (chances.size + _SHARE_WEIGHT)
    shares: FloatArray = (chances.sum(0) + _SHARE_WEIGHT * usual) / (len(chances) + _SHARE_WEIGHT)
    return shares


def updated(prior: FloatArray, ratios: FloatArray) -> FloatArray:
    return prior * ratios / (1 - prior + prior * ratios)
