"""Trained policies, and their saved form."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from maetad_baselines.policies.base import Observations, Policy, PublicView, by_agent, stack
from maetad_baselines.policies.networks import PieceReader, Scorer, ScorerPerAgent, one_thread
from maetad_env import checks, storage
from maetad_env.scenarios import BUILT_IN

FORMAT_VERSION = 1
NETWORKS = ("scorer", "scorer-per-agent", "classifier")
MAX_AGENT_NETWORKS = 4096


@dataclass(frozen=True)
class Blueprint:
    """A network's shape, and the environment that it fits."""

    network: str
    width: int
    layout: dict[str, list[int]]
    """Where each part of an observation starts and stops."""
    problems: list[str]
    n_agents: int

    @classmethod
    def of(cls, env: Any, network: str, width: int) -> "Blueprint":
        view = PublicView.of(env)
        layout = {name: [part.start, part.stop] for name, part in view.observation_layout.items()}
        return cls(network, width, layout, list(view.problems), len(view.possible_agents))

    @property
    def per_agent(self) -> bool:
        return self.network == "scorer-per-agent"

    def build(self) -> Any:
        layout = {name: slice(*bounds) for name, bounds in self.layout.items()}
        if checks.choice("network", self.network, NETWORKS) == "classifier":
            return PieceReader(layout, self.width, len(self.problems))
        if self.per_agent:
            count = checks.whole_number("agents", self.n_agents, 1, MAX_AGENT_NETWORKS)
            return ScorerPerAgent(layout, self.width, count)
        return Scorer(layout, self.width)

    def require_fit(self, env: Any) -> None:
        here = Blueprint.of(env, self.network, self.width)
        compared = {"problems": "problems", "layout": "observation layout"}
        if self.per_agent:
            compared["n_agents"] = "one network per agent, and an agent count of"
        for name, meaning in compared.items():
            if getattr(self, name) != getattr(here, name):
                raise ValueError(
                    f"the policy does not fit: it was trained with {meaning} "
                    f"{getattr(self, name)}, but this environment has {getattr(here, name)}"
                )


class LearnedPolicy(Policy):
    """Each agent takes the aggregator that a network scores highest on its own observation."""

    def __init__(self, blueprint: Blueprint, network: nn.Module, record: dict[str, Any]) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.network = network
        self.record = record
        """How it was trained: settings, seed, versions and learning curve."""
        self._fitted: Any = None

    @property
    def curve(self) -> list[tuple[int, float]]:
        """(environment steps, validation score) through training."""
        return [(steps, score) for steps, score in self.record.get("curve", [])]

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        if env is not self._fitted:
            self.blueprint.require_fit(env)
            self._fitted = env
        return by_agent(env, self.choose(stack(env, observations)))

    @one_thread()
    @torch.no_grad()
    def choose(self, observations: np.ndarray) -> np.ndarray:
        """[..., N, O] observations to [..., N] actions, as `vector_env` takes them."""
        if self.blueprint.per_agent:
            observations = with_agent_index(observations)
        device = next(self.network.parameters()).device
        rows = torch.as_tensor(observations.reshape(-1, observations.shape[-1]), device=device)
        return self.network(rows).argmax(-1).reshape(observations.shape[:-1]).cpu().numpy()

    def save(self, path: storage.PathLike) -> None:
        description = {"blueprint": asdict(self.blueprint), "record": self.record}
        weights = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        storage.save_folder(path, "policy", FORMAT_VERSION, description, weights)

    @classmethod
    def load(cls, path: storage.PathLike) -> "LearnedPolicy":
        description, weights = storage.load_folder(path, "policy", FORMAT_VERSION)
        with storage.reading(path):
            blueprint = Blueprint(**description["blueprint"])
            # Built without storage, so the sizes that the file claims allocate nothing.
            with torch.device("meta"):
                network = blueprint.build()
            tensors = {
                name: torch.tensor(checks.stored(name, weight, "float32"))
                for name, weight in weights.items()
            }
            network.load_state_dict(tensors, assign=True)
            loaded = cls(blueprint, network, description["record"])
            if loaded.curve:
                checks.stored("curve", np.array(loaded.curve, float), "float64", "n", 2)
            return loaded


class ShippedPolicy(Policy):
    """An algorithm's shipped weights for whichever built-in scenario it is asked to play."""

    def __init__(self, algorithm: str, root: Path) -> None:
        super().__init__()
        self.algorithm = algorithm
        self._root = root
        self._env: Any = None
        self.curve: list[tuple[int, float]] = []

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        if env is not self._env:
            self._policy = self.load(PublicView.of(env).scenario_name)
            self._env, self.curve = env, self._policy.curve
        return self._policy.act(env, observations)

    def load(self, scenario: str) -> LearnedPolicy:
        if scenario not in BUILT_IN:
            raise ValueError(
                f"no {self.algorithm} is shipped for scenario {scenario!r}: train one with "
                f"'maetad train {self.algorithm} --scenario ...', and give its folder"
            )
        return LearnedPolicy.load(self._root / scenario / self.algorithm)


def with_agent_index(observations: np.ndarray) -> np.ndarray:
    """Append each agent's index to [..., N, O] observations."""
    indices = np.arange(observations.shape[-2], dtype=np.float32)[:, None]
    return np.concatenate(
        [observations, np.broadcast_to(indices, (*observations.shape[:-1], 1))], -1
    )
