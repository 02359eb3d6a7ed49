"""Interquartile means, bootstrap intervals and the probability that one policy beats another.

Results are [runs, episodes]. A bootstrap replicate redraws both: the runs of each policy on their
own, and the episodes once for all policies, since all played the same ones.
"""

from dataclasses import dataclass

import numpy as np

RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% percentile bootstrap interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, replicates: np.ndarray) -> "Estimate":
        """Replicate 0 is the data as they are."""
        low, high = np.quantile(replicates[1:], [0.025, 0.975])
        return cls(float(replicates[0]), float(low), float(high))

    @property
    def margin(self) -> float:
        """The distance to the farther end of the interval."""
        return max(self.high - self.value, self.value - self.low)


class Bootstrap:
    def __init__(self, n_episodes: int, seed: int = 0) -> None:
        self._n_episodes = n_episodes
        self._seed = seed

    def means(self, results: np.ndarray) -> np.ndarray:
        """[1 + RESAMPLES, runs]: each run's mean, under the same redrawn episodes at every call."""
        rng = np.random.default_rng([self._seed, 0])
        count = self._n_episodes
        redrawn = [results[:, rng.integers(count, size=count)].mean(-1) for _ in range(RESAMPLES)]
        return np.array([results.mean(-1), *redrawn])

    def redraw_runs(self, means: np.ndarray, policy: int) -> np.ndarray:
        """Redraw the runs of each replicate but the first, by the policy's own stream."""
        runs = means.shape[1]
        picks = np.random.default_rng([self._seed, 1, policy]).integers(runs, size=means.shape)
        picks[0] = np.arange(runs)
        return np.take_along_axis(means, picks, 1)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis, without its lowest and highest quarter, rounded down."""
    from scipy.stats import trim_mean

    return trim_mean(values, 0.25, axis=-1)


def probability_of_beating(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that a run along the last axis of `first` beats one of `second`; ties are half."""
    return (np.sign(first[..., :, None] - second[..., None, :]).mean((-1, -2)) + 1) / 2


def mean_with_interval(values: np.ndarray, seed: int = 0) -> Estimate:
    """For one list of independent values."""
    return Estimate.of(Bootstrap(len(values), seed).means(np.asarray(values)[None])[:, 0])


def score(welfare: np.ndarray, random: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """0 at the welfare of `random`, and 1 at that of `truth`."""
    if np.any(truth == random):
        raise ValueError("the score is undefined here: truth and random earn the same welfare")
    return (welfare - random) / (truth - random)
