"""Who holds what, in a batch of B games."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Deal:
    data: np.ndarray
    """[B, N, L, d] float32, zero outside an agent's positions."""
    positions: np.ndarray
    """[B, N, L] bool."""
    truth: np.ndarray
    """[B, N]: the aggregator that serves each agent's problem."""
    problem_served: np.ndarray
    """[B, M]: the problem, and so the detector, behind each aggregator."""
    sample_ids: np.ndarray
    """[B, N]: the row of the scenario's samples that each piece comes from."""
    defective: np.ndarray
    """[B, N] bool: whether the agent's piece holds a defect."""

    def take(self, games: np.ndarray) -> "Deal":
        """Return a copy of the games with these indices."""
        return Deal(**{name: array[games] for name, array in vars(self).items()})
