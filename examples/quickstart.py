"""Play one episode with the paper's Algorithm 1."""

import maetad_baselines
import maetad_env

env = maetad_env.parallel_env()
policy = maetad_baselines.policy("best-response")

observations, infos = env.reset(seed=0)
policy.reset()
while env.agents:
    actions = policy.act(env, observations)
    observations, rewards, terminations, truncations, infos = env.step(actions)

matched = sum(info["matched"] for info in infos.values())
print(f"{matched:.0f} of {len(infos)} agents found their aggregator")
