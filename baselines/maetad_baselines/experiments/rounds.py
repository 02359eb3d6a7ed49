"""Simulated rounds with known groups, for testing game-driven training."""

from dataclasses import dataclass

import numpy as np

from maetad_env import Scenario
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


def simulate(
    scenario: Scenario,
    rounds: int,
    seed: int,
    split: str = "train",
    drift: float = 0.0,
    defect_rate: float = 0.0,
) -> Simulation:
    """Every problem has the same fixed slots, one agent to a slot, so overlap gives nothing away.

    The seed alone decides the slots and the agents' order. With `drift`, the brightness of all
    samples swings together by that share, up and down, twice over the rounds.
    """
    rng = np.random.default_rng(seed)
    n_problems, n_positions = len(scenario.problems), scenario.samples.shape[1]
    truth, slot = np.divmod(rng.permutation(n_problems * SLOTS), SLOTS)
    positions = rng.permutation(n_positions) % SLOTS == slot[:, None]
    rows = scenario.rows(split)
    # No sample repeats until all of its problem's have been seen.
    pools = [rows[scenario.labels[rows] == k] for k in range(n_problems)]
    draws = [
        np.concatenate([rng.permutation(pool) for _ in range(rounds // len(pool) + 1)])
        for pool in pools
    ]
    samples = scenario.samples[np.transpose([drawn[:rounds] for drawn in draws])]
    samples, defective = add_defects(samples, defect_rate, rng)
    brightness = 1 + drift * np.sin(np.linspace(0, 4 * np.pi, rounds, dtype=np.float32))
    data = brightness[:, None, None, None] * samples[:, truth] * positions[..., None]
    return Simulation(
        data, np.tile(positions, (rounds, 1, 1)), defective[:, truth] & positions, truth
    )


def share_matched(profile: np.ndarray, truth: np.ndarray) -> float:
    """The share of agents in their true group, under the best relabelling of aggregators."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    table = contingency_matrix(truth, profile)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(truth))
