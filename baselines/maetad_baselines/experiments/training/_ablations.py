"""The rows of the tables: ways to get detectors from the same rounds.

Every row's final detectors see the same number of training samples in all.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, product
from math import prod
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from maetad_baselines.evaluation.ranking import detection_quality
from maetad_baselines.evaluation.statistics import mean_with_interval
from maetad_baselines.experiments.report import Report, Table, with_margin
from maetad_baselines.experiments.rounds import SLOTS, Simulation, share_matched
from maetad_baselines.experiments.runner import Runner
from maetad_env import DetectorSettings, NoSignalError, fit_by_game
from maetad_env.detector import DetectorBank, network
from maetad_env.detector.training import train_detectors
from maetad_env.detector.training_set import TrainingSet
from maetad_env.draws import NumpyDraws
from maetad_env.grouping.aggregators import Aggregator, Aggregators
from maetad_env.grouping.result import split_rounds
from maetad_env.grouping.rounds import Rounds
from maetad_env.scenarios.defects import add_defects

ROUNDS, EXAMPLES = 150, 2
DRIFTS = {"": 0.0, " with drift": 0.3}
DRIFT_ROWS = ("true groups", "game with examples", "game from cold")
LABELLED_DEFECTS = 10

_COLUMNS = {
    "matched": "matched",
    "auroc": "AUROC",
    "average_precision": "AP",
    "half_silent": "AP, half silent",
    "trainings": "trainings",
}

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From rounds' data and positions to [T, N, L] errors."""
Outcome = tuple[np.ndarray | None, Scorer, int]
"""The groups (None if the row has none), their scorer, and how many trainings it took."""


@dataclass(frozen=True)
class Trial:
    """One seed's data, in game units."""

    seen: Simulation
    test: Simulation
    examples: np.ndarray
    seed: int
    steps: int
    drifting: bool


def ablate(trials: dict[tuple[str, int], Trial], runner: Runner) -> Report:
    """A table for each data set, from its trials by seed. A figure that any seed lacks is blank."""
    found = runner.run({key: partial(run_trial, trial) for key, trial in trials.items()})
    data = {name: [one for key, one in found.items() if key[0] == name] for name, _ in found}
    tables = []
    for name, seeds in data.items():
        rows = {method: {name: method} for method in seeds[0]}
        for method, (metric, title) in product(rows, _COLUMNS.items()):
            values = [results[method].get(metric) for results in seeds]
            style = ".1f" if metric == "trainings" else ".1%"
            known = None not in values
            rows[method][title] = with_margin(mean_with_interval(values), style) if known else "-"
        tables.append(Table([*rows.values()]))
    return Report(data, tables)


def run_trial(trial: Trial) -> dict[str, dict[str, float | None]]:
    results: dict[str, dict[str, float | None]] = {}
    test = trial.test
    sending = np.random.default_rng([trial.seed, 4]).random((*test.positions.shape[:2], 1)) < 0.5

    def quality(scorer: Scorer, held: np.ndarray) -> dict[str, float]:
        errors = scorer(test.data, held)
        return detection_quality(test.defective[held], errors[held]) or {}

    for name, method in _Rows(trial).methods().items():
        if trial.drifting and name not in DRIFT_ROWS:
            continue
        try:
            profile, scorer, trainings = method()
        except NoSignalError:
            results[name] = {"matched": 0.0}
            continue
        results[name] = {
            "matched": None if profile is None else share_matched(profile, trial.seen.truth),
            **quality(scorer, test.positions),
            "half_silent": quality(scorer, test.positions & sending).get("average_precision"),
            "trainings": trainings,
        }
    return results


class _Remembering:
    """Runs jobs at once. Rows that find the same group share its training."""

    def __init__(self) -> None:
        self._done: dict[str, Future[Aggregator]] = {}

    def submit(self, function: Any, samples: np.ndarray, observed: np.ndarray, *rest: Any) -> Any:
        key = hashlib.sha256(samples.tobytes() + observed.tobytes()).hexdigest() + repr(rest)
        if key not in self._done:
            self._done[key] = Future()
            self._done[key].set_result(function(samples, observed, *rest))
        return self._done[key]


