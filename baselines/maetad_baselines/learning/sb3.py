"""Our networks inside stable-baselines3's PPO and DQN."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from maetad_baselines.policies.learned import Blueprint
from maetad_baselines.policies.networks import Layout, mlp, size

_CRITIC_WIDTH = 32


class CentralCritic(nn.Module):
    """Features of the global state, as seen from one agent.

    A row is the agent's observation, then the state, then the agent's index.
    """

    def __init__(self, state_layout: Layout, n_agents: int, summary_size: int) -> None:
        super().__init__()
        self.layout, self.n_agents = state_layout, n_agents
        self.state_size = sum(map(size, state_layout.values()))
        self.read_state = nn.Linear(self.state_size, _CRITIC_WIDTH // 4)
        self.layers = mlp(summary_size + _CRITIC_WIDTH // 4 + 4, _CRITIC_WIDTH, summary_size)

    def forward(self, rows: torch.Tensor, summary: torch.Tensor) -> torch.Tensor:
        state = rows[:, -1 - self.state_size : -1]
        me = torch.arange(len(rows), device=rows.device), rows[:, -1].long()
        truth, connection = (
            state[:, self.layout[name]].reshape(len(rows), self.n_agents, -1)
            for name in ("truth", "connection")
        )
        matched = (truth * connection).sum(-1)
        teammates, beside_me = ((part * part[me][:, None]).sum(-1) for part in (truth, connection))
        shares = [matched, matched * teammates, beside_me * (1 - teammates)]
        facts = torch.stack([matched[me], *(share.mean(-1) for share in shares)], -1)
        # Scaled down, or thousands of raw inputs would move faster than everything else.
        overview = self.read_state(state / self.state_size**0.5)
        return self.layers(torch.cat([summary, overview, facts], -1))


class ActorAndCritic(nn.Module):
    """In place of stable-baselines3's `MlpExtractor`. The actor never reads the state."""

    def __init__(self, blueprint: Blueprint, state_layout: Layout | None) -> None:
        super().__init__()
        self.actor = blueprint.build()
        self.latent_dim_pi = len(blueprint.problems)
        self.latent_dim_vf = self.actor.summary_size
        self.central = (
            CentralCritic(state_layout, blueprint.n_agents, self.latent_dim_vf)
            if state_layout
            else None
        )

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scores, summary = self.actor.scores_and_summary(rows)
        return scores, summary if self.central is None else self.central(rows, summary)

    def forward_actor(self, rows: torch.Tensor) -> torch.Tensor:
        return self.actor(rows)

    def forward_critic(self, rows: torch.Tensor) -> torch.Tensor:
        return self(rows)[1]


class ScorerActorCritic(ActorCriticPolicy):
    """PPO's policy. With a `state_layout` its critic is central, which makes PPO into MAPPO."""

    mlp_extractor: Any

    def __init__(
        self, *args: Any, blueprint: Blueprint, state_layout: Layout | None = None, **kwargs: Any
    ) -> None:
        self._parts = blueprint, state_layout
        kwargs["ortho_init"] = False
        super().__init__(*args, **kwargs)
        # The scores are the logits. A layer on top would tell the aggregators apart.
        self.action_net = nn.Identity()

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = ActorAndCritic(*self._parts)

    @property
    def scorer(self) -> nn.Module:
        return self.mlp_extractor.actor


class ScorerQPolicy(DQNPolicy):
    """DQN's policy, with the scores as action values."""

    def __init__(self, *args: Any, blueprint: Blueprint, **kwargs: Any) -> None:
        self._blueprint = blueprint
        super().__init__(*args, **kwargs)

    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        network.q_net = self._blueprint.build()
        return network

    @property
    def scorer(self) -> nn.Module:
        return self.q_net.q_net


class IndependentDQN(DQN):
    """Agents explore on their own. DQN tosses one coin for all, so they would stray together."""

    epsilon = 0.0

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        greedy, state = super().predict(observation, state, episode_start, deterministic=True)
        if deterministic:
            return greedy, state
        rng, count = self.action_space.np_random, self.policy.q_net.action_space.n
        exploring = rng.random(greedy.shape) < self.epsilon
        return np.where(exploring, rng.integers(count, size=greedy.shape), greedy), state


class BatchedBootstrap(BaseCallback):
    """Adds the value of all last observations in one pass, where PPO would make one per agent."""

    def _on_step(self) -> bool:
        model: Any = self.model
        infos = self.locals["infos"]
        if "terminal_observation" in infos[0]:
            last = np.array([info.pop("terminal_observation") for info in infos])
            with torch.no_grad():
                values = model.policy.predict_values(torch.as_tensor(last, device=model.device))
            self.locals["rewards"] += model.gamma * values.cpu().numpy().ravel()
        return True
