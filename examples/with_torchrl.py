"""Roll out an episode through TorchRL's PettingZoo wrapper."""

from torchrl.envs import PettingZooWrapper
from torchrl.envs.utils import check_env_specs

import maetad_env

env = PettingZooWrapper(maetad_env.parallel_env(), return_state=True, categorical_actions=True)
check_env_specs(env)
rollout = env.rollout(100)
print(f"rewards: {tuple(rollout['next', 'agent', 'reward'].shape)}")
