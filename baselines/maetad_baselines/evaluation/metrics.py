"""What is measured of played episodes."""

import numpy as np


def rest_from(horizon: int) -> int:
    """The latest step at which a run can come to rest and count as settled.

    It must rest for a tenth of the horizon, or a noisy policy would pass by luck.
    """
    return 9 * horizon // 10


def settle_step(profiles: np.ndarray, nash_conv: np.ndarray) -> np.ndarray:
    """[B]: the step from which [B, T + 1, N] profiles stay at one pure equilibrium; else NaN."""
    resting = (profiles == profiles[:, -1:]).all(-1) & ~(nash_conv > 0)
    first = resting.shape[1] - resting[:, ::-1].cumprod(1).sum(1)
    return np.where(first <= rest_from(resting.shape[1] - 1), first, np.nan)


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[B]: how alike two [B, N] groupings are, 1 if they are the same and 0 by chance."""

    def pairs(labels: np.ndarray) -> np.ndarray:
        """How many pairs of agents share a label."""
        count = labels.max() + 1
        cells = labels + count * np.arange(len(labels))[:, None]
        sizes = np.bincount(cells.ravel(), minlength=len(labels) * count).reshape(-1, count)
        return (sizes * (sizes - 1) / 2).sum(1)

    in_first, in_second = pairs(first), pairs(second)
    in_both = pairs(first * (second.max() + 1) + second)
    expected = in_first * in_second / max(1, pairs(np.zeros_like(first[:1]))[0])
    most = (in_first + in_second) / 2
    return np.divide(in_both - expected, most - expected, np.ones(len(first)), where=in_both < most)
