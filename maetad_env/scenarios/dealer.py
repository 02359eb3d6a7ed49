"""Draws games from a scenario."""

from dataclasses import dataclass, replace

import numpy as np

from maetad_env import checks
from maetad_env.game import Deal
from maetad_env.scenarios.defects import add_defects
from maetad_env.scenarios.scenario import Scenario


@dataclass(frozen=True)
class Seating:
    """What lasts through an episode, in each of B games."""

    problem: np.ndarray
    """[B, N]: each agent's problem. Agents of one problem form a production line."""
    positions: np.ndarray
    """[B, N, L] bool."""
    problem_served: np.ndarray
    """[B, M]."""


class Dealer:
    def __init__(self, scenario: Scenario, split: str, agents_per_problem: int) -> None:
        self.scenario = scenario
        n_problems, n_positions = len(scenario.problems), scenario.samples.shape[1]
        photographs = scenario.photographs
        parts, noun = np.arange(n_positions), "positions"
        if photographs is not None:
            parts, noun = photographs.tile_of_position, "tiles"
        n_parts = parts.max() + 1
        self._part_of_position = None if photographs is None else parts
        self._team_size = checks.whole_number("agents_per_problem", agents_per_problem)
        if self._team_size > n_parts:
            raise ValueError(
                f"agents_per_problem is {agents_per_problem}, but a sample of {scenario.name!r} "
                f"has only {n_parts} {noun} to deal"
            )
        self.n_agents = n_problems * self._team_size
        rows = scenario.rows(split)
        self._rows = rows[np.argsort(scenario.labels[rows], kind="stable")]
        self._counts = np.bincount(scenario.labels[rows], minlength=n_problems)
        if not self._counts.all():
            problem = scenario.problems[self._counts.argmin()]
            raise ValueError(f"problem {problem!r} has no sample in the {split} split")
        self._starts = self._counts.cumsum() - self._counts
        self._holders = np.tile(np.arange(n_parts) % self._team_size, (n_problems, 1))

    def seat(self, games: int, rng: np.random.Generator) -> Seating:
        """Put agents in problems, and deal each problem's positions among its agents."""
        seats = _shuffled(np.arange(self.n_agents), games, rng)
        problem, rank = np.divmod(seats, self._team_size)
        holders = _shuffled(self._holders, games, rng)
        if self._part_of_position is not None:
            holders = holders[..., self._part_of_position]
        positions = holders[np.arange(games)[:, None], problem] == rank[..., None]
        problem_served = np.arange(len(self._counts))[None].repeat(games, axis=0)
        if self.scenario.rules.shuffle:
            problem_served = rng.permuted(problem_served, axis=-1)
        return Seating(problem, positions, problem_served)

    def switch(self, seating: Seating, rng: np.random.Generator) -> Seating:
        """In a share of the games, swap the products of two lines."""
        games, n_problems = seating.problem_served.shape
        switching = rng.random((games, 1)) < self.scenario.rules.switch_rate
        if not switching.any():
            return seating
        first = rng.integers(n_problems, size=(games, 1))
        second = (first + rng.integers(1, n_problems, size=(games, 1))) % n_problems
        swapped = switching & ((seating.problem == first) | (seating.problem == second))
        problem = np.where(swapped, first + second - seating.problem, seating.problem)
        return replace(seating, problem=problem)

    def deal(self, seating: Seating, rng: np.random.Generator) -> Deal:
        """Draw a sample for each problem, and hand each agent its piece."""
        rules = self.scenario.rules
        games, n_problems = seating.problem_served.shape
        draws = (rng.random((games, n_problems)) * self._counts).astype(np.int64)
        sample_ids = self._rows[self._starts + draws]
        samples = self.scenario.samples[sample_ids]
        mine = np.arange(games)[:, None], seating.problem
        positions = seating.positions
        if rules.dropout_rate:
            positions = positions & (rng.random(positions.shape) >= rules.dropout_rate)
        defective = np.zeros(seating.problem.shape, bool)
        if rules.defect_rate:
            samples, defects = add_defects(samples, rules.defect_rate, rng)
            defective = (defects[mine] & positions).any(-1)
        return Deal(
            data=samples[mine] * positions[..., None],
            positions=positions,
            truth=seating.problem_served.argsort()[mine],
            problem_served=seating.problem_served,
            sample_ids=sample_ids[mine],
            defective=defective,
        )


def _shuffled(values: np.ndarray, games: int, rng: np.random.Generator) -> np.ndarray:
    """One copy of `values` per game, each permuted along its last axis."""
    return rng.permuted(values[None].repeat(games, axis=0), axis=-1)
