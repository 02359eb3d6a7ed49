"""One learner among agents that best-respond, as an ordinary Gymnasium environment."""

from stable_baselines3 import PPO

from maetad_baselines.single_agent import SingleAgentEnv

env = SingleAgentEnv(others="best-response", scenario="digits")
model = PPO("MlpPolicy", env, n_steps=256, gamma=0.5, seed=0).learn(1024)

observation, info = env.reset(seed=1)
truncated, total = False, 0.0
while not truncated:
    action, _ = model.predict(observation, deterministic=True)
    observation, reward, terminated, truncated, info = env.step(action)
    total += reward
print(f"return: {total:.1f}")
