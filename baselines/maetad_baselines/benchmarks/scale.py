"""How time and memory grow with the copies, the agents and the steps."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from maetad_baselines.benchmarks import workloads as work
from maetad_baselines.timing import Workload, rates
from maetad_env import Scenario, checks, parallel_env
from maetad_env.plotting import figure
from maetad_env.storage import PathLike

COPIES = (1, 4, 16, 64, 256, 1024, 4096, 16384)
AGENTS = (12, 40, 100, 400, 1000)

_TEAM = 4


def by_copies(copies: int) -> dict[str, Any]:
    return {
        "what": "vector_env step",
        "size": copies,
        **_cost(partial(work.batched, copies), 12 * copies),
    }


def by_agents(agents: int, best_response: bool) -> dict[str, Any]:
    """More agents means more problems. Their detectors are barely trained, which costs the same."""
    labels = np.arange(agents // _TEAM).repeat(5)
    samples = np.random.default_rng(0).random((len(labels), 16, 4))
    scenario = Scenario.from_arrays(samples, labels, steps=1, batch_size=1)
    if best_response:
        cost = _cost(lambda: work.best_response(scenario=scenario), 1)
        return {"what": "best response", "size": agents, **cost}
    cost = _cost(lambda: work.parallel(parallel_env(scenario)), agents)
    return {"what": "parallel_env step", "size": agents, **cost}


def memory_growth(steps: int) -> float:
    """Megabytes of resident memory that the process gains over this many steps, after a warm-up."""
    checks.installed("psutil", "bench")
    import psutil

    episode, resident = work.parallel(parallel_env()), []
    for episodes in (100, steps // work.STEPS):
        for _ in range(episodes):
            episode()
        resident.append(psutil.Process().memory_info().rss)
    return (resident[1] - resident[0]) / 1e6


def plot_scale(results: list[dict[str, Any]], path: PathLike) -> None:
    with figure(path, columns=2) as panels:
        for panel, measure in zip(panels, ("milliseconds", "megabytes"), strict=True):
            for what in dict.fromkeys(result["what"] for result in results):
                points = [(one["size"], one[measure]) for one in results if one["what"] == what]
                panel.loglog(*np.transpose(points), "o-", label=what)
            for axis in (panel.xaxis, panel.yaxis):
                axis.set_major_formatter("{x:g}")
            panel.set(xlabel="copies (vector_env) or agents", ylabel=measure)


def _cost(make: Callable[[], Workload], units_per_step: int) -> dict[str, float]:
    """A step's time, and the peak memory of making and running the workload."""
    tracemalloc.start()
    workload = make()
    workload()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (rate,) = rates([workload], seconds=0.1, rounds=1 if units_per_step > 10**4 else 3)
    return {"milliseconds": 1000 * units_per_step / rate, "megabytes": peak / 1e6}
