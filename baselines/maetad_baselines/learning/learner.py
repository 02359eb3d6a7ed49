"""PPO, MAPPO and DQN, set up to learn in stretches between checkpoints."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule
from torch import nn

from maetad_baselines.learning.sb3 import (
    BatchedBootstrap,
    IndependentDQN,
    ScorerActorCritic,
    ScorerQPolicy,
)
from maetad_baselines.learning.settings import TrainSettings
from maetad_baselines.learning.vec_env import MatchingVecEnv
from maetad_baselines.policies.learned import Blueprint

_REPLAY_ROLLOUTS = 8


class ReinforcementLearner:
    def __init__(
        self,
        settings: TrainSettings,
        blueprint: Blueprint,
        env_settings: dict[str, Any],
        reward_unit: float,
        device: str,
    ) -> None:
        self._settings = settings
        central = settings.algorithm == "mappo"
        # Small budgets get fewer copies, so that each checkpoint still has a whole rollout.
        affordable = settings.steps // (settings.checkpoints * settings.episode_steps)
        copies = max(1, min(settings.agents_at_once // blueprint.n_agents, affordable))
        self.steps_per_rollout = copies * settings.episode_steps
        self._env = MatchingVecEnv(
            copies,
            agent_index=central or settings.per_agent,
            state=central,
            reward_unit=reward_unit / (1 - min(settings.gamma, 0.99)),
            **{**env_settings, "max_cycles": settings.episode_steps, "split": "train"},
        )
        self._frames = self.steps_per_rollout * blueprint.n_agents
        # Equal minibatches, none of them a small remainder.
        batches = max(1, round(self._frames / settings.batch_size))
        network: dict[str, Any] = {"blueprint": blueprint, "optimizer_kwargs": {"fused": True}}
        shared: dict[str, Any] = {
            "env": self._env,
            "gamma": settings.gamma,
            "batch_size": max(
                d for d in range(1, self._frames // batches + 1) if self._frames % d == 0
            ),
            "seed": settings.seed,
            "device": device,
            "policy_kwargs": network,
        }
        self._model: Any
        if settings.algorithm == "dqn":
            self._model = IndependentDQN(
                ScorerQPolicy,
                buffer_size=_REPLAY_ROLLOUTS * self._frames,
                learning_starts=0,
                train_freq=settings.episode_steps,
                gradient_steps=settings.epochs * batches,
                target_update_interval=self._frames,
                **shared,
            )
        else:
            network["state_layout"] = self._env.env.state_layout if central else None
            self._model = PPO(
                ScorerActorCritic,
                n_steps=settings.episode_steps,
                n_epochs=settings.epochs,
                gae_lambda=settings.gae_lambda,
                **shared,
            )
        self._model.set_logger(Logger(None, []))
        self.network: nn.Module = self._model.policy.scorer

    def learn(self, rollouts: int, remaining: float, seed: int) -> None:
        """Starts from a fresh seed and fresh episodes, so a resumed run draws the same ones."""
        model, settings = self._model, self._settings
        model.set_random_seed(seed)
        model.lr_schedule = ConstantSchedule(settings.learning_rate * remaining)
        callback = None
        if isinstance(model, IndependentDQN):
            model.epsilon = settings.exploration * remaining
        else:
            model.ent_coef = settings.entropy * remaining
            callback = BatchedBootstrap()
        model.learn(rollouts * self._frames, callback, log_interval=None)

    def state(self) -> dict[str, np.ndarray]:
        policy = self._model.policy
        tensors = {f"weights/{name}": value for name, value in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
        return {name: value.cpu().numpy() for name, value in tensors.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        policy = self._model.policy
        weights, optimiser = {}, policy.optimizer.state_dict()
        for key, array in state.items():
            match key.split("/"):
                case ["weights", name]:
                    weights[name] = torch.tensor(array)
                case ["optimiser", index, name]:
                    optimiser["state"].setdefault(int(index), {})[name] = torch.tensor(array)
        policy.load_state_dict(weights)
        policy.optimizer.load_state_dict(optimiser)
