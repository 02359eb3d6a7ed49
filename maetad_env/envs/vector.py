"""The batched face: B copies, with arrays in place of dicts."""

from typing import Any

import numpy as np

from maetad_env import checks
from maetad_env.arrays import Array, cast, copy, namespace, to_device, to_numpy
from maetad_env.envs.core import Core
from maetad_env.envs.face import Face
from maetad_env.envs.settings import EnvSettings
from maetad_env.game import Game


class VectorMatchingEnv(Face):
    """All copies end together, and reset in that same step.

    That step's rewards and infos belong to the episodes that ended. Its infos also hold their last
    observations and states, as `final_obs` and `final_state`.
    """

    def __init__(self, num_envs: int, settings: EnvSettings, tensors: bool = False) -> None:
        self.num_envs = checks.whole_number("num_envs", num_envs)
        super().__init__(settings, Core(settings, self.num_envs, tensors))
        self.num_agents = self._core.n_agents
        self.single_observation_space = self.observation_space("agent_0")
        self.single_action_space = self.action_space("agent_0")
        self._tensors = tensors

    @property
    def games(self) -> list[Game]:
        """The instance that the next actions apply to, in each copy."""
        return [self._core.game(index) for index in range(self.num_envs)]

    @property
    def profile(self) -> np.ndarray:
        """[B, N]: the current connections."""
        return self._core.host_profile()

    def state(self) -> Array:
        return self._public(self._core.state())

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Array]]:
        self._core.reset(seed, options)
        return self._observations(), self._infos()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        core = self._core
        core.require_running()
        core.step(self._check_actions(actions))
        rewards = self._public(cast(core.rewards, "float32"))
        infos = self._infos()
        xp = namespace(rewards)
        terminations = xp.zeros_like(rewards, dtype=xp.bool)
        truncations = terminations | core.ended
        if core.ended:
            infos["final_obs"] = self._public(copy(core.observations))
            infos["final_state"] = self.state()
            core.reset(None, None)
        return self._observations(), rewards, terminations, truncations, infos

    def _public(self, array: Array) -> Array:
        return array if self._tensors else to_numpy(array)

    def _observations(self) -> Array:
        if self.render_mode == "human":
            self.render()
        return self._public(copy(self._core.observations))

    def _infos(self) -> dict[str, Array]:
        core = self._core
        infos = {
            "matched": core.matched,
            "anomaly_score": -core.own_utilities,
            "defective": core.defective,
        }
        return {name: self._public(cast(values, "float32")) for name, values in infos.items()}

    def _check_actions(self, actions: Array) -> Array:
        core = self._core
        shape = (self.num_envs, self.num_agents)
        # Valid tensors stay on their device: only the verdict comes back to the host.
        if (
            self._tensors
            and getattr(actions, "dtype", None) is core.profile.dtype
            and actions.shape == shape
            and ((actions >= 0) & (actions < core.n_aggregators)).all()
        ):
            return actions.to(core.device, copy=True)
        profile = checks.aggregators("actions", actions, core.n_aggregators, *shape)
        return to_device(profile, core.device)
