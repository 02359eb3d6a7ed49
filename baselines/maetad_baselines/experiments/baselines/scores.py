"""Scores.

Each learner trains with five seeds, and each run plays the same 200 test episodes. A cell is the
interquartile mean over the seeds, with its 95% interval.
"""

from functools import partial
from itertools import product
from typing import Any

import maetad_env
from maetad_baselines.evaluation import plots
from maetad_baselines.evaluation.comparison import (
    REFERENCES,
    SCRIPTED,
    Comparison,
    compare,
    describe_episodes,
)
from maetad_baselines.evaluation.published import published_runs, results_path
from maetad_baselines.evaluation.runs import Run
from maetad_baselines.experiments.baselines import Settings
from maetad_baselines.experiments.report import Picture, Report, Table, with_interval
from maetad_baselines.experiments.runner import Runner, WithItem
from maetad_baselines.learning.settings import TrainSettings
from maetad_baselines.learning.training import train
from maetad_baselines.policies.learned import LearnedPolicy
from maetad_baselines.policies.registry import SHIPPED
from maetad_env import Scenario, storage
from maetad_env.scenarios import BUILT_IN, find_scenario


def train_and_test(scenario: Scenario, training: TrainSettings, episodes: int) -> WithItem:
    policy = train(scenario=scenario, **training.to_json())
    *_, (played,) = compare([policy], scenario=scenario, episodes=episodes).runs.values()
    return WithItem(played.to_json(), policy)


def play_controls(scenario: Scenario, episodes: int) -> dict[str, Any]:
    comparison = compare(SCRIPTED, scenario=scenario, episodes=episodes)
    return {policy: runs[0].to_json() for policy, runs in comparison.runs.items()}


def run(study: Settings, runner: Runner) -> Report:
    # A published page shows every scenario, with the shipped runs of those not trained now.
    names = BUILT_IN if study.ship else study.scenarios
    scenarios = {name: find_scenario(name) for name in names}
    jobs = {}
    for name, algorithm, seed in product(study.scenarios, study.algorithms, range(study.seeds)):
        given: dict[str, Any] = {} if study.steps is None else {"steps": study.steps}
        scenario = scenarios[name]
        training = TrainSettings.for_scenario(
            scenario.name, algorithm=algorithm, seed=seed, **given
        )
        jobs[name, algorithm, seed] = partial(train_and_test, scenario, training, study.episodes)
    learned = runner.run(jobs)
    origins = dict(zip(jobs, runner.origins, strict=True))
    controls = runner.run(
        {name: partial(play_controls, one, study.episodes) for name, one in scenarios.items()}
    )
    comparisons = {}
    for name, scenario in scenarios.items():
        env = maetad_env.parallel_env(scenario, split="test")
        settings = describe_episodes(env, study.episodes, 0)
        runs = {policy: [Run(**one)] for policy, one in controls[name].items()}
        for algorithm in study.algorithms if name in study.scenarios else ():
            keys = [(name, algorithm, seed) for seed in range(study.seeds)]
            runs[algorithm] = [Run(**learned[key]) for key in keys]
            if study.ship:
                LearnedPolicy.load(runner.folder(jobs[keys[0]])).save(SHIPPED / name / algorithm)
                ship_results(settings, algorithm, runs[algorithm], [origins[key] for key in keys])
        if study.ship and results_path(SHIPPED, name).exists():
            runs |= published_runs(settings)
        comparisons[name] = Comparison(settings, runs)
    return show(comparisons, runner)


def ship_results(
    settings: dict[str, Any], algorithm: str, runs: list[Run], origins: list[dict[str, Any]]
) -> None:
    """Replace one algorithm's shipped runs. The others stay, if they played the same episodes."""
    path = results_path(SHIPPED, settings["scenario"])
    with storage.locked(path.parent, "results"):
        results = storage.read_json(path) if path.exists() else {}
        if results.get("settings") != settings or "origins" not in results:
            results = {"settings": settings, "runs": {}, "origins": {}}
        results["runs"][algorithm] = [one.to_json() for one in runs]
        results["origins"][algorithm] = origins
        storage.write_json(path, results, indent=None)


def show(comparisons: dict[str, Comparison], runner: Runner) -> Report:
    scores: dict[str, dict[str, Any]] = {}
    wins: dict[str, dict[str, Any]] = {}
    detection = []
    for name, comparison in comparisons.items():
        for policy, runs in comparison.runs.items():
            label = {"policy": policy, "informed": runs[0].informed}
            if quality := comparison.detection(policy):
                detection.append({"scenario": name, **label, **quality})
            if policy not in REFERENCES:
                scores.setdefault(policy, label)[name] = with_interval(comparison.estimate(policy))
            if runs[0].curve:
                rivals = [rival for rival in ("probe", "classifier") if rival in comparison.runs]
                chances = (f"{comparison.beats(policy, rival).value:.2f}" for rival in rivals)
                wins.setdefault(policy, {"policy": policy})[name] = " / ".join(chances)
    bars = Picture(runner.out / "scores.png", "Test scores with their intervals")
    curves = Picture(runner.out / "learning-curves.png", "Validation score through training")
    plots.plot_scores(comparisons, bars.path)
    plots.plot_learning(comparisons, curves.path)
    blocks: list[Table | Picture | str] = [Table([*scores.values()]), bars, curves]
    if wins:
        blocks += [
            "The chance that a run beats one of probe / classifier:",
            Table([*wins.values()]),
        ]
    if detection:
        blocks += ["How well `anomaly_score` finds the pieces with a defect:", Table(detection)]
    return Report({name: one.to_json() for name, one in comparisons.items()}, blocks)
