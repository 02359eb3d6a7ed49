"""The score that learning curves show."""

from collections.abc import Callable
from typing import Any

import numpy as np

import maetad_env
from maetad_baselines.evaluation.statistics import score
from maetad_baselines.policies.base import BatchedPolicy, PublicView

_AGENTS = 1536


class Validation:
    """Scores batched policies on fixed episodes of the `val` split. Keywords go to `vector_env`."""

    def __init__(self, **settings: Any) -> None:
        settings = {**settings, "split": "val"}
        copies = max(1, _AGENTS // maetad_env.vector_env(1, **settings).num_agents)
        self.env = env = maetad_env.vector_env(copies, **settings)
        rng = np.random.default_rng([0, 1])
        shape = copies, env.num_agents
        self._random = self._welfare(lambda _: rng.integers(env.single_action_space.n, size=shape))
        self._truth = self._welfare(
            lambda _: env.state()[:, env.state_layout["truth"]].reshape(*shape, -1).argmax(-1)
        )

    @property
    def typical_error(self) -> float:
        """An agent's mean error per step under random play."""
        return -float(self._random)

    def score(self, choose: Callable[[np.ndarray], np.ndarray]) -> float:
        """`choose` maps [B, N, O] observations to [B, N] actions."""
        if isinstance(choose, BatchedPolicy):
            choose.start(PublicView(self.env))
            choose = choose.choose
        return float(score(self._welfare(choose), self._random, self._truth))

    def _welfare(self, choose: Callable[[np.ndarray], np.ndarray]) -> Any:
        observations, _ = self.env.reset(seed=0)
        errors = []
        for _ in range(self.env.max_cycles):
            observations, _, _, _, infos = self.env.step(choose(observations))
            errors.append(infos["anomaly_score"])
        return -np.mean(errors, dtype=np.float64)
