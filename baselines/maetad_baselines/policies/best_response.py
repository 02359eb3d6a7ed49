"""Algorithm 1, and two variants that settle more often."""

import numpy as np

from maetad_baselines.policies.base import BatchedPolicy, RandomNumbers
from maetad_baselines.policies.views import Env
from maetad_env import checks
from maetad_env.game import ties


class BestResponse(BatchedPolicy):
    """Algorithm 1: all agents at once move to their best aggregator. On a tie an agent stays."""

    informed = True

    def choose(self, observations: np.ndarray) -> np.ndarray:
        deviations, profile = self.env.deviations(), self.env.profile
        best = ties.best_responses(deviations, profile, self.env.deviation_errors(deviations))
        return np.where(self.movers(best != profile), best, profile)

    def movers(self, improving: np.ndarray) -> np.ndarray:
        """Choose which of the [B, N] agents that can improve do move."""
        return improving


class InertialBestResponse(BestResponse):
    """An agent that can improve stays put all the same with probability `inertia`."""

    def __init__(self, seed: int = 0, inertia: float = 0.5) -> None:
        super().__init__(seed)
        self.inertia = checks.number("inertia", inertia)

    def start(self, env: Env) -> None:
        super().start(env)
        self._uniform = RandomNumbers(self.rng.random, env)

    def movers(self, improving: np.ndarray) -> np.ndarray:
        return improving & (next(self._uniform) >= self.inertia)


class SequentialBestResponse(BestResponse):
    """Each step the next agent, in cyclic order, that can improve moves."""

    def start(self, env: Env) -> None:
        super().start(env)
        self._turn = np.zeros((env.num_envs, 1), int)

    def movers(self, improving: np.ndarray) -> np.ndarray:
        agents = np.arange(self.env.num_agents)
        waits = np.where(improving, (agents - self._turn) % len(agents), len(agents))
        mover = waits.argmin(1, keepdims=True)
        self._turn = np.where(improving.any(1, keepdims=True), mover + 1, self._turn)
        return improving & (agents == mover)
