"""The measurements behind the published tables. Each returns rows of JSON values."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import maetad_env
from maetad_baselines.convergence.check import check_convergence
from maetad_baselines.convergence.survey import seeded_games, survey
from maetad_baselines.policies.dynamics import DYNAMICS, LogLinear
from maetad_baselines.progress import track
from maetad_env import analysis
from maetad_env.game.utility import UTILITIES, Utility

Row = dict[str, Any]

SCENARIOS = ("digits", "lookalike")
BEST_RESPONSES = ("best-response", "best-response-inertia", "best-response-sequential")
SURVEYED: dict[str, dict[str, Any]] = {
    "digits": {},
    "lookalike": {"scenario": "lookalike"},
    "stream": {"scenario": "stream"},
    "lookalike, mean": {"scenario": "lookalike", "merge": "mean"},
    "lookalike, marginal": {"scenario": "lookalike", "utility": "marginal"},
    "digits, 3 agents": {"agents_per_problem": 1},
}


def dynamics(games: int, seed: int, horizon: int = 200) -> list[Row]:
    """Every dynamic under every utility."""
    return _grid(UTILITIES, (*BEST_RESPONSES, *DYNAMICS), games, seed, horizon)


def blend(games: int, seed: int, horizon: int = 50) -> list[Row]:
    """The best responses, as `own` blends into `marginal`."""
    return _grid((0.0, 0.2, 0.4, 0.6, 0.8, 1.0), BEST_RESPONSES, games, seed, horizon)


def conditions(games: int, seed: int) -> list[Row]:
    """How often, and how nearly, the theory's conditions hold."""
    return [
        {"games": label, "summary": survey(games, seed, **settings).summary()}
        for label, settings in track(SURVEYED.items(), "conditions", len(SURVEYED))
    ]


def log_linear(games: int, seed: int, horizon: int = 2000) -> list[Row]:
    """The share of its second half that a run spends at the potential's maximum.

    In the long run that is the maximum's weight in the Gibbs distribution.
    """
    env = maetad_env.parallel_env("lookalike", 2, "marginal", split="test")
    temperatures = (0.4, 0.2, 0.1, 0.05)
    shares = np.empty((games, len(temperatures), 2))
    for index, game in enumerate(track(seeded_games(env, games, seed), "log-linear", games)):
        potential = analysis.potential_report(game).projection.potential
        for column, temperature in enumerate(temperatures):
            policy = partial(LogLinear, temperature=temperature)
            played = check_convergence(
                policy, horizon=horizon, runs=1, game=game, seed=seed + index, scenario="lookalike"
            )
            visited = potential[tuple(played.profiles[0, horizon // 2 :].T)]
            weights = np.exp((potential - potential.max()) / temperature)
            gibbs = weights[potential == potential.max()].sum() / weights.sum()
            shares[index, column] = (visited == potential.max()).mean(), gibbs
    return [
        {"temperature": temperature, "time at the maximum": measured, "Gibbs weight": promised}
        for temperature, (measured, promised) in zip(
            temperatures, shares.mean(0).tolist(), strict=True
        )
    ]


def regret(games: int, seed: int, horizons: Sequence[int] = (10, 100, 1000)) -> list[Row]:
    """The mean gap to a coarse correlated equilibrium, with Algorithm 1 as the control."""
    rows = []
    for policy in track(("regret-matching", "best-response"), "regret", 2):
        row: Row = {"policy": policy}
        for horizon in horizons:
            played = check_convergence(
                policy, horizon=horizon, runs=games, seed=seed, scenario="lookalike"
            )
            row[f"CCE gap, {horizon:,} steps"] = float(played.cce_gap.mean())
        rows.append(row)
    return rows


def _grid(
    utilities: Iterable[Utility], policies: Iterable[str], games: int, seed: int, horizon: int
) -> list[Row]:
    cells = list(product(SCENARIOS, policies, utilities))
    rows = []
    for scenario, policy, utility in track(cells, "convergence tests", len(cells)):
        settings: Row = {"scenario": scenario, "utility": utility, "horizon": horizon}
        played = check_convergence(policy, runs=games, seed=seed, **settings)
        rows.append({**settings, "policy": policy, "informed": played.informed, **played.facts()})
    return rows
