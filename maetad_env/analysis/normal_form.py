"""Every payoff of a game. Profiles are numbered as NumPy flattens [M, ..., M]."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from maetad_env.analysis import limits
from maetad_env.analysis.groups import GroupTable
from maetad_env.analysis.payoff_game import GameLike, PayoffGame, as_game
from maetad_env.game import TOLERANCE


@dataclass(frozen=True, eq=False)
class NormalForm:
    payoffs: np.ndarray
    """[N, M, ..., M]."""
    welfare: np.ndarray
    """[M, ..., M]."""
    table: GroupTable | None
    """None for a payoff array."""

    @classmethod
    def of(cls, game: GameLike) -> "NormalForm":
        game = as_game(game)
        limits.check_moves(game)
        if isinstance(game, PayoffGame):
            return cls(game.payoffs, game.payoffs.sum(0), None)
        table = GroupTable(game)
        agents = range(game.n_agents)
        shape = (game.n_aggregators,) * game.n_agents
        paid = np.empty((game.n_agents, *shape))
        for agent in agents:
            others = table.groups_of([other for other in agents if other != agent])
            paid[agent] = np.moveaxis(table.deviations(agent, others).reshape(shape), 0, agent)
        return cls(paid, table.welfare(table.groups_of(agents)).reshape(shape), table)

    @cached_property
    def tolerances(self) -> np.ndarray:
        """[M, ..., M]: the gain that counts as none at each profile, as in `responses.gains`."""
        sizes = np.zeros(self.welfare.shape)
        for agent, paid in enumerate(self.payoffs):
            sizes += np.abs(paid).mean(agent, keepdims=True)
        return TOLERANCE * sizes / len(self.payoffs)

    def gains(self, agent: int) -> np.ndarray:
        """[M, ..., M]: the agent's best gain from moving alone."""
        return self.payoffs[agent].max(agent, keepdims=True) - self.payoffs[agent]

    def is_equilibrium(self, epsilon: float = 0.0) -> np.ndarray:
        """[M, ..., M] bool."""
        largest = reduce(np.maximum, map(self.gains, range(len(self.payoffs))))
        return largest <= epsilon + self.tolerances


def payoffs(game: GameLike) -> np.ndarray:
    """Return [N, M, ..., M]: `payoffs[i][tuple(profile)]` is what agent i is paid."""
    return np.require(NormalForm.of(game).payoffs, requirements="W")


def profiles_at(numbers: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Turn [...] profile numbers into [..., N] profiles."""
    return np.stack(np.unravel_index(np.asarray(numbers, np.int64), shape), -1)
