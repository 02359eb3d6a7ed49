"""The ablations of game-driven training, over data sets and seeds."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maetad_baselines import provenance
from maetad_baselines.evaluation.statistics import Estimate, mean_with_interval
from maetad_baselines.experiments.ablations import Trial, run_trial
from maetad_baselines.experiments.cluster import run_missing
from maetad_baselines.experiments.rounds import simulate
from maetad_env import checks, storage
from maetad_env.scenarios import find_scenario

ROUNDS = 150
DRIFT = 0.3
EXAMPLES = 2
METRICS = ("matched", "auroc", "average_precision", "half_silent", "trainings")

_TEST_ROUNDS, _DEFECT_RATE = 300, 0.5

Table = dict[str, dict[str, Estimate | None]]


def scenario_trials(name: str, seeds: int, steps: int, drift: float) -> Iterator[Trial]:
    scenario = find_scenario(name)
    known = scenario.rows("val")
    pools = [known[scenario.labels[known] == k] for k in range(len(scenario.problems))]
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        examples = scenario.samples[np.array([rng.choice(pool, EXAMPLES) for pool in pools])]
        seen = simulate(scenario, ROUNDS, seed, drift=drift)
        test = simulate(scenario, _TEST_ROUNDS, seed, "test", defect_rate=_DEFECT_RATE)
        yield Trial(seen, test, examples, seed, steps, drift > 0)


def run_ablations(
    out: storage.PathLike,
    scenarios: Sequence[str],
    products: storage.PathLike | None,
    seeds: int,
    steps: int,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> dict[str, Table]:
    """Return a table per data set, with and without drift. Finished trials in `out` are kept."""
    seeds, steps = checks.whole_number("seeds", seeds, 2), checks.whole_number("steps", steps)
    trials: dict[str, list[Trial]] = {}
    for drift, suffix in ((0.0, ""), (DRIFT, " with drift")):
        for name in scenarios:
            trials[name + suffix] = list(scenario_trials(name, seeds, steps, drift))
        if products is not None:
            from maetad_baselines.experiments.products import product_trials

            found = product_trials(products, ROUNDS, EXAMPLES, seeds, steps, drift, progress)
            trials["products" + suffix] = list(found)
    paths = {name: [_path(Path(out), trial) for trial in row] for name, row in trials.items()}
    jobs = {path: trial for n in trials for path, trial in zip(paths[n], trials[n], strict=True)}
    for path, rows in run_missing(jobs, run_trial, scheduler, workers, progress):
        record = {"seed": jobs[path].seed, "steps": steps, "versions": provenance.versions()}
        data = next(name for name, row in paths.items() if path in row)
        storage.write_result(path, {**record, "data": data, "rows": rows})
    return {
        name: _summary([storage.read_result(path)["rows"] for path in row])
        for name, row in paths.items()
    }


def _path(out: Path, trial: Trial) -> Path:
    """Named after the data and the versions, so that others never reuse a result."""
    parts = trial.seen.data, trial.test.data, trial.examples
    digest = hashlib.sha256(b"".join(part.tobytes() for part in parts))
    digest.update(repr(provenance.versions()).encode())
    return out / "trials" / f"{digest.hexdigest()[:12]}-{trial.seed}-{trial.steps}.json"


def _summary(seeds: list[dict[str, Any]]) -> Table:
    """Means over the seeds. A metric that any seed lacks is None."""

    def estimate(row: str, metric: str) -> Estimate | None:
        values = [rows[row].get(metric) for rows in seeds]
        return None if None in values else mean_with_interval(np.array(values))

    return {row: {metric: estimate(row, metric) for metric in METRICS} for row in seeds[0]}
