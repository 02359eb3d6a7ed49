"""Train stable-baselines3's stock PPO, with one network for all agents."""

import numpy as np
from stable_baselines3 import PPO

import maetad_baselines
from maetad_baselines.learning.vec_env import MatchingVecEnv

env = MatchingVecEnv(copies=8, scenario="digits")
model = PPO("MlpPolicy", env, n_steps=25, batch_size=600, learning_rate=3e-3, gamma=0.5, seed=0)
model.learn(50_000)


class Trained(maetad_baselines.Policy):
    def act(self, env, observations):
        actions, _ = model.predict(np.array(list(observations.values())), deterministic=True)
        return dict(zip(observations, actions, strict=True))


score = maetad_baselines.compare([Trained], episodes=20).estimate("Trained")
print(f"test score: {score.value:.2f}")
