"""Exact potentials: the test for one, and the nearest one.

`potential` is exact if every move changes it by as much as it changes the mover's utility. One
exists just when the movers' gains sum to zero around every four-cycle, in which two agents each
move and then each move back.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np


@dataclass(frozen=True, eq=False)
class FourCycle:
    profiles: np.ndarray
    """[4, N]: each is one agent's move away from the one before, and the first from the last."""
    gain: float
    """The sum of the four movers' gains. A potential would make it 0."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The potential game that is nearest, by least squares over the gains of all moves."""

    potential: np.ndarray
    """[M, ..., M], with mean 0."""
    distance: float
    """The norm of the mismatches over that of the gains: 0 with a potential, and at most 1."""
    largest_mismatch: float
    """The most by which one move's gain differs from its change in the potential."""


def four_cycle(start: np.ndarray, first: tuple[int, int], second: tuple[int, int]) -> np.ndarray:
    """[4, N]: two (agent, aggregator) moves are made in turn, and undone in turn."""
    profiles = np.tile(start, (4, 1))
    profiles[1:3, first[0]] = first[1]
    profiles[2:, second[0]] = second[1]
    return profiles


def worst_four_cycle(payoffs: np.ndarray) -> FourCycle | None:
    """Return the four-cycle with the largest gain, or None if all gain exactly nothing."""
    n_agents, n_actions = payoffs.shape[:2]
    worst = None
    for i, j in combinations(range(n_agents), 2):
        # A cycle's gain is a second difference of u_i - u_j, along the two agents' axes.
        gap = np.moveaxis(payoffs[i] - payoffs[j], (i, j), (0, 1)).reshape(n_actions, n_actions, -1)
        for here in range(n_actions - 1):
            steps = gap[here + 1 :] - gap[here]
            gains = np.ptp(steps, axis=1)
            ahead, others = np.unravel_index(gains.argmax(), gains.shape)
            if gains[ahead, others] > (worst.gain if worst else 0):
                step = steps[ahead, :, others]
                start = np.empty(n_agents, np.int64)
                start[[i, j]] = here, step.argmax()
                rest = np.delete(np.arange(n_agents), [i, j])
                start[rest] = np.unravel_index(others, (n_actions,) * len(rest))
                profiles = four_cycle(start, (i, here + 1 + int(ahead)), (j, step.argmin()))
                worst = FourCycle(profiles, float(gains[ahead, others]))
    return worst


def project(payoffs: np.ndarray) -> Projection:
    """Solve the normal equations `sum_i C_i potential = sum_i C_i u_i`.

    C_i subtracts the mean along agent i's axis. The cosine transform diagonalises each: its first
    basis vector is the constant, with eigenvalue 0, and the others have eigenvalue 1.
    """
    from scipy import fft

    shape = payoffs.shape[1:]
    pull, eigenvalues = np.zeros(shape), np.zeros(shape)
    total = 0.0
    for agent, paid in enumerate(payoffs):
        centred = _centred(paid, agent)
        pull += centred
        total += np.square(centred).sum()
        np.moveaxis(eigenvalues, agent, 0)[1:] += 1
    eigenvalues.flat[0] = np.inf
    potential = fft.idctn(fft.dctn(pull, norm="ortho") / eigenvalues, norm="ortho")
    unexplained = largest = 0.0
    for agent, paid in enumerate(payoffs):
        residual = _centred(paid - potential, agent)
        unexplained += np.square(residual).sum()
        largest = max(largest, np.ptp(residual, axis=agent).max())
    return Projection(potential, float(np.sqrt(unexplained / (total or 1))), float(largest))


def _centred(values: np.ndarray, axis: int) -> np.ndarray:
    # Starting from differences leaves exactly 0 where an agent is indifferent.
    gains = values - values.take([0], axis)
    return gains - gains.mean(axis, keepdims=True)
