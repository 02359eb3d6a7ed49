"""Wrap the environment with SuperSuit, and step four copies as one Gymnasium vector environment.

To train with stable-baselines3, use MatchingVecEnv: SuperSuit's adapter hides time limits.
"""

import numpy as np
import supersuit

import maetad_env

env = supersuit.frame_stack_v1(maetad_env.parallel_env(), 2)
env = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 4)

rng = np.random.default_rng(0)
observations, infos = env.reset(seed=0)
for _ in range(30):
    actions = rng.integers(env.action_space.n, size=env.num_envs)
    observations, rewards, terminations, truncations, infos = env.step(actions)
print(f"observations: {observations.shape}, mean reward: {rewards.mean():.2f}")
