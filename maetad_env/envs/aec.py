"""The PettingZoo AEC interface: agents choose in turn, and all connect when the last has chosen."""

from typing import Any

import numpy as np
from pettingzoo import AECEnv

from maetad_env.arrays import to_numpy
from maetad_env.envs.actions import checked_action
from maetad_env.envs.base import SingleGameEnv
from maetad_env.envs.settings import EnvSettings


class AECMatchingEnv(SingleGameEnv, AECEnv):
    agent_selection: str
    _observations: np.ndarray | None = None

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self._index = {agent: index for index, agent in enumerate(self.possible_agents)}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.infos = self._begin(seed, options)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._start_cycle(dict.fromkeys(self.agents, 0.0))

    def observe(self, agent: str) -> np.ndarray:
        if self._observations is None:
            self._observations = to_numpy(self._episodes.observe())[0]
        return self._observations[self._index[agent]].copy()

    def step(self, action: Any) -> None:
        if self._episodes.ended and self.agents:
            self._was_dead_step(action)
            return
        self._episodes.require_running()
        agent = self.agent_selection
        self._chosen.append(checked_action(agent, action, self._episodes.core.n_aggregators))
        self._cumulative_rewards[agent] = 0.0
        if len(self._chosen) == len(self.agents):
            self._start_cycle(self._advance(self._chosen))
            self.infos = self._infos()
            self._accumulate_rewards()
            return
        if len(self._chosen) == 1:
            self.rewards = dict.fromkeys(self.agents, 0.0)
        self.agent_selection = self.agents[len(self._chosen)]

    def _start_cycle(self, rewards: dict[str, float]) -> None:
        self._chosen: list[int] = []
        self.agent_selection = self.agents[0]
        self.rewards = rewards
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, self._episodes.ended)
        self._observations = None
