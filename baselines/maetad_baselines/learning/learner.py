"""What PPO and DQN share: playing a batch of episodes, and stepping the optimiser."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from maetad_baselines.learning.critic import CentralCritic, central_facts
from maetad_baselines.learning.settings import TrainSettings
from maetad_baselines.policies.learned import Architecture
from maetad_env.envs import VectorMatchingEnv

_LARGEST_GRADIENT = 0.5


class Transitions(NamedTuple):
    """Whole episodes of T steps. The last axis but one is the row: one agent of one copy."""

    pieces: Tensor
    """[T + 1, R, O] observations, or only the first if pieces last through an episode."""
    labels: Tensor
    """[T + 1 or 1, R, 1]: an aggregator for each piece's problem, before any shuffling."""
    features: Tensor
    """[T + 1, M, R, features]."""
    facts: Tensor
    """[T + 1, R, K]: what a central critic reads. Without one, K is 0."""
    outputs: Tensor
    """[T + 1, M, R, 2]: the network's, as it played."""
    actions: Tensor
    """[T, 1, R, 1]."""
    rewards: Tensor
    """[T, R, 1]."""

    def take(self, rows: slice) -> "Transitions":
        return Transitions(*(part[..., rows, :].contiguous() for part in self))


class Learner(ABC):
    def __init__(
        self,
        settings: TrainSettings,
        architecture: Architecture,
        env: VectorMatchingEnv,
        typical_error: float,
        device: str,
    ) -> None:
        self.settings, self.env, self.device = settings, env, device
        self._architecture, self._typical_error = architecture, typical_error
        self.generator = torch.Generator(device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.network: Any = architecture.build()
            self.critic = CentralCritic() if settings.algorithm == "mappo" else None
        self._modules = nn.ModuleList(filter(None, [self.network, self.critic])).to(device)
        self._parameters = list(self._modules.parameters())
        self._optimiser = torch.optim.Adam(self._parameters, betas=(0.9, 0.99), fused=True)

    @abstractmethod
    def probabilities(self, scores: Tensor, remaining: float) -> Tensor:
        """[M, R] scores to the chances of exploring each aggregator."""

    @abstractmethod
    def losses(self, played: Transitions, remaining: float) -> Iterator[dict[str, Tensor]]:
        """Yield each minibatch's figures for the log. The one named `loss` is minimised."""

    def learn(self, schedule: np.ndarray, seed: int) -> dict[str, float]:
        """Play and learn once for each share of the budget that remains; return mean figures.

        It starts from a fresh seed, so that a resumed run draws the same episodes.
        """
        self.generator.manual_seed(seed)
        self.env.reset(seed=seed)
        log = []
        for remaining in schedule.tolist():
            self._optimiser.param_groups[0]["lr"] = self.settings.learning_rate * remaining
            for figures in self.losses(self.play(remaining), remaining):
                self._optimiser.zero_grad()
                figures["loss"].backward()
                nn.utils.clip_grad_norm_(self._parameters, _LARGEST_GRADIENT, foreach=True)
                self._optimiser.step()
                log.append(torch.stack(list(figures.values())).detach())
        return dict(zip(figures, torch.stack(log).mean(0).tolist(), strict=True))

    @torch.no_grad()
    def play(self, remaining: float) -> Transitions:
        env, memory = self.env, None
        observations, infos = env.reset()
        actions, line = self._tensor(env.profile), self._tensor(env.line)
        kept: dict[str, list[Tensor]] = {name: [] for name in Transitions._fields}
        for step in range(env.max_cycles + 1):
            rows = self._tensor(observations).flatten(0, 1)
            if step == 0 or env.scenario.rules.stream:
                reading = self.network.read(rows[None])
                kept["pieces"].append(rows)
                kept["labels"].append(self._labels() if self.settings.label_weight else rows[:, :0])
            features = self._architecture.experience(rows)
            outputs, memory = self.network(reading, features[None], memory)
            kept["features"].append(features)
            kept["outputs"].append(outputs[0])
            kept["facts"].append(self._facts(actions, line, infos) if self.critic else rows[:, :0])
            if step < env.max_cycles:
                actions = self._draw(self.probabilities(outputs[0, ..., 0], remaining))
                actions = actions.view_as(line)
                observations, rewards, _, _, infos = env.step(actions)
                kept["actions"].append(actions.view(1, -1, 1))
                kept["rewards"].append(self._shaped(rewards, infos).view(-1, 1))
        return Transitions(*map(torch.stack, kept.values()))

    def minibatches(self) -> list[slice]:
        """`epochs` passes over the rows, in runs of whole copies."""
        copies, agents = self.env.num_envs, self.env.num_agents
        wanted = round(copies * agents * self.env.max_cycles / self.settings.batch_size)
        ends = np.linspace(0, copies, np.clip(wanted, 1, copies) + 1).astype(int) * agents
        return [slice(*run) for run in pairwise(ends.tolist())] * self.settings.epochs

    def returns(self, rewards: Tensor, values: Tensor) -> Tensor:
        """TD(lambda) targets from T rewards and T + 1 values. Episodes end by a time limit."""
        gamma, blend = self.settings.gamma, self.settings.gae_lambda
        targets = [values[-1]]
        for step in reversed(range(len(rewards))):
            targets.append(rewards[step] + gamma * values[step + 1].lerp(targets[-1], blend))
        return torch.stack(targets[:0:-1])

    def with_label_loss(
        self, figures: dict[str, Tensor], reading: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        """Add the cross-entropy of the reader's belief, if the settings ask for it."""
        if not self.settings.label_weight:
            return figures
        loss = -(reading.gather(1, labels[:, None]) + 1e-8).log().mean()
        total = figures["loss"] + self.settings.label_weight * loss
        return {**figures, "loss": total, "label_loss": loss}

    def state(self) -> dict[str, np.ndarray]:
        tensors = {f"weights/{name}": value for name, value in self._modules.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
        return {name: value.cpu().numpy() for name, value in tensors.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        weights, optimiser = {}, self._optimiser.state_dict()
        for key, array in state.items():
            match key.split("/"):
                case ["weights", name]:
                    weights[name] = torch.tensor(array)
                case ["optimiser", index, name]:
                    optimiser["state"].setdefault(int(index), {})[name] = torch.tensor(array)
        self._modules.load_state_dict(weights)
        self._optimiser.load_state_dict(optimiser)

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _draw(self, probabilities: Tensor) -> Tensor:
        draws = torch.rand(probabilities.shape[1], generator=self.generator, device=self.device)
        return (probabilities[:-1].cumsum(0) < draws).sum(0)

    def _labels(self) -> Tensor:
        scenario = self.env.scenario
        served = scenario.rules.aggregators or scenario.problems
        first = np.array([served.index(p) if p in served else 0 for p in scenario.problems])
        return self._tensor(first[self.env.batch.problem]).view(-1, 1)

    def _facts(self, profile: Tensor, line: Tensor, infos: dict[str, Any]) -> Tensor:
        errors = self._tensor(infos["anomaly_score"]) / self._typical_error
        return central_facts(profile, line, self._tensor(infos["matched"]), errors)

    def _shaped(self, rewards: Any, infos: dict[str, Any]) -> Tensor:
        """[B, N] rewards to learn from. Values are then 0 under random play, and 1 at no error."""
        settings = self.settings
        mixed = self._tensor(rewards).lerp(
            -self._tensor(infos["anomaly_score"]), settings.own_share
        )
        mixed = mixed.lerp(mixed.mean(1, keepdim=True), settings.team_share)
        return (1 + mixed / self._typical_error) * (1 - min(settings.gamma, 0.99))
