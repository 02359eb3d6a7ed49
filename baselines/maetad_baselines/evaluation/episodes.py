"""The loop that plays one episode."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from maetad_baselines.policies.base import Policy, shown_to


@dataclass(frozen=True)
class Episode:
    """T steps of N agents."""

    games: list[Any]
    """The game that each step was played in."""
    profiles: np.ndarray
    """[T + 1, N], from the starting profile on."""
    rewards: np.ndarray
    """[T, N]."""
    infos: dict[str, np.ndarray]
    """[T, N] for each key of the infos."""

    @property
    def welfare(self) -> np.ndarray:
        """[T]: the sum of Eq. (2) over the agents, whatever they are paid."""
        return -self.infos["anomaly_score"].sum(-1)


class Player:
    """Plays a policy in a parallel environment, and shows it only what it may see."""

    def __init__(self, policy: Policy, env: Any) -> None:
        self.policy = policy
        self.env = env
        self._shown = shown_to(policy, env)

    def play(
        self,
        seed: int,
        options: dict[str, Any] | None = None,
        watch: Callable[[], object] = lambda: None,
    ) -> Episode:
        """Play one episode. `watch` is called after the reset and after each step."""
        env, agents = self.env, self.env.possible_agents
        observations, _ = env.reset(seed=seed, options=options)
        self.policy.reset()
        watch()
        games, profiles, rewards, infos = [], [env.profile], [], []
        while env.agents:
            games.append(env.game)
            observations, paid, _, _, told = env.step(self.policy.act(self._shown, observations))
            profiles.append(env.profile)
            rewards.append([paid[agent] for agent in agents])
            infos.append([told[agent] for agent in agents])
            watch()
        by_key = {
            key: np.array([[info[key] for info in step] for step in infos]) for key in infos[0][0]
        }
        return Episode(games, np.array(profiles), np.array(rewards), by_key)
