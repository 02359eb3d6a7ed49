"""The grid of scenarios, algorithms and seeds behind docs/baselines.md."""

import gc
import hashlib
import json
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import maetad_env
from maetad_baselines import provenance
from maetad_baselines.evaluation.comparison import REFERENCES, Comparison, describe_episodes
from maetad_baselines.evaluation.published import results_path
from maetad_baselines.evaluation.runs import Run, evaluate
from maetad_baselines.experiments.cluster import run_missing
from maetad_baselines.learning.settings import TrainSettings
from maetad_baselines.policies import registry
from maetad_env import Scenario, checks, storage

CONTROLS = (*REFERENCES, "probe", "best-response", "best-response-inertia")

# stable-baselines3 seeds global generators, so runs in one worker process must take turns.
_ONE_RUN_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Cell:
    """One policy, trained if it learns, and played on the test episodes."""

    scenario: Scenario
    policy: str
    training: TrainSettings | None
    episodes: int

    def folder(self, root: Path) -> Path:
        """Named after all that decides the result, so other settings never reuse it."""
        training = self.training and self.training.to_json()
        environment = provenance.versions()["environment"]
        facts = [provenance.fingerprint(self.scenario), environment, training, self.episodes]
        key = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:8]
        seed = f"-{self.training.seed}" if self.training else ""
        name = re.sub(r"[^\w.-]", "_", Path(self.scenario.name).name)  # valid on any system
        return root / "runs" / f"{name}-{self.policy}{seed}-{key}"


@dataclass(frozen=True)
class Grid:
    comparisons: dict[str, Comparison]
    cells: dict[str, list[Cell]]
    computed: int
    """How many cells were missing, and so were run by this call."""
    longest_seconds: float
    """The most CPU time that one run's training took."""


def run_cell(cell: Cell) -> tuple[dict[str, Any], Any]:
    """Return the result as JSON values, and the trained policy if there is one."""
    from threadpoolctl import threadpool_limits

    from maetad_baselines.learning.training import train

    with _ONE_RUN_AT_A_TIME, threadpool_limits(1):
        start = time.process_time()
        trained = cell.training and train(scenario=cell.scenario, **cell.training.to_json())
        seconds = time.process_time() - start
        env = maetad_env.parallel_env(cell.scenario, split="test")
        run = evaluate(trained or registry.policy(cell.policy), env, range(cell.episodes))
    # A model and its buffers refer to each other, so only the collector frees them.
    gc.collect()
    result = {
        "settings": describe_episodes(env, cell.episodes, 0),
        "training": cell.training and cell.training.to_json(),
        "versions": provenance.versions(),
        "cpu_seconds": seconds,
        "run": run.to_json(),
    }
    return result, trained


def run_grid(
    out: storage.PathLike,
    scenarios: Sequence[str],
    algorithms: Sequence[str],
    seeds: int,
    episodes: int,
    *,
    steps: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Grid:
    """Run the cells that `out` does not hold yet, and keep each as soon as it is done."""
    root = Path(out)
    seeds = checks.whole_number("seeds", seeds)
    cells: dict[str, list[Cell]] = {}
    described = {}
    for name in scenarios:
        env = maetad_env.parallel_env(name, split="test")
        scenario = env.scenario
        described[name] = describe_episodes(env, episodes, 0)
        budget = TrainSettings.for_scenario(scenario.name, steps)
        cells[name] = [Cell(scenario, policy, None, episodes) for policy in CONTROLS] + [
            Cell(scenario, algorithm, replace(budget, algorithm=algorithm, seed=seed), episodes)
            for algorithm in dict.fromkeys(algorithms)
            for seed in range(seeds)
        ]
    paths = {cell: cell.folder(root) / "result.json" for row in cells.values() for cell in row}
    jobs, computed = {path: cell for cell, path in paths.items()}, 0
    for path, (result, trained) in run_missing(jobs, run_cell, scheduler, workers, progress):
        if trained:
            trained.save(path.parent)
        storage.write_result(path, result)
        computed += 1

    comparisons, longest = {}, 0.0
    for name, row in cells.items():
        runs: dict[str, list[Run]] = {}
        for cell in row:
            result = storage.read_result(paths[cell])
            runs.setdefault(cell.policy, []).append(Run(**result["run"]))
            longest = max(longest, result["cpu_seconds"])
        comparisons[name] = Comparison(described[name], runs)
    return Grid(comparisons, cells, computed, longest)


def ship(grid: Grid, out: storage.PathLike, destination: Path) -> None:
    """Write what the package ships: every seed's results, and the weights of seed 0."""
    from maetad_baselines.policies.learned import LearnedPolicy

    for name, comparison in grid.comparisons.items():
        first = [cell for cell in grid.cells[name] if cell.training and cell.training.seed == 0]
        for cell in first:
            LearnedPolicy.load(cell.folder(Path(out))).save(destination / name / cell.policy)
        results = {
            "settings": comparison.settings,
            "versions": provenance.versions(),
            "runs": {
                cell.policy: [run.to_json() for run in comparison.runs[cell.policy]]
                for cell in first
            },
        }
        storage.write_json(results_path(destination, name), results, indent=None)
