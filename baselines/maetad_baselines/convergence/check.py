"""The convergence test: play a policy for a horizon of its own, and measure every step."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

import maetad_env
from maetad_baselines import provenance
from maetad_baselines.convergence.payoff_env import PayoffEnv
from maetad_baselines.convergence.plots import plot_curves
from maetad_baselines.evaluation.episodes import Episode, Player
from maetad_baselines.policies import registry
from maetad_baselines.policies.base import is_informed
from maetad_baselines.progress import track
from maetad_env import Game, checks
from maetad_env.analysis.payoff_game import GameLike
from maetad_env.analysis.regret import deviations_at, largest_regret
from maetad_env.analysis.summary import Facts, describe
from maetad_env.game.responses import gains
from maetad_env.storage import PathLike

MAX_CHOICES_A_RUN, MAX_CHOICES = 2**21, 2**26
"""Steps x agents: a run's whole record is held until it ends, and every run's profiles after."""

_NEED_SAMPLES = ("truth", *registry.LEARNED)


@dataclass(frozen=True, eq=False, repr=False)
class Convergence:
    """R runs of T steps. Step 0 is the starting profile."""

    settings: dict[str, Any]
    informed: bool
    profiles: np.ndarray
    """[R, T + 1, N]."""
    nash_conv: np.ndarray
    """[R, T + 1]."""
    welfare: np.ndarray
    """[R, T + 1]."""
    matched: np.ndarray | None
    """[R, T + 1]: the share of agents at their true aggregator. None for a payoff array."""
    cce_gap: np.ndarray
    """[R]: the most that an agent regrets, per step, not having kept to one aggregator."""

    @property
    def settle_step(self) -> np.ndarray:
        """[R]: the step from which the profile stays at one pure equilibrium; NaN if none.

        It must stay for a tenth of the horizon, or a noisy policy would pass by luck.
        """
        resting = (self.profiles == self.profiles[:, -1:]).all(-1) & (self.nash_conv == 0)
        steps_at_rest = resting[:, ::-1].cumprod(1).sum(1)
        horizon = resting.shape[1] - 1
        first = horizon + 1 - steps_at_rest
        return np.where(10 * (horizon - first) >= horizon, first, np.nan)

    @property
    def settled(self) -> np.ndarray:
        """[R] bool."""
        return np.isfinite(self.settle_step)

    @property
    def cycles(self) -> list[np.ndarray | None]:
        """Each run's [period, N] cycle, if the second half of the run goes round one twice."""
        return [_final_cycle(profiles) for profiles in self.profiles]

    def facts(self) -> Facts:
        """Return the means over the runs, as JSON values."""
        steps = self.settle_step[self.settled]
        return {
            "share settled": float(self.settled.mean()),
            "median steps to settle": float(np.median(steps)) if len(steps) else None,
            "share in a cycle": float(np.mean([cycle is not None for cycle in self.cycles])),
            "final NashConv": float(self.nash_conv[:, -1].mean()),
            "final welfare": float(self.welfare[:, -1].mean()),
            "final share matched": (
                None if self.matched is None else float(self.matched[:, -1].mean())
            ),
            "CCE gap": float(self.cce_gap.mean()),
        }

    def plot(self, path: PathLike) -> None:
        """Save the mean and the quartiles of each measure, step by step."""
        curves = {"NashConv": self.nash_conv, "welfare": self.welfare}
        if self.matched is not None:
            curves["share matched"] = self.matched
        plot_curves(curves, path)

    def __repr__(self) -> str:
        title = "Sampled, not a proof: {runs:,} runs of {max_cycles:,} steps on {scenario}"
        return describe(title.format(**self.settings), self.facts())


def check_convergence(
    policy: Any,
    *,
    horizon: int = 100,
    runs: int = 50,
    game: GameLike | None = None,
    seed: int = 0,
    progress: bool = False,
    **settings: Any,
) -> Convergence:
    """Play `runs` seeded games, by default of the test split, or one `game` from as many starts.

    `policy` is whatever `maetad_baselines.policy` takes, and is reset before each run. `game` is an
    `env.game` or a payoff array. Further keywords go to `parallel_env`.
    """
    horizon = checks.whole_number("horizon", horizon)
    runs = checks.whole_number("runs", runs)
    if policy in _NEED_SAMPLES and not isinstance(game, Game | None):
        raise ValueError(f"policy {policy!r} needs samples, and a payoff array has none")
    env, described = _environment(game, horizon, settings)
    choices = horizon * len(env.possible_agents)
    if choices > MAX_CHOICES_A_RUN or runs * choices > MAX_CHOICES:
        raise ValueError(
            f"{runs:,} runs of {horizon:,} steps, with {len(env.possible_agents):,} agents, pass "
            f"the limit of {MAX_CHOICES_A_RUN:,} choices a run or {MAX_CHOICES:,} in all: "
            "use a shorter horizon or fewer runs"
        )
    player = Player(registry.policy(policy, seed), env)
    options = {"game": game} if isinstance(game, Game) else None
    measured = [
        _measure(player.play(run_seed, options))
        for run_seed in track(range(seed, seed + runs), "runs", runs, progress)
    ]
    arrays = {name: np.array([run[name] for run in measured]) for name in measured[0]}
    return Convergence(
        settings={**described, "runs": runs, "seed": int(seed)},
        informed=is_informed(player.policy),
        matched=arrays.pop("matched", None),
        **arrays,
    )


def _environment(
    game: GameLike | None, horizon: int, settings: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    if "max_cycles" in settings:
        raise TypeError("give the number of steps as horizon, not max_cycles")
    defaults: dict[str, Any] = {"split": "test", "max_cycles": horizon}
    if isinstance(game, Game):
        team_size = game.n_agents // game.n_aggregators
        defaults |= {"utility": game.utility, "merge": game.merge, "agents_per_problem": team_size}
    elif game is not None:
        if settings:
            raise TypeError(f"a payoff array takes no settings, but got {', '.join(settings)}")
        return PayoffEnv(game, horizon), {"scenario": "a payoff array", "max_cycles": horizon}
    env = maetad_env.parallel_env(**defaults | settings)
    return env, provenance.describe(env.settings)


def _measure(episode: Episode) -> dict[str, Any]:
    first, profiles = episode.games[0], episode.profiles
    # In a stream each step has a game of its own; otherwise there is one group.
    stretches = groupby(zip([first, *episode.games], profiles, strict=True), lambda step: step[0])
    deviations = np.concatenate(
        [deviations_at(game, np.array([step[1] for step in steps])) for game, steps in stretches]
    )
    measured = {
        "profiles": profiles,
        "nash_conv": [gains(*step).sum() for step in zip(deviations, profiles, strict=True)],
        "welfare": np.append(first.welfare(profiles[0]), episode.welfare),
        "cce_gap": largest_regret(deviations[1:], profiles[1:]),
    }
    if isinstance(first, Game):
        measured["matched"] = np.vstack(
            [profiles[0] == first.truth, episode.infos["matched"]]
        ).mean(1)
    return measured


def _final_cycle(profiles: np.ndarray) -> np.ndarray | None:
    tail = profiles[len(profiles) // 2 :]
    for period in np.flatnonzero((tail[1 : len(tail) // 2 + 1] == tail[0]).all(1)) + 1:
        if (tail[period:] == tail[:-period]).all():
            return tail[-period:] if period > 1 else None
    return None
