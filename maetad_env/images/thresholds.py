"""Thresholds from good images that the detector never saw.

A new good image is as likely to take any rank among n held-out ones. So it scores above the k-th
highest of them with probability k / (n + 1), and no rate under 1 / (n + 1) can be promised.
"""

import math
from typing import NamedTuple

import numpy as np

DEFAULT_RATE = 0.05
_HELD_OUT_SHARE = 0.2
_USUAL_MOST = 100


class Threshold(NamedTuple):
    score: float
    """An image that scores above this is defective."""
    false_alarm_rate: float
    held_out: int


def held_out_count(name: str, n_good: int, rate: float | None) -> int:
    """How many of a product's good images to keep from training: never more than a third."""
    needed = math.ceil(1 / (rate or DEFAULT_RATE) - 1e-9) - 1
    if rate is not None and needed > n_good // 3:
        least = math.ceil(1e4 / (n_good // 3 + 1)) / 1e4
        raise ValueError(
            f"a false-alarm rate of {rate:g} needs {3 * needed} different good images, and {name} "
            f"has {n_good}: the least that they support is {least}"
        )
    return min(n_good // 3, max(needed, min(round(_HELD_OUT_SHARE * n_good), _USUAL_MOST)))


def threshold(scores: np.ndarray, rate: float | None) -> Threshold:
    """The lowest threshold that keeps to `rate`, or else the highest of the scores."""
    rank = max(1, math.floor((rate or DEFAULT_RATE) * (len(scores) + 1) + 1e-9))
    return Threshold(float(np.sort(scores)[-rank]), rank / (len(scores) + 1), len(scores))
