"""Algorithm 1, and two variants that settle more often."""

from typing import Any

import numpy as np

from maetad_baselines.policies.base import Observations, Policy, by_agent
from maetad_env import checks
from maetad_env.game.responses import best_responses


class BestResponse(Policy):
    """Algorithm 1: all agents at once move to their best aggregator. On a tie an agent stays."""

    informed = True

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        profile = env.profile
        best = best_responses(env.game.deviations(profile), profile)
        return by_agent(env, np.where(self.movers(best != profile), best, profile))

    def movers(self, improving: np.ndarray) -> np.ndarray:
        """Choose which of the agents that can improve do move."""
        return improving


class InertialBestResponse(BestResponse):
    """An agent that can improve stays put all the same with probability `inertia`."""

    def __init__(self, seed: int = 0, inertia: float = 0.5) -> None:
        super().__init__(seed)
        self.inertia = checks.number("inertia", inertia)

    def movers(self, improving: np.ndarray) -> np.ndarray:
        return improving & (self.rng.random(len(improving)) >= self.inertia)


class SequentialBestResponse(BestResponse):
    """Each step the next agent, in cyclic order, that can improve moves."""

    _turn = 0

    def reset(self) -> None:
        self._turn = 0

    def movers(self, improving: np.ndarray) -> np.ndarray:
        if not improving.any():
            return improving
        mover = (self._turn + int(np.roll(improving, -self._turn).argmax())) % len(improving)
        self._turn = mover + 1
        return np.arange(len(improving)) == mover