class _Rows:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._truth = trial, trial.seen.truth
        self._count = len(trial.examples)
        self._client = _Remembering()
        self._settings = DetectorSettings(steps=trial.steps)
        rounds = Rounds(trial.seen.data, trial.seen.positions)
        self._earlier = rounds[split_rounds(len(rounds)) == 0]

    def methods(self) -> dict[str, Callable[[], Outcome]]:
        fit, truth = self._fit, self._truth
        shuffled = np.random.default_rng([self._trial.seed, 2]).permutation(truth)
        return {
            "true groups": lambda: fit(start=truth, alternations=1),
            "game with examples": lambda: fit(examples=self._trial.examples),
            "game from cold": fit,
            "seeding alone": lambda: fit(alternations=1),
            "game from random groups": lambda: fit(start=shuffled),
            "random groups": lambda: fit(start=shuffled, alternations=1),
            "k-means": lambda: fit(start=self._k_means(), alternations=1),
            "central detector": self._central,
            "no sharing": self._alone,
            "no random masking": lambda: fit(start=truth, alternations=1, max_masked=0),
            "plain autoencoder": lambda: fit(start=truth, alternations=1, architecture="plain"),
            "labelled defects": self._with_labels,
        }

    def _fit(self, **options: Any) -> Outcome:
        seen = self._trial.seen
        options |= {"seed": self._trial.seed, "steps": self._trial.steps, "client": self._client}
        fit = fit_by_game(seen.data, seen.positions, self._count, **options)
        return fit.profile, fit.score, len(fit.history)

    def _k_means(self) -> np.ndarray:
        """Clusters agents' mean pieces, less their slot's mean, which would otherwise decide."""
        means, held = self._earlier.data.mean(0), self._earlier.positions[0, ..., None]
        pieces = ((means - means.sum(0) / held.sum(0)) * held).reshape(len(means), -1)
        return KMeans(self._count, n_init=10, random_state=self._trial.seed).fit_predict(pieces)

    def _central(self) -> Outcome:
        def size(settings: DetectorSettings) -> int:
            shapes = network.weight_shapes(settings, *self._earlier.data.shape[2:])
            return sum(map(prod, shapes.values()))

        base = replace(self._settings, batch_size=self._count * self._settings.batch_size)
        wider = (replace(base, width=width, hidden=2 * width) for width in count(base.width))
        settings = next(one for one in wider if size(one) >= self._count * size(base))
        bank = self._train([TrainingSet.of(np.concatenate(self._assembled()))], settings)
        return None, self._scorer(bank.take(np.zeros(self._count, int)), self._truth), 1

    def _alone(self) -> Outcome:
        agents = np.arange(len(self._truth))
        sets = [TrainingSet.of(*self._earlier.merged(agents == agent)) for agent in agents]
        settings = replace(self._settings, batch_size=self._settings.batch_size // SLOTS)
        return None, self._scorer(self._train(sets, settings), agents), 1

    def _with_labels(self) -> Outcome:
        rng, sets = np.random.default_rng([self._trial.seed, 3]), []
        for samples in self._assembled():
            spoiled, defects = add_defects(samples[:LABELLED_DEFECTS], 1, NumpyDraws(rng))
            labels = np.pad(defects, [(len(samples), 0), (0, 0)])
            sets.append(TrainingSet.of(np.concatenate([samples, spoiled]), labels=labels))
        return self._truth, self._scorer(self._train(sets, self._settings), self._truth), 1

    def _assembled(self) -> list[np.ndarray]:
        return [self._earlier.merged(self._truth == k)[0] for k in range(self._count)]

    def _train(self, sets: list[Any], settings: DetectorSettings) -> DetectorBank:
        return train_detectors(sets, settings, self._trial.seed)

    def _scorer(self, bank: DetectorBank, profile: np.ndarray) -> Scorer:
        known = np.ones(bank.sample_shape[0], bool)
        trained = {k: Aggregator(bank.take(slice(k, k + 1)), known) for k in range(len(bank))}
        aggregators = Aggregators(trained, "sum")
        return lambda *rounds: aggregators.errors(Rounds.checked(*rounds), profile)
