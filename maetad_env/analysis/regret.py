"""How far play is from an equilibrium: NashConv, and the gap to a coarse correlated one."""

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.analysis.payoff_game import (
    AnyGame,
    GameLike,
    as_game,
    deviations_and_errors,
    one_profile,
)
from maetad_env.analysis.strategies import check_strategies, expected_shortfalls
from maetad_env.game import ties


def nash_conv(game: GameLike, profile: ArrayLike) -> float:
    """Return the sum of the agents' best gains from changing strategy alone.

    `profile` is [N] aggregators, in a game of any size, or [N, M] independent probabilities.
    """
    game = as_game(game)
    if checks.numeric_array("profile", profile).ndim < 2:
        pure = one_profile(game, profile)
        deviations, errors = deviations_and_errors(game, pure)
        return float(ties.gains(deviations, pure, errors).sum())
    strategies = check_strategies(game, profile)
    return float((strategies * expected_shortfalls(game, strategies)).sum())


def cce_gap(game: GameLike, profiles: ArrayLike) -> float:
    """Return the most that an agent gains, per step, by keeping to one aggregator throughout.

    It is 0 if drawing one of the [T, N] profiles is a coarse correlated equilibrium.
    """
    game = as_game(game)
    played = checks.shaped("profiles", profiles, "T", game.n_agents)
    played = checks.aggregators("profiles", played, game.n_aggregators)
    return float(largest_regret(deviations_at(game, played), played))


def deviations_at(game: AnyGame, profiles: np.ndarray) -> np.ndarray:
    """[T, N] profiles to their [T, N, M] deviations, with each distinct one computed once."""
    distinct, which = np.unique(profiles, axis=0, return_inverse=True)
    return np.array([game.deviations(profile) for profile in distinct])[which.ravel()]


def largest_regret(deviations: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """[..., T, N, M] deviations at [..., T, N] profiles to [...]."""
    regrets = deviations - np.take_along_axis(deviations, profiles[..., None], -1)
    return regrets.mean(-3).max((-2, -1), initial=0)
