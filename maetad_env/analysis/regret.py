"""How far play is from an equilibrium: NashConv, and the gap to a coarse correlated one."""

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.analysis import limits
from maetad_env.analysis.groups import GroupTable
from maetad_env.analysis.payoff_game import AnyGame, GameLike, PayoffGame, as_game, one_profile
from maetad_env.game import TOLERANCE, Game
from maetad_env.game.responses import gains


def nash_conv(game: GameLike, profile: ArrayLike) -> float:
    """Return the sum of the agents' best gains from changing strategy alone.

    `profile` is [N] aggregators, in a game of any size, or [N, M] independent probabilities.
    """
    game = as_game(game)
    if checks.numeric_array("profile", profile).ndim < 2:
        pure = one_profile(game, profile)
        return float(gains(game.deviations(pure), pure).sum())
    strategies = check_strategies(game, profile)
    if isinstance(game, PayoffGame):
        return float(mixed_gains(_expected_payoffs(game, strategies), strategies).sum())
    return float(mixed_gains(_expected_pay(game, strategies), strategies).sum())


def cce_gap(game: GameLike, profiles: ArrayLike) -> float:
    """Return the most that an agent gains, per step, by keeping to one aggregator throughout.

    It is 0 if drawing one of the [T, N] profiles is a coarse correlated equilibrium.
    """
    game = as_game(game)
    played = checks.shaped("profiles", profiles, "T", game.n_agents)
    played = checks.aggregators("profiles", played, game.n_aggregators)
    return largest_regret(deviations_at(game, played), played)


def deviations_at(game: AnyGame, profiles: np.ndarray) -> np.ndarray:
    """[T, N] profiles to their [T, N, M] deviations, with each distinct one computed once."""
    distinct, which = np.unique(profiles, axis=0, return_inverse=True)
    return np.array([game.deviations(profile) for profile in distinct])[which.ravel()]


def largest_regret(deviations: np.ndarray, profiles: np.ndarray) -> float:
    regrets = deviations - np.take_along_axis(deviations, profiles[..., None], -1)
    return max(0.0, float(regrets.mean(0).max()))


def mixed_gains(expected: np.ndarray, strategies: np.ndarray) -> np.ndarray:
    """[N]: `responses.gains` for mixed strategies, from the [N, M] expected deviations."""
    best = np.vecdot(expected.max(1, keepdims=True) - expected, strategies)
    return np.where(best > TOLERANCE * np.abs(expected).mean(), best, 0.0)


def check_strategies(game: AnyGame, strategies: ArrayLike) -> np.ndarray:
    array = checks.shaped("strategies", strategies, game.n_agents, game.n_aggregators)
    totals = array.sum(1, dtype=np.float64)
    valid = (array >= 0).all(1) & (np.abs(totals - 1) <= TOLERANCE)
    if not valid.all():
        agent = int(valid.argmin())
        raise ValueError(
            f"strategies[{agent}] must be probabilities that sum to 1, not {array[agent].tolist()}"
        )
    return array / totals[:, None]


def _expected_payoffs(game: PayoffGame, strategies: np.ndarray) -> np.ndarray:
    expected = np.empty_like(strategies)
    for agent, paid in enumerate(game.payoffs):
        paid = np.moveaxis(paid, agent, 0)
        for strategy in np.delete(strategies, agent, 0)[::-1]:
            paid = paid @ strategy
        expected[agent] = paid
    return expected


def _expected_pay(game: Game, strategies: np.ndarray) -> np.ndarray:
    """Pay at an aggregator depends only on its group, so this sums over 2^N groups, not M^N."""
    limits.check_table(game, "sampled_nash_conv")
    table = GroupTable(game)
    chances = np.ones((game.n_aggregators, 1))
    for joins in strategies[..., None]:
        chances = np.hstack([chances * (1 - joins), chances * joins])
    expected = np.vecdot(table.on_joining, chances)
    if game.utility == "team":
        # Put back the part that no choice changes: the tolerance is relative to the whole.
        team = np.vecdot(table.own, chances).sum() / game.n_agents
        expected += team - np.vecdot(expected, strategies)[:, None]
    return expected
