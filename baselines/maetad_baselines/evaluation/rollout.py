"""The one loop that plays a policy: in comparisons, convergence tests, validation and pictures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import maetad_env
from maetad_baselines.policies.adapters import DictPolicy, batched
from maetad_baselines.policies.base import Policy, shown_to, table_shape
from maetad_baselines.policies.views import Env
from maetad_baselines.progress import track
from maetad_env import checks
from maetad_env.game import ties

MakeEnv = Callable[[int], Env]
"""Returns a batched environment with that many copies, which does not reset by itself."""

# Bounds the observations, and the records of the steps, that one batch holds.
_NUMBERS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Episodes:
    """B episodes of T steps. Step 0 is the starting profile, for which nobody is paid."""

    profiles: np.ndarray
    """[B, T + 1, N], as are the next two."""
    rewards: np.ndarray
    anomaly_score: np.ndarray
    overloaded: np.ndarray
    """[B, T + 1, M]: the state that each step was played in."""
    nash_conv: np.ndarray
    """[B, T + 1]: of each profile, in the game that it was played in. NaN where not measured."""
    regrets: np.ndarray
    """[B, measured steps, N, M]: what each agent would have gained at each aggregator."""
    strategies: np.ndarray
    """[B, T + 1, N, M]: the policy's mixed strategies; NaN where it had none, or none were kept."""
    matched: np.ndarray
    """[B, T + 1]: the share of agents at an aggregator for their problem; NaN for payoff arrays."""
    defective: np.ndarray
    """[B, T + 1, N]."""

    @property
    def welfare(self) -> np.ndarray:
        """[B, T + 1]: the sum of Eq. (2) over the agents, whatever they are paid."""
        return -self.anomaly_score.sum(-1, dtype=np.float64)


def environments(**settings: Any) -> MakeEnv:
    """Keywords go to `vector_env`. The scenario is loaded once, and each size is built once."""
    one = maetad_env.vector_env(1, tensors=False, autoreset=False, **settings)
    same = {**settings, "scenario": one.scenario, "autoreset": False}
    return cache(lambda copies: one if copies == 1 else maetad_env.vector_env(copies, **same))


def game_changes(env: Env) -> bool:
    """Whether the steps of an episode can be played in different games."""
    return env.scenario.rules.stream or env.scenario.rules.capacity is not None


def rollout(
    policy: Policy,
    env: Env,
    seeds: Sequence[int],
    *,
    measured_from: int | None = None,
    keep_strategies: bool = False,
    watch: Callable[[], object] = lambda: None,
) -> Episodes:
    """Play the episode of `seeds[i]` in copy i of `env`, and show the policy only what it may see.

    NashConv is measured from step `measured_from` on. `watch` is called after the reset and after
    each step.
    """
    player, shape = batched(policy), table_shape(env)
    observations, infos = env.reset(seed=list(seeds))
    player.reset()
    player.start(shown_to(player, env))
    steps, changing = env.max_cycles + 1, game_changes(env)
    first = steps if measured_from is None else measured_from
    deviations, errors = np.empty((2, len(seeds), steps - first, *shape[1:]))
    unknown = np.broadcast_to(np.nan, (len(seeds), steps, *shape[1:]))
    strategies = unknown.copy() if keep_strategies else unknown
    profile, rewards = env.profile, np.zeros_like(infos["anomaly_score"])
    records: list[dict[str, np.ndarray]] = []
    for step in range(steps):
        before = profile.tobytes()
        if step:
            chosen = player.choose(observations)
            profile = checks.aggregators("actions", chosen, shape[2], *shape[:2])
        if keep_strategies and player.strategies is not None:
            strategies[:, step] = checks.shaped("strategies", player.strategies, *shape)
        stale = step == first or (step > first and (changing or profile.tobytes() != before))
        # A step can move on to another game, so these are taken before it.
        overloaded = env.overloaded
        if stale:
            table = env.deviations(profile)
        if step:
            observations, rewards, _, _, infos = env.step(profile)
        if stale:
            rounding = env.deviation_errors(table)
        if step >= first:
            deviations[:, step - first], errors[:, step - first] = table, rounding
        records.append({"profiles": profile, "rewards": rewards, "overloaded": overloaded, **infos})
        watch()
    played = {
        name: np.array([step[name] for step in records]).swapaxes(0, 1) for name in records[0]
    }
    played["matched"] = played["matched"].mean(-1, dtype=np.float64)
    measured, nash_conv = played["profiles"][:, first:], np.full((len(seeds), steps), np.nan)
    nash_conv[:, first:] = ties.gains(deviations, measured, errors).sum(-1)
    regrets = deviations - np.take_along_axis(deviations, measured[..., None], -1)
    return Episodes(nash_conv=nash_conv, regrets=regrets, strategies=strategies, **played)


def rollouts(
    policy: Policy,
    make_env: MakeEnv,
    seeds: Sequence[int],
    *,
    measured_from: int | None = None,
    keep_strategies: bool = False,
    progress: str | None = None,
) -> Iterator[tuple[Episodes, Env]]:
    """Play the seeds in order, in batches of bounded memory, and yield each with its environment.

    `progress` titles a progress bar.
    """
    one = make_env(1)
    observed = one.observation_space(one.possible_agents[0]).shape[0]
    recorded = one.max_cycles * table_shape(one)[2]
    numbers_each = one.num_agents * max(observed, recorded, one.scenario.samples[0].size)
    size = 1 if isinstance(batched(policy), DictPolicy) else _NUMBERS_AT_ONCE // numbers_each or 1
    starts = range(0, len(seeds), size)
    for start in track(starts, progress or "", len(starts), progress is not None):
        batch = seeds[start : start + size]
        env = make_env(len(batch))
        played = rollout(
            policy, env, batch, measured_from=measured_from, keep_strategies=keep_strategies
        )
        yield played, env
