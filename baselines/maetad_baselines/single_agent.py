"""One learner among agents that follow a given policy, as a Gymnasium environment."""

import secrets
from copy import copy
from typing import Any

import gymnasium
import numpy as np

import maetad_env
from maetad_baselines.policies import registry
from maetad_baselines.policies.base import BatchedPolicy, Policy, generator, shown_to
from maetad_env import checks
from maetad_env.envs import ParallelMatchingEnv


class SingleAgentEnv(gymnasium.Env):
    """`others` is what `policy` takes. Further keywords go to `parallel_env`."""

    metadata = ParallelMatchingEnv.metadata.copy()

    def __init__(
        self, others: object = "best-response", agent: str = "agent_0", **settings: Any
    ) -> None:
        self.env = maetad_env.parallel_env(**settings)
        self.agent = checks.choice("agent", agent, self.env.possible_agents)
        self.observation_space = self.env.observation_space(agent)
        self.action_space = self.env.action_space(agent)
        self.render_mode = self.env.render_mode
        self._source = registry.locate(others)
        self._others: Policy | None = None
        self._seeded = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._observations, infos = self.env.reset(seed=seed, options=options)
        if seed is not None:
            super().reset(seed=int(seed))
            self._seeded = True
        if seed is not None or self._others is None:
            made = registry.policy(self._source, secrets.randbits(31) if seed is None else seed)
            # Several environments may be given one object, and each needs its own memory.
            self._others = copy(made) if isinstance(made, BatchedPolicy) else made
            self._shown = shown_to(made, self.env)
        # Until there is a seed, draws are fresh, so that copies of this environment differ.
        if isinstance(self._others, Policy) and (seed is not None or not self._seeded):
            self._others.rng = generator(seed)
        self._others.reset()
        self._chosen: dict[str, int] | None = None
        return self._observations[self.agent].copy(), infos[self.agent]

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.env.agents or self._others is None:
            raise RuntimeError("no episode is running: call reset")
        # Kept until the step succeeds, so that a bad action does not advance the others.
        self._chosen = self._chosen or self._others.act(self._shown, self._observations)
        outcome: Any = self.env.step({**self._chosen, self.agent: action})
        self._observations, self._chosen = outcome[0], None
        observation, reward, terminated, truncated, info = (part[self.agent] for part in outcome)
        return observation.copy(), reward, terminated, truncated, info

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
