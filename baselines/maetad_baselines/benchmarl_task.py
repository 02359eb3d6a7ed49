"""The environment as a BenchMARL task, so that its algorithms run on the batched core."""

from collections.abc import Callable
from typing import Any

from benchmarl.environments.common import TaskClass
from torchrl.data import Composite
from torchrl.envs import EnvBase

import maetad_env
from maetad_env.envs.torchrl_env import GROUP
from maetad_env.scenarios import Scenario, find_scenario
from maetad_env.storage import PathLike


class MatchingTask(TaskClass):
    """Further keywords go to `torchrl_env`."""

    def __init__(self, scenario: PathLike | Scenario = "digits", **settings: Any) -> None:
        super().__init__(find_scenario(scenario).name, {"scenario": scenario, **settings})

    @staticmethod
    def env_name() -> str:
        return "maetad"

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: object
    ) -> Callable[[], EnvBase]:
        def make() -> EnvBase:
            env = maetad_env.torchrl_env(num_envs, device=str(device), **self.config)
            env.set_seed(seed)
            return env

        return make

    def supports_continuous_actions(self) -> bool:
        return False

    def supports_discrete_actions(self) -> bool:
        return True

    def has_render(self, env: EnvBase) -> bool:
        return False

    def max_steps(self, env: EnvBase) -> int:
        return env.copies.max_cycles

    def group_map(self, env: EnvBase) -> dict[str, list[str]]:
        return env.group_map

    def observation_spec(self, env: EnvBase) -> Composite:
        return _observed(env, without=["state", (GROUP, "info")])

    def info_spec(self, env: EnvBase) -> Composite:
        return _observed(env, without=["state", (GROUP, "observation")])

    def state_spec(self, env: EnvBase) -> Composite:
        return _observed(env, without=[GROUP])

    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

    def action_mask_spec(self, env: EnvBase) -> None:
        return None


def _observed(env: EnvBase, without: list[str | tuple[str, str]]) -> Composite:
    spec = env.full_observation_spec_unbatched.clone()
    for key in without:
        del spec[key]
    return spec
