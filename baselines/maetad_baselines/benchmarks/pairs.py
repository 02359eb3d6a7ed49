"""Each interface beside its peer."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import maetad_env
from maetad_baselines.benchmarks import workloads as work
from maetad_baselines.timing import Workload
from maetad_env import parallel_env

COPIES = 1024


@dataclass(frozen=True)
class Pair:
    ours: str
    peer: str
    make: Callable[[], tuple[Workload, Workload]]
    unit: str = "agent-steps"


def pairs(device: str = "cpu") -> dict[str, Pair]:
    def default() -> Workload:
        return work.parallel(parallel_env())

    def mpe(n_agents: int) -> Workload:
        return work.parallel(work.mpe_spread().parallel_env(N=n_agents))

    return {
        "parallel": Pair(
            "parallel_env, 12 agents", "mpe2 simple_spread", lambda: (default(), mpe(12))
        ),
        "aec": Pair(
            "env (AEC), 12 agents",
            "mpe2 simple_spread, AEC",
            lambda: (work.aec(maetad_env.env()), work.aec(work.mpe_spread().env(N=12))),
        ),
        "large": Pair(
            "parallel_env, large",
            "mpe2 simple_spread, 40 agents",
            lambda: (work.parallel(parallel_env("large")), mpe(40)),
        ),
        "vector": Pair(
            f"vector_env, {COPIES:,} copies",
            "VMAS simple_spread",
            lambda: (work.batched(COPIES, device), work.vmas_spread(COPIES, 12, device)),
        ),
        "stream": Pair(
            "parallel_env, stream",
            "our default",
            lambda: (work.parallel(parallel_env("stream")), default()),
        ),
        "marginal": Pair(
            "parallel_env, marginal",
            "our default",
            lambda: (work.parallel(parallel_env(utility="marginal")), default()),
        ),
        "best-response": Pair(
            "a best-response step",
            "N x M utilities calls",
            lambda: (work.best_response(), work.best_response(separately=True)),
            "steps",
        ),
        "training": Pair(
            "PPO on our VecEnv",
            "PPO on mpe2 through SuperSuit",
            lambda: (work.ppo_training(False), work.ppo_training(True)),
            "frames",
        ),
        "api-limit": Pair(
            "parallel_env, 12 agents",
            "a do-nothing environment",
            lambda: (default(), work.parallel(work.DoNothingEnv(12))),
        ),
        "arithmetic-limit": Pair(
            f"vector_env, {COPIES:,} copies",
            "512 x 512 matrix products",
            lambda: (_detector_operations(), work.matrix_products()),
            "operations",
        ),
    }


def _detector_operations() -> Workload:
    """The batched episode, counted in the operations of its detectors' matrix products."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    env = parallel_env()
    bank = env.scenario.bank.to("cpu")
    x = torch.zeros(len(bank), COPIES, *bank.sample_shape)
    with FlopCounterMode(display=False) as counter:
        bank(x, x[..., :1])
    per_agent_step = counter.get_total_flops() / (COPIES * len(env.possible_agents))
    episode = work.batched(COPIES)
    return lambda: math.floor(episode() * per_agent_step)
