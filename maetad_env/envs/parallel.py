"""The PettingZoo parallel interface."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from maetad_env.arrays import to_numpy
from maetad_env.envs.actions import checked_actions
from maetad_env.envs.base import SingleGameEnv
from maetad_env.envs.settings import EnvSettings

Observations = dict[str, np.ndarray]
Infos = dict[str, dict[str, Any]]


class ParallelMatchingEnv(SingleGameEnv, ParallelEnv):
    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self._flags = [dict.fromkeys(self.possible_agents, flag) for flag in (False, True)]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        infos = self._begin(seed, options)
        return self._observations(), infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        episodes = self._episodes
        # SuperSuit's black_death asks once more after the end, with no actions.
        if episodes.ended and actions == {}:
            return {}, {}, {}, {}, {}
        episodes.require_running()
        rewards = self._advance(
            checked_actions(actions, self.possible_agents, episodes.core.n_aggregators)
        )
        if episodes.ended:
            self.agents = []
        terminations, truncations = self._flags[False].copy(), self._flags[episodes.ended].copy()
        return self._observations(), rewards, terminations, truncations, self._infos()

    def _observations(self) -> Observations:
        return dict(zip(self.possible_agents, to_numpy(self._episodes.observe())[0], strict=False))
