"""The batched core as a stable-baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Tuple, flatten_space
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

import maetad_env
from maetad_baselines.policies.learned import with_agent_index


class MatchingVecEnv(VecEnv):
    """Each agent of each of `copies` environments is one of stable-baselines3's environments.

    An episode's end is reported as a time limit, with the last observation, so values bootstrap.
    Further keywords go to `vector_env`. With `agent_index`, an observation ends with its agent's
    index; with `state`, the global state comes before that. Rewards are divided by `reward_unit`.
    """

    def __init__(
        self,
        copies: int = 64,
        *,
        agent_index: bool = False,
        state: bool = False,
        reward_unit: float = 1.0,
        **settings: Any,
    ) -> None:
        self.env = maetad_env.vector_env(copies, **settings)
        self._agent_index, self._state, self._reward_unit = agent_index, state, reward_unit
        parts = [self.env.single_observation_space]
        if state:
            parts.append(self.env.state_space)
        if agent_index:
            parts.append(Box(0, self.env.num_agents - 1))
        space: Any = flatten_space(Tuple(parts))
        super().__init__(copies * self.env.num_agents, space, self.env.single_action_space)

    def reset(self) -> np.ndarray:
        observations, _ = self.env.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        return self._rows(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.reshape(actions, (self.env.num_envs, -1))

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, truncations, told = self.env.step(self._actions)
        infos: list[dict[str, Any]]
        if "final_obs" in told:
            last = self._rows(told["final_obs"], told["final_state"])
            infos = [{"terminal_observation": row, "TimeLimit.truncated": True} for row in last]
        else:
            infos = [{} for _ in range(self.num_envs)]
        rewards = rewards.ravel() / np.float32(self._reward_unit)
        return self._rows(observations), rewards, truncations.ravel(), infos

    def _rows(self, observations: np.ndarray, state: np.ndarray | None = None) -> np.ndarray:
        if self._state:
            state = self.env.state() if state is None else state
            shared = np.broadcast_to(state[:, None], (*observations.shape[:2], state.shape[1]))
            observations = np.concatenate([observations, shared], -1)
        if self._agent_index:
            observations = with_agent_index(observations)
        return observations.reshape(self.num_envs, -1)

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._for_each(getattr(self.env, attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self.env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._for_each(getattr(self.env, method_name)(*args, **kwargs), indices)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return self._for_each(False, indices)

    def get_images(self) -> Sequence[np.ndarray]:
        return [self.env.render()]

    def _for_each(self, value: Any, indices: VecEnvIndices) -> list[Any]:
        """All agents share one environment, and so one answer."""
        return [value for _ in self._get_indices(indices)]
