"""Roll out a batch of episodes in TorchRL, natively and through its PettingZoo wrapper."""

from torchrl.envs import PettingZooWrapper
from torchrl.envs.utils import check_env_specs

import maetad_env

env = maetad_env.torchrl_env(64, "twins")
check_env_specs(env)
print(f"batched rewards: {tuple(env.rollout(100)['next', 'agents', 'reward'].shape)}")

env = PettingZooWrapper(maetad_env.parallel_env(), return_state=True, categorical_actions=True)
check_env_specs(env)
rollout = env.rollout(60, break_when_any_done=False)
print(f"rewards: {tuple(rollout['next', 'agent', 'reward'].shape)}")
