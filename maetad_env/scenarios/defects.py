"""Synthetic local defects."""

import numpy as np


def add_defects(
    samples: np.ndarray, rate: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Give a share of [..., L, d] samples, in game units, uniform noise at one position.

    The noise stays within the normal range, so a threshold on the readings cannot find it.
    Returns the new samples and the [..., L] defective positions.
    """
    *batch, n_positions, n_features = samples.shape
    struck = rng.random((*batch, 1)) < rate
    defective = struck & (rng.integers(n_positions, size=(*batch, 1)) == np.arange(n_positions))
    noise = rng.random((*batch, 1, n_features), np.float32)
    return np.where(defective[..., None], noise, samples), defective
