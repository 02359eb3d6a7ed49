"""Simulated rounds with known groups, for testing game-driven training."""

from dataclasses import dataclass

import numpy as np

from maetad_env import Scenario
from maetad_env.draws import NumpyDraws
from maetad_env.scenarios.defects import add_defects

SLOTS = 4


@dataclass(frozen=True)
class Simulation:
    data: np.ndarray
    """[T, N, L, d]."""
    positions: np.ndarray
    """[T, N, L]."""
    defective: np.ndarray
    """[T, N, L]."""
    truth: np.ndarray
    """[N]."""

    @classmethod
    def of(cls, samples: np.ndarray, defective: np.ndarray, seed: int) -> "Simulation":
        """Cut [T, M, L, d] samples, with their [T, M, L] defects, into agents' pieces.

        Every problem has the same fixed slots, one agent to a slot, so overlap gives nothing away.
        The seed alone decides the slots and the agents' order.
        """
        rng = np.random.default_rng(seed)
        rounds, n_problems, n_positions = defective.shape
        truth, slot = np.divmod(rng.permutation(n_problems * SLOTS), SLOTS)
        positions = np.tile(rng.permutation(n_positions) % SLOTS == slot[:, None], (rounds, 1, 1))
        data = samples[:, truth] * positions[..., None]
        return cls(data, positions, defective[:, truth] & positions, truth)


def simulate(
    scenario: Scenario,
    rounds: int,
    seed: int,
    split: str = "train",
    drift: float = 0.0,
    defect_rate: float = 0.0,
) -> Simulation:
    rng, rows = np.random.default_rng([seed, 1]), scenario.rows(split)
    pools = [rows[scenario.labels[rows] == k] for k in range(len(scenario.problems))]
    drawn = np.transpose([pool[draw_order(len(pool), rounds, rng)] for pool in pools])
    samples, defective = add_defects(scenario.samples[drawn], defect_rate, NumpyDraws(rng))
    return Simulation.of(brightness(rounds, drift)[:, None, None, None] * samples, defective, seed)


def draw_order(available: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` indices, of which none repeats until all have been drawn."""
    laps = [rng.permutation(available) for _ in range(count // available + 1)]
    return np.concatenate(laps)[:count]


def brightness(rounds: int, drift: float) -> np.ndarray:
    """[T] factors that all problems share: two swings, up and down by `drift`."""
    return 1 + drift * np.sin(np.linspace(0, 4 * np.pi, rounds, dtype=np.float32))


def share_matched(profile: np.ndarray, truth: np.ndarray) -> float:
    """The share of agents in their true group, under the best relabelling of aggregators."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    table = contingency_matrix(truth, profile)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(truth))
