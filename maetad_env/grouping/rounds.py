"""What N agents saw in T rounds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.units import Units


@dataclass(frozen=True)
class Rounds:
    data: np.ndarray
    """[T, N, L, d], zero outside an agent's positions."""
    positions: np.ndarray
    """[T, N, L] bool."""

    @classmethod
    def checked(cls, data: ArrayLike, positions: ArrayLike) -> "Rounds":
        readings = checks.shaped("data", data, "T", "N", "L", "d")
        held = checks.mask("positions", positions, *readings.shape[:3])
        return cls(checks.finite("data", readings, held), held)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rounds: slice | np.ndarray) -> "Rounds":
        return Rounds(self.data[rounds], self.positions[rounds])

    @property
    def n_agents(self) -> int:
        return self.data.shape[1]

    def of_agents(self, agents: np.ndarray) -> "Rounds":
        return Rounds(self.data[:, agents], self.positions[:, agents])

    def in_units(self, units: Units) -> "Rounds":
        return Rounds(
            checks.finite("rescaled data", units.to_game(self.data), self.positions), self.positions
        )

    def require_heard(self, agent: int) -> None:
        if not self.positions[:, agent].any():
            raise ValueError(f"agent {agent} sends nothing in any round, so it has no group")

    def centred(self, agent: int) -> np.ndarray:
        """[T, readings]: an agent's readings less their means, and 0 where it had none."""
        ever = self.positions[:, agent].any(0)
        data, held = self.data[:, agent, ever].astype(float), self.positions[:, agent, ever, None]
        return ((data - data.sum(0) / held.sum(0)) * held).reshape(len(data), -1)

    def merged(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The input [T, L, d] of an aggregator with these agents, and its observed positions.

        Readings that collide are averaged: their sum is no sample to learn from.
        """
        counts = self.positions[:, members].sum(1, dtype=np.float32)
        return self.data[:, members].sum(1) / np.maximum(counts, 1)[..., None], counts > 0
