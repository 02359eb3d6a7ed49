"""One learner among agents that follow a given policy, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

import maetad_env
from maetad_baselines.policies import registry
from maetad_baselines.policies.base import shown_to
from maetad_env import checks


class SingleAgentEnv(gymnasium.Env):
    """`others` is what `policy` takes. Further keywords go to `parallel_env`."""

    def __init__(
        self, others: Any = "best-response", agent: str = "agent_0", **settings: Any
    ) -> None:
        self.env = maetad_env.parallel_env(**settings)
        self.agent = checks.choice("agent", agent, self.env.possible_agents)
        self.observation_space = self.env.observation_space(agent)
        self.action_space = self.env.action_space(agent)
        self.metadata = dict(self.env.metadata)
        self.render_mode = self.env.render_mode
        self._source = others
        self._make_others(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._observations, infos = self.env.reset(seed=seed, options=options)
        if seed is not None:
            super().reset(seed=int(seed))
            self._make_others(seed)
        self._others.reset()
        self._chosen: dict[str, int] | None = None
        return self._observations[self.agent].copy(), infos[self.agent]

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.env.agents:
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

    def _make_others(self, seed: int) -> None:
        self._others = registry.policy(self._source, seed)
        self._shown = shown_to(self._others, self.env)
