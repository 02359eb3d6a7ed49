"""The PettingZoo parallel interface."""

from collections.abc import Mapping
from operator import index
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from maetad_env.arrays import to_numpy
from maetad_env.envs.base import SingleGameEnv
from maetad_env.envs.settings import EnvSettings

Observations = dict[str, np.ndarray]
Infos = dict[str, dict[str, Any]]


class ParallelMatchingEnv(SingleGameEnv, ParallelEnv):
    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self._valid = frozenset(range(self._episodes.core.n_aggregators))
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
        rewards = self._advance(self._plain_actions(actions) or self._checked_actions(actions))
        if episodes.ended:
            self.agents = []
        terminations, truncations = self._flags[False].copy(), self._flags[episodes.ended].copy()
        return self._observations(), rewards, terminations, truncations, self._infos()

    def _observations(self) -> Observations:
        return dict(zip(self.possible_agents, to_numpy(self._episodes.observe())[0], strict=False))

    def _plain_actions(self, actions: Mapping[str, Any]) -> list[int] | None:
        """A dict of integers in range is nearly every call, and needs no further check."""
        if type(actions) is not dict or len(actions) != len(self.possible_agents):
            return None
        try:
            chosen = [index(actions[agent]) for agent in self.possible_agents]
        except (KeyError, TypeError):
            return None
        return chosen if self._valid.issuperset(chosen) else None

    def _checked_actions(self, actions: Mapping[str, Any]) -> list[int]:
        agents = self.possible_agents
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must be a dict by agent, not {type(actions).__name__}")
        if unknown := [agent for agent in actions if agent not in self.action_spaces]:
            raise ValueError(f"unknown agent {unknown[0]!r}: they are agent_0 to {agents[-1]}")
        if missing := [agent for agent in agents if agent not in actions]:
            raise ValueError(f"the action is missing for {', '.join(missing)}")
        return [self._check_action(agent, actions[agent]) for agent in agents]
