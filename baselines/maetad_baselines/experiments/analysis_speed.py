"""How long the exact analysis takes, beside quantecon's search of a finished payoff array."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import maetad_env
from maetad_baselines.convergence.survey import seeded_games
from maetad_baselines.progress import track
from maetad_env import Game, analysis, checks


def speed(games: int, seed: int) -> list[dict[str, Any]]:
    """The median process CPU time over the games, on one thread, and the first game's memory."""
    checks.installed("quantecon", "test")
    from quantecon.game_theory import NormalFormGame, pure_nash_brute

    def as_quantecon(game: Game) -> Any:
        return NormalFormGame(np.moveaxis(analysis.payoffs(game), 0, -1))

    jobs: list[tuple[Callable[[Any], object], int, Callable[[Game], Any]]] = [
        (pure_nash_brute, 3, as_quantecon),
        (analysis.pure_equilibria, 3, lambda game: game),
        (analysis.pure_equilibria, 5, lambda game: game),
        (analysis.potential_report, 4, lambda game: game),
    ]
    rows = []
    with threadpool_limits(1):
        for job, team_size, prepare in track(jobs, "speed", len(jobs)):
            env = maetad_env.parallel_env("lookalike", team_size, split="test")
            inputs = [prepare(game) for game in seeded_games(env, games, seed)]
            rows.append(
                {
                    "function": f"{job.__module__.split('.')[0]}: {job.__name__}",
                    "agents": len(env.possible_agents),
                    "peak MB": _peak_bytes(job, inputs[0]) / 1e6,
                    "CPU seconds": float(np.median([_seconds(job, each) for each in inputs])),
                }
            )
    return rows


def _seconds(job: Callable[[Any], object], argument: object) -> float:
    start = time.process_time()
    job(argument)
    return time.process_time() - start


def _peak_bytes(job: Callable[[Any], object], argument: object) -> int:
    tracemalloc.start()
    try:
        job(argument)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
