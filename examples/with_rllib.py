"""Sample episodes with RLlib's environment runner, in this process and without starting Ray."""

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

import maetad_env

register_env("maetad", lambda config: ParallelPettingZooEnv(maetad_env.parallel_env(**config)))
config = (
    PPOConfig()
    .environment("maetad", env_config={"scenario": "digits"})
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
)
episodes = MultiAgentEnvRunner(config).sample(num_episodes=2)
print(f"episode lengths: {[len(episode) for episode in episodes]}")
