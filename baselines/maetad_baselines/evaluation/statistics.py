"""Interquartile means, the probability that one policy beats another, and their 95% intervals.

Results are [runs, episodes], and both are random. Each adds a margin of its own to an interval.
A bootstrap cannot do this job: it never leaves the range of a few runs, or of episodes that agree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_TAIL = 0.025
# A share of all or none can be wrong on one side only, so that side takes more of the 5%.
_ONLY_TAIL = 0.04


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        """The distance to the farther end of the interval."""
        return max(self.high - self.value, self.value - self.low)

    def within(self, low: float, high: float) -> "Estimate":
        return Estimate(self.value, max(self.low, low), min(self.high, high))


def estimate(results: np.ndarray, possible: Sequence[float] = ()) -> Estimate:
    """The interquartile mean over runs of a run's mean over episodes.

    `possible` lists results that an episode can have, whether or not one did.
    """
    means = results.mean(1)
    value = float(interquartile_mean(means))
    below, above = np.hypot(_run_margin(means), _episode_margins(results.mean(0), possible))
    return Estimate(value, float(value - below), float(value + above))


def mean_with_interval(values: np.ndarray) -> Estimate:
    """For one list of independent values."""
    return estimate(np.asarray(values, float)[None])


def chance_of_beating(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The chance that a run of `first` has a higher mean than one of `second`; ties are half."""
    from scipy.special import betaincinv

    leads = first.mean(1)[:, None] - second.mean(1)
    below, above = _episode_margins(first.mean(0) - second.mean(0))
    value, low, high = ((np.sign(leads + shift).mean() + 1) / 2 for shift in (0, -below, above))
    # The share of wins varies no more than a share of this many independent trials.
    if trials := min((count for count in leads.shape if count > 1), default=0):

        def lowest(share: float) -> float:
            """Clopper and Pearson's bound."""
            wins, tail = share * trials, _ONLY_TAIL if share == 1 else _TAIL
            return betaincinv(wins, trials - wins + 1, tail) if wins else 0

        low, high = lowest(low), 1 - lowest(1 - high)
    return Estimate(float(value), float(low), float(high))


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis, without its lowest and highest quarter, rounded down."""
    count = values.shape[-1]
    return np.sort(values)[..., count // 4 : count - count // 4].mean(-1)


def score(welfare: np.ndarray, random: np.ndarray | float, truth: np.ndarray | float) -> np.ndarray:
    """0 at the welfare of `random`, and 1 at that of `truth`; -1 where that is the lower one."""
    if np.any(truth == random):
        raise ValueError("the score is undefined here: truth and random earn the same welfare")
    return (welfare - random) / abs(truth - random)


def _student_margin(values: np.ndarray) -> float:
    from scipy.special import stdtrit

    count = len(values)
    return stdtrit(count - 1, 1 - _TAIL) * values.std(ddof=1) / math.sqrt(count) if count > 1 else 0


def _run_margin(means: np.ndarray) -> float:
    """Student's margin, with Tukey's standard error of a trimmed mean where that is larger."""
    ordered, cut = np.sort(means), len(means) // 4
    winsorized = ordered.clip(ordered[cut], ordered[-1 - cut])
    return max(_student_margin(means), _student_margin(winsorized) / (1 - 2 * cut / len(means)))


def _episode_margins(values: np.ndarray, possible: Sequence[float] = ()) -> np.ndarray:
    """How far below and above their mean the expected value can lie.

    Student's margin is too short where extreme results are rare. So each side also adds one more
    episode, at that extreme, and bounds the mean by the beta distribution that has its moments.
    For results of 0 and 1, that is Clopper and Pearson's interval.
    """
    from scipy.special import betaincinv

    low, high = min([values.min(), *possible]), max([values.max(), *possible])
    margins = np.full(2, _student_margin(values))
    for side, distances in enumerate((values - low, high - values)):
        if distances.any():
            shares = np.append(distances / (high - low), 0)
            mean = shares.mean()
            size = mean * (1 - mean) * (len(shares) + 1) / shares.var() - 1
            bound = betaincinv(mean * size, (1 - mean) * size, _TAIL) * (high - low)
            margins[side] = max(margins[side], distances.mean() - bound)
    return margins
