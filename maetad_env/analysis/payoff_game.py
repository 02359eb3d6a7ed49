"""A textbook game, given by its payoffs, that answers the same questions as a `Game`."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.arrays import read_only
from maetad_env.game import Game


class PayoffGame:
    """`payoffs[i, a_0, ..., a_N-1]` is what agent i gets. Actions stand in for aggregators."""

    def __init__(self, payoffs: ArrayLike) -> None:
        array = checks.numeric_array("payoffs", payoffs)
        actions = set(array.shape[1:])
        if len(actions) != 1 or min(actions) < 2 or len(array) != array.ndim - 1:
            raise ValueError(
                "payoffs must have shape [N, M, ..., M], with one axis of the same M >= 2 actions "
                f"for each of the N agents, not {list(array.shape)}"
            )
        self.payoffs = read_only(checks.finite("payoffs", array.astype(np.float64, order="C")))
        self.n_agents: int = array.shape[0]
        self.n_aggregators: int = array.shape[1]

    def __repr__(self) -> str:
        return f"PayoffGame({self.n_agents} agents, {self.n_aggregators} actions)"

    def utilities(self, profile: ArrayLike) -> np.ndarray:
        """Return what each agent is paid: [..., N] to [..., N]."""
        profiles = checks.aggregators("profile", profile, self.n_aggregators)
        checks.shaped("profile", profiles, *profiles.shape[:-1], self.n_agents)
        return self.payoffs[(np.arange(self.n_agents), *np.moveaxis(profiles, -1, 0)[..., None])]

    def welfare(self, profile: ArrayLike) -> np.ndarray:
        """Return the sum of the payoffs: [..., N] to [...]."""
        return self.utilities(profile).sum(-1)

    def deviations(self, profile: ArrayLike) -> np.ndarray:
        """Return [N, M]: what agent i is paid if it alone takes action k."""
        mover = np.eye(self.n_agents, dtype=bool)[:, None]
        moved = np.where(mover, np.arange(self.n_aggregators)[:, None], one_profile(self, profile))
        return self.payoffs[(np.arange(self.n_agents)[:, None], *np.moveaxis(moved, -1, 0))]


AnyGame: TypeAlias = Game | PayoffGame
GameLike: TypeAlias = AnyGame | ArrayLike


def as_game(game: GameLike) -> AnyGame:
    if isinstance(game, Game | PayoffGame):
        return game
    if not isinstance(game, list | tuple) and not hasattr(game, "shape"):
        raise TypeError(f"game must be an env.game or a payoff array, not {type(game).__name__}")
    return PayoffGame(game)


def one_profile(game: AnyGame, profile: ArrayLike) -> np.ndarray:
    return checks.aggregators("profile", profile, game.n_aggregators, game.n_agents)
