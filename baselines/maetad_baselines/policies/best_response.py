"""Algorithm 1, and two variants that settle more often."""

import numpy as np

from maetad_baselines.policies.informed import InformedDynamic
from maetad_env import checks
from maetad_env.game.responses import best_responses


class BestResponse(InformedDynamic):
    """Algorithm 1: all agents at once move to their best aggregator. On a tie an agent stays."""

    def choose(self, deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
        best = best_responses(deviations, profile)
        return np.where(self.movers(best != profile), best, profile)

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

    def reset(self) -> None:
        self._turn = 0

    def movers(self, improving: np.ndarray) -> np.ndarray:
        if not improving.any():
            return improving
        mover = (self._turn + int(np.roll(improving, -self._turn).argmax())) % len(improving)
        self._turn = mover + 1
        return np.arange(len(improving)) == mover
