"""Repeated play of a payoff array, so that the same policies run on textbook games."""

from collections.abc import Mapping
from copy import deepcopy
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

from maetad_env import checks
from maetad_env.analysis.payoff_game import GameLike, as_game, one_profile
from maetad_env.envs.observation import OutcomeObserver


class PayoffEnv(ParallelEnv):
    """Observations are laid out as the real environment's, with no `data` or `positions`."""

    metadata = {"name": "payoffs"}  # noqa: RUF012 - PettingZoo reads it from the class
    render_mode = None

    def __init__(self, game: GameLike, max_cycles: int = 25) -> None:
        self.game = as_game(game)
        self.max_cycles = checks.whole_number("max_cycles", max_cycles)
        actions = self.game.n_aggregators
        self.scenario = SimpleNamespace(name="payoffs", problems=tuple(map(str, range(actions))))
        self.possible_agents = [f"agent_{index}" for index in range(self.game.n_agents)]
        self.agents: list[str] = []
        self._observer = OutcomeObserver(self.game.n_agents, actions, None, checks.LARGEST_VALUE)
        self.observation_layout = self._observer.layout
        self.observation_spaces: dict[str, Any] = {
            agent: deepcopy(self._observer.space) for agent in self.possible_agents
        }
        self.action_spaces = {agent: Discrete(actions) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        shape = self.game.n_agents, self.game.n_aggregators
        drawn = np.random.default_rng(seed).integers(shape[1], size=shape[0])
        start = one_profile(self.game, (options or {}).get("profile", drawn))
        self.agents = self.possible_agents.copy()
        self._steps = 0
        self._seen = self._observer.blank(1)
        observations, _, infos = self._play(start)
        return observations, infos

    def step(self, actions: Mapping[str, Any]) -> Any:
        if not self.agents:
            raise RuntimeError("no episode is running: call reset")
        if actions.keys() != set(self.agents):
            raise ValueError(f"actions must be given for {', '.join(self.agents)}, and no others")
        chosen = [checks.numeric_array(agent, actions[agent]).squeeze() for agent in self.agents]
        observations, rewards, infos = self._play(one_profile(self.game, chosen))
        self._steps += 1
        ended = self._steps == self.max_cycles
        if ended:
            self.agents = []
        terminations, truncations = dict.fromkeys(rewards, False), dict.fromkeys(rewards, ended)
        return observations, rewards, terminations, truncations, infos

    def _play(self, profile: np.ndarray) -> tuple[dict[str, Any], ...]:
        self.profile = profile
        paid = self.game.utilities(profile)
        self._observer.show_outcome(self._seen, profile[None], paid[None])
        infos = [{"anomaly_score": -reward} for reward in paid.tolist()]
        parts: tuple[Any, ...] = self._seen[0].copy(), paid.tolist(), infos
        return tuple(dict(zip(self.possible_agents, part, strict=True)) for part in parts)
