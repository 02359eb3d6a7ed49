"""The PettingZoo parallel interface."""

from collections.abc import Mapping
from contextlib import suppress
from operator import index
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from maetad_env.arrays import to_numpy
from maetad_env.envs.base import SingleGameEnv

Observations = dict[str, np.ndarray]
Infos = dict[str, dict[str, Any]]


class ParallelMatchingEnv(SingleGameEnv, ParallelEnv):
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        infos = self._begin(seed, options)
        return self._observations(), infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        # SuperSuit's black_death asks once more after the end, with no actions.
        if self._episodes.ended and actions == {}:
            return {}, {}, {}, {}, {}
        self._episodes.require_running()
        rewards = self._advance(self._check_actions(actions))
        ended = self._episodes.ended
        if ended:
            self.agents = []
        terminations = dict.fromkeys(rewards, False)
        truncations = dict.fromkeys(rewards, ended)
        return self._observations(), rewards, terminations, truncations, self._infos()

    def _observations(self) -> Observations:
        rows = to_numpy(self._episodes.observe())[0]
        return dict(zip(self.possible_agents, rows, strict=True))

    def _check_actions(self, actions: Mapping[str, Any]) -> list[int]:
        agents = self.possible_agents
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must be a dict by agent, not {type(actions).__name__}")
        if actions.keys() != self.action_spaces.keys():
            if unknown := [agent for agent in actions if agent not in self.action_spaces]:
                raise ValueError(f"unknown agent {unknown[0]!r}: they are agent_0 to {agents[-1]}")
            missing = [agent for agent in agents if agent not in actions]
            raise ValueError(f"the action is missing for {', '.join(missing)}")
        # Integers in range are nearly every call; anything else gets the full check.
        with suppress(TypeError):
            chosen = [index(actions[agent]) for agent in agents]
            if min(chosen) >= 0 and max(chosen) < self._episodes.core.n_aggregators:
                return chosen
        return [self._check_action(agent, actions[agent]) for agent in agents]
