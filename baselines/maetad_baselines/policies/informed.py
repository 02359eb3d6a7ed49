"""The base of the policies that read each agent's deviations."""

from abc import abstractmethod
from typing import Any

import numpy as np

from maetad_baselines.policies.base import Observations, Policy, by_agent, unwrapped


class InformedDynamic(Policy):
    """Chooses the next profile from what each agent would have got at each aggregator."""

    informed = True
    _game: Any = None

    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed)
        self.reset()

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        game, profile = unwrapped(env).game, unwrapped(env).profile
        if game is not self._game or (profile != self._profile).any():
            self._game, self._deviations = game, game.deviations(profile)
            self._profile: np.ndarray = profile.copy()
        return by_agent(env, self.choose(self._deviations, profile))

    @abstractmethod
    def choose(self, deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
        """[N, M] and [N] to [N]."""
