"""What a policy is, and what an uninformed one may see."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

Observations = Mapping[str, np.ndarray]


class Policy(ABC):
    """Chooses all agents' actions. Any object with `reset` and `act` works in its place."""

    informed = False
    """Whether it reads `env.game` or `env.profile`. If not, evaluation hands it a `PublicView`."""

    def __init__(self, seed: int = 0) -> None:
        # The second word keeps these draws apart from an environment's with the same seed.
        self.rng = np.random.default_rng([seed, 1])

    def reset(self) -> None:  # noqa: B027 - most policies have nothing to forget
        """Forget the last episode."""

    @abstractmethod
    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        """Return an aggregator for each agent of a parallel environment."""


class BatchedPolicy(Policy):
    """Chooses for B episodes at once. `act` plays one episode of a parallel environment with it."""

    env: Any
    _acting_in: object = None

    def start(self, env: Any) -> None:
        """Begin `env.num_envs` episodes. Override it to set up memory, and call this first."""
        self.env = env

    @abstractmethod
    def choose(self, observations: np.ndarray) -> np.ndarray:
        """[B, N, O] observations to [B, N] aggregators."""

    def reset(self) -> None:
        self._acting_in = None

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        if env is not self._acting_in:
            self.start(PublicView.of(env))
            self._acting_in = env
        return by_agent(env, self.choose(stack(env, observations)[None])[0])


class PublicView:
    """An environment's fixed facts, with no `game`, `profile` or `state` and no way to them."""

    def __init__(self, env: Any) -> None:
        env = unwrapped(env)
        self.possible_agents: list[str] = list(env.possible_agents)
        self.agents = self.possible_agents.copy()
        self.num_agents = len(self.agents)
        self.num_envs: int = getattr(env, "num_envs", 1)
        self.n_aggregators = int(env.action_space(self.agents[0]).n)
        self.max_cycles: int = env.max_cycles
        self.observation_layout: dict[str, slice] = dict(env.observation_layout)
        self.observation_spaces: dict[str, Box] = dict(env.observation_spaces)
        self.action_spaces: dict[str, Discrete] = dict(env.action_spaces)
        self.scenario_name: str = env.scenario.name
        self.problems: tuple[str, ...] = env.scenario.problems

    @classmethod
    def of(cls, env: Any) -> "PublicView":
        return env if isinstance(env, cls) else cls(env)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"an uninformed policy cannot read env.{name}; "
            "set informed = True on a policy that needs the whole environment"
        )


def unwrapped(env: Any) -> Any:
    """Some PettingZoo wrappers do not pass on attributes such as `game`."""
    return getattr(env, "unwrapped", env)


def is_informed(policy: object) -> bool:
    return bool(getattr(policy, "informed", False))


def shown_to(policy: object, env: Any) -> Any:
    """What a policy may be handed as its `env`."""
    return env if is_informed(policy) else PublicView(env)


def stack(env: Any, observations: Observations) -> np.ndarray:
    """[N, O], in the order of `possible_agents`."""
    seen = np.array([observations[agent] for agent in env.possible_agents])
    width = max(part.stop for part in unwrapped(env).observation_layout.values())
    if seen.shape[1:] != (width,):
        raise ValueError(
            f"this policy reads observations of {width} numbers, not {list(seen.shape[1:])}: "
            "a wrapper has changed them"
        )
    return seen


def by_agent(env: Any, profile: np.ndarray) -> dict[str, int]:
    return dict(zip(env.possible_agents, profile.tolist(), strict=True))
