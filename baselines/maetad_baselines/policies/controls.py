"""The floor, the reference, and simple policies that show what a task asks for."""

from functools import partial

import numpy as np

from maetad_baselines.policies.base import BatchedPolicy, RandomNumbers, table_shape
from maetad_baselines.policies.views import Env
from maetad_env import Game
from maetad_env.game import ties


def _integers(rng: np.random.Generator, count: int, size: tuple[int, ...]) -> np.ndarray:
    return rng.integers(count, size=size)


class Random(BatchedPolicy):
    """Each agent picks an aggregator afresh at every step. It scores 0."""

    def start(self, env: Env) -> None:
        super().start(env)
        shape = table_shape(env)
        self.strategies = np.full(shape, 1 / shape[-1])
        self._picks = RandomNumbers(partial(_integers, self.rng, shape[-1]), env)

    def choose(self, observations: np.ndarray) -> np.ndarray:
        return next(self._picks)


class Truth(BatchedPolicy):
    """Each agent connects to the aggregator that the true matching gives it. It scores 1."""

    informed = True

    def choose(self, observations: np.ndarray) -> np.ndarray:
        return self.env.truth


class Probe(BatchedPolicy):
    """Each agent tries every aggregator in turn, then takes the one that last paid it best."""

    def choose(self, observations: np.ndarray) -> np.ndarray:
        layout = self.env.observation_layout
        tried = observations[..., layout["tried"]]
        following = (observations[..., layout["connection"]].argmax(-1) + 1) % tried.shape[-1]
        return np.where(tried.all(-1), observations[..., layout["utility"]].argmax(-1), following)


class BestAlone(BatchedPolicy):
    """Each agent takes the aggregator that would pay it best if it were the only agent there."""

    informed = True

    def start(self, env: Env) -> None:
        super().start(env)
        self._alone: dict[Game, np.ndarray] = {}

    def choose(self, observations: np.ndarray) -> np.ndarray:
        games, known = self.env.games, self._alone
        self._alone = {game: known[game] if game in known else _alone(game) for game in games}
        utilities, errors = np.stack([self._alone[game] for game in games], 1)
        return ties.best_responses(utilities, self.env.profile, errors)


def _alone(game: Game) -> np.ndarray:
    """[2, N, M]: each agent's Eq. (2) by itself at each aggregator, and its rounding error."""
    utilities = game.group_utilities(np.eye(game.n_agents, dtype=bool)).sum(-1)
    errors = ties.detector_error(utilities, ties.reading_sizes(game.data, game.line)[:, None])
    return np.stack([utilities, errors])
