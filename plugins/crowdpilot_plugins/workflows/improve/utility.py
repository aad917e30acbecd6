"""What a text is worth to the requester."""

import numpy as np

from crowdpilot.sdk import FloatArray

MOST_CURVE = 10


def share_of_worth(quality: FloatArray | float, curve: FloatArray | float) -> FloatArray:
    """From 0 to 1. A `curve` of 0 is a straight line, and 1 is Dai's."""
    bend = np.where(np.abs(curve) < 1e-6, 1e-6, curve)
    return np.asarray(np.expm1(bend * quality) / np.expm1(bend))
