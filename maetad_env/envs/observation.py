"""The layout and bounds of an agent's observation and of the global state."""

from itertools import accumulate

import numpy as np
from gymnasium.spaces import Box

from maetad_env.arrays import Array, at_least_, at_most_, cast, namespace, to_device
from maetad_env.scenarios import Scenario

UTILITY_LIMIT = 1e6
"""Observed utilities are clipped to this size, so that the space is bounded. Rewards are not."""


class OutcomeObserver:
    """Fills [B, N, O] observations in place with what play reveals, after any `leading` parts."""

    def __init__(
        self,
        n_agents: int,
        n_aggregators: int,
        device: str | None,
        utility_limit: float,
        **leading: tuple[int, float, float],
    ) -> None:
        self._device, self._limit = device, utility_limit
        self.layout, self.space = _lay_out(
            **leading,
            connection=(n_aggregators, 0, 1),
            utility=(n_aggregators, -utility_limit, utility_limit),
            tried=(n_aggregators, 0, 1),
            loads=(n_aggregators, 0, 1),
        )
        self._one_hot = to_device(np.eye(n_aggregators, dtype=np.float32), device)
        self._everyone = to_device(np.ones((1, n_agents), np.float32), device)

    def blank(self, games: int) -> Array:
        shape = (games, self._everyone.shape[1], *self.space.shape)
        xp = namespace(self._one_hot)
        return xp.zeros(shape, dtype=xp.float32, device=self._device)

    def show_outcome(self, observations: Array, profile: Array, rewards: Array) -> None:
        layout = self.layout
        connection = self._one_hot[profile]
        connected = connection > 0
        seen = at_most_(at_least_(cast(rewards, "float32"), -self._limit), self._limit)
        observations[..., layout["utility"]][connected] = seen.reshape(-1)
        observations[..., layout["tried"]][connected] = 1
        observations[..., layout["connection"]] = connection
        observations[..., layout["loads"]] = self._everyone @ connection / profile.shape[1]


class Observer(OutcomeObserver):
    """Adds each agent's piece, and the global state."""

    def __init__(self, scenario: Scenario, n_agents: int, device: str | None) -> None:
        n_aggregators = len(scenario.problems)
        _, n_positions, n_features = scenario.samples.shape
        # Zero stands outside an agent's positions, and defects lie between 0 and 1.
        readings = min(scenario.samples.min(), 0), max(scenario.samples.max(), 1)
        self._summary = None
        if (photographs := scenario.photographs) is not None:
            # A photograph's features would fill 100,000 numbers: agents see a few for each tile.
            self._summary = photographs.summary(device)
            (n_positions, n_features), readings = self._summary.shape, (-1, 1)
        data, positions = (n_positions * n_features, *readings), (n_positions, 0, 1)
        super().__init__(
            n_agents, n_aggregators, device, UTILITY_LIMIT, data=data, positions=positions
        )
        self.state_layout, self.state_space = _lay_out(
            samples=(n_aggregators * n_positions * n_features, *readings),
            positions=(n_agents * n_positions, 0, 1),
            truth=(n_agents * n_aggregators, 0, 1),
            connection=(n_agents * n_aggregators, 0, 1),
        )

    def show_pieces(self, observations: Array, data: Array, positions: Array) -> None:
        if self._summary is not None:
            data, positions = self._summary(data, positions)
        observations[..., self.layout["data"]] = data.reshape(*data.shape[:2], -1)
        observations[..., self.layout["positions"]] = positions

    def state(self, observations: Array, truth: Array) -> Array:
        """[B, S]: everything that decides the rewards."""
        problems = self._one_hot[truth]
        # Pieces of one problem do not overlap, so their sum is what is held of its sample.
        samples = problems.mT @ observations[..., self.layout["data"]]
        positions = observations[..., self.layout["positions"]]
        parts = samples, positions, problems, observations[..., self.layout["connection"]]
        return namespace(truth).concatenate([part.reshape(len(truth), -1) for part in parts], -1)


def _lay_out(**parts: tuple[int, float, float]) -> tuple[dict[str, slice], Box]:
    """Place named (size, low, high) parts end to end."""
    sizes, lows, highs = zip(*parts.values(), strict=True)
    layout = {
        name: slice(end - size, end)
        for name, size, end in zip(parts, sizes, accumulate(sizes), strict=True)
    }
    return layout, Box(*np.array([lows, highs], np.float32).repeat(sizes, axis=1))
