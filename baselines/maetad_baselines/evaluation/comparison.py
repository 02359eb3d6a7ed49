"""Comparing policies on the same episodes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import maetad_env
from maetad_baselines import provenance
from maetad_baselines.evaluation import statistics
from maetad_baselines.evaluation.published import published_runs
from maetad_baselines.evaluation.runs import Run, evaluate
from maetad_baselines.evaluation.statistics import Bootstrap, Estimate
from maetad_baselines.policies import registry
from maetad_baselines.progress import track
from maetad_env import checks
from maetad_env.scenarios import BUILT_IN

EPISODES = 200
MAX_EPISODES = 1_000_000
REFERENCES = ("random", "truth")
SCRIPTED = ("probe", "best-response", "best-response-inertia", "best-response-sequential")
METRICS = ("return", "score", "matched", "settled", "nash_conv")


@dataclass(frozen=True)
class Comparison:
    settings: dict[str, Any]
    """The environment's settings, `episodes` and `seed`."""
    runs: dict[str, list[Run]]
    """Each policy's runs, one per training seed. It includes `random` and `truth`."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """What each label was given as."""

    def estimate(self, policy: str, metric: str = "score") -> Estimate:
        """The interquartile mean over runs of a run's mean over episodes."""
        self._require(policy)
        checks.choice("metric", metric, METRICS)
        means = self._scores[policy] if metric == "score" else self._replicates(policy, metric)
        return Estimate.of(statistics.interquartile_mean(means))

    def beats(self, first: str, second: str) -> Estimate:
        """The probability that a run of `first` scores higher than a run of `second`."""
        self._require(first, second)
        return Estimate.of(
            statistics.probability_of_beating(self._scores[first], self._scores[second])
        )

    def detection(self, policy: str) -> dict[str, float] | None:
        """The interquartile mean of the runs' detection quality, where there were defects."""
        found = [run.detection for run in self.runs[policy] if run.detection]
        if not found:
            return None
        return {
            name: float(statistics.interquartile_mean(np.array([one[name] for one in found])))
            for name in found[0]
        }

    def to_json(self) -> dict[str, Any]:
        policies = {
            name: {
                "informed": runs[0].informed,
                "runs": len(runs),
                "sources": self.sources.get(name, [name]),
                **{metric: asdict(self.estimate(name, metric)) for metric in METRICS},
                "score_per_run": self._scores[name][0].tolist(),
                "detection": self.detection(name),
                "beats": {
                    other: asdict(self.beats(name, other)) for other in self.runs if other != name
                },
            }
            for name, runs in self.runs.items()
        }
        return {"settings": self.settings, "versions": provenance.versions(), "policies": policies}

    def _require(self, *policies: str) -> None:
        for policy in policies:
            if policy not in self.runs:
                raise ValueError(f"unknown policy {policy!r}; choose from {list(self.runs)}")

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        welfare = {name: self._replicates(name, "welfare") for name in self.runs}
        references = [welfare[name] for name in REFERENCES]
        return {name: statistics.score(one, *references) for name, one in welfare.items()}

    def _replicates(self, policy: str, metric: str) -> np.ndarray:
        results = np.array([run.episodes[metric] for run in self.runs[policy]])
        bootstrap = Bootstrap(results.shape[1], self.settings["seed"])
        return bootstrap.redraw_runs(bootstrap.means(results), list(self.runs).index(policy))


def compare(
    policies: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    episodes: int = EPISODES,
    seed: int = 0,
    seeds: int = 1,
    published: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Play every policy, `random` and `truth` on the same episodes, by default of the test split.

    `policies` lists what `policy` takes, or maps labels to those or to lists of them, one per
    training seed. A class or function is called with `seeds` seeds. With `published`, the learned
    baselines' shipped results join, in place of playing their one shipped seed. Further keywords
    go to `parallel_env`.
    """
    env = maetad_env.parallel_env(**{"split": "test", **settings})
    described = describe_episodes(env, episodes, seed)
    seeds = checks.whole_number("seeds", seeds)
    ready = published_runs(described) if published else {}
    if policies is None:
        shipped = registry.LEARNED if env.settings.scenario in BUILT_IN else ()
        policies = [*SCRIPTED, *shipped]
    sources = _sources(policies)
    entrants = [
        (label, registry.policy(source, seed + offset))
        for label, listed in sources.items()
        for source in listed
        if not (label in ready and source == label)
        for offset in range(seeds if registry.is_factory(source) else 1)
    ]
    if taken := ready.keys() & {label for label, _ in entrants}:
        raise ValueError(f"the label {taken.pop()!r} belongs to a published baseline")
    runs: dict[str, list[Run]] = {label: [] for label in sources}
    for label, policy in entrants:
        episode_seeds = track(range(seed, seed + episodes), str(label), episodes, progress)
        runs[label].append(evaluate(policy, env, episode_seeds))
    named = {label: list(map(_label, listed)) for label, listed in sources.items()}
    return Comparison(described, runs | ready, named)


def describe_episodes(env: Any, episodes: int, seed: int) -> dict[str, Any]:
    """Everything that decides which episodes are played, and how they are paid."""
    return {
        **provenance.describe(env.settings),
        "fingerprint": provenance.fingerprint(env.scenario),
        "episodes": checks.whole_number("episodes", episodes, 2, MAX_EPISODES),
        "seed": checks.whole_number("seed", seed, 0),
    }


def _sources(policies: Sequence[Any] | Mapping[str, Any]) -> dict[str, list[Any]]:
    """Each label's located sources, with the references first."""
    if isinstance(policies, str) or not isinstance(policies, Iterable):
        policies = [policies]
    if not isinstance(policies, Mapping):
        labelled = {_label(source): source for source in policies}
        if len(labelled) < len(policies):
            raise ValueError("two policies have the same name: label them, with a dict")
        policies = labelled
    sources: dict[str, list[Any]] = {name: [name] for name in REFERENCES}
    for label, given in policies.items():
        listed = list(given) if isinstance(given, list | tuple) else [given]
        if not listed:
            raise ValueError(f"the label {label!r} has no policy")
        if label in REFERENCES and listed != [label]:
            raise ValueError(f"the label {label!r} is kept for the score's reference")
        sources[label] = [registry.locate(source) for source in listed]
    return sources


def _label(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return str(source)
    return getattr(source, "__name__", type(source).__name__)
