"""A plain policy-gradient loop on vector_env, with tensors in and out."""

import torch
from torch import nn

import maetad_env

torch.manual_seed(0)
env = maetad_env.vector_env(128, max_cycles=2, tensors=True)
inputs, choices = env.single_observation_space.shape[0], int(env.single_action_space.n)
network = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, choices))
optimiser = torch.optim.Adam(network.parameters(), lr=0.01)

observations, infos = env.reset(seed=0)
for _ in range(150):
    distribution = torch.distributions.Categorical(logits=network(observations))
    actions = distribution.sample()
    observations, rewards, terminations, truncations, infos = env.step(actions)
    loss = -(distribution.log_prob(actions) * (rewards - rewards.mean())).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
print(f"share matched: {infos['matched'].mean():.2f}")
