"""Best responses, from the [N, M] table that `Game.deviations` returns."""

import numpy as np

TOLERANCE = 1e-5


def gains(deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """[N]: each agent's best gain from moving alone. A gain within the tolerance counts as 0."""
    best = deviations.max(-1) - deviations[np.arange(len(profile)), profile]
    return np.where(best > TOLERANCE * np.abs(deviations).mean(), best, 0.0)


def best_responses(deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """[N]: each agent's best aggregator, given the others. On a tie it stays."""
    return np.where(gains(deviations, profile) > 0, deviations.argmax(-1), profile)
