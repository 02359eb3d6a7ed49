"""Plots of comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from maetad_baselines.evaluation import statistics
from maetad_baselines.evaluation.comparison import REFERENCES, Comparison
from maetad_env.plotting import figure
from maetad_env.storage import PathLike

_LINE = "best-response"
# Grey, C7, is kept for the references.
_COLOURS = [f"C{index}" for index in range(10) if index != 7]


def plot_episode(comparison: Comparison, path: PathLike) -> None:
    """Score and matched share at each step of the episode."""

    def per_step(policy: str, metric: str) -> np.ndarray:
        values = np.array([run.steps[metric] for run in comparison.runs[policy]])
        return statistics.interquartile_mean(values.T)

    references = [per_step(name, "welfare") for name in REFERENCES]
    steps = np.arange(1, len(references[0]) + 1)
    with figure(path, columns=2, size=(5, 3.6)) as (scores, matched):
        for policy in comparison.runs:
            style = _style(comparison, policy)
            scores.plot(steps, statistics.score(per_step(policy, "welfare"), *references), **style)
            matched.plot(steps, 100 * per_step(policy, "matched"), **style)
        for panel, label in ((scores, "score"), (matched, "agents matched (%)")):
            panel.set(xlabel="step", ylabel=label, title=comparison.settings["scenario"])


def plot_learning(comparisons: Mapping[str, Comparison], path: PathLike) -> None:
    """A panel per scenario: the runs' interquartile mean and range, against best response."""
    with figure(path, len(comparisons), size=(max(3, 7 / len(comparisons)), 3.4)) as panels:
        for panel, (title, comparison) in zip(panels, comparisons.items(), strict=True):
            for policy, runs in comparison.runs.items():
                if curves := [np.transpose(run.curve) for run in runs if run.curve]:
                    steps = np.unique(np.concatenate([curve[0] for curve in curves]))
                    scores = np.transpose([np.interp(steps, *curve) for curve in curves])
                    style = _style(comparison, policy)
                    panel.plot(steps / 1000, statistics.interquartile_mean(scores), **style)
                    spread = scores.min(1), scores.max(1)
                    panel.fill_between(steps / 1000, *spread, color=style["color"], alpha=0.15)
            if _LINE in comparison.runs:
                level = comparison.estimate(_LINE).value
                panel.axhline(
                    level, color="black", linestyle="--", label=f"{_LINE} (informed, test)"
                )
            panel.set(title=title, xlabel="environment steps (thousands)", ylim=(0, None))
        panels[0].set_ylabel("validation score")


def plot_scores(comparisons: Mapping[str, Comparison], path: PathLike) -> None:
    """A panel per scenario: each policy's score with its interval."""
    with figure(path, len(comparisons), size=(max(3, 7 / len(comparisons)), 2.6)) as panels:
        for panel, (title, comparison) in zip(panels, comparisons.items(), strict=True):
            policies = [policy for policy in comparison.runs if policy not in REFERENCES]
            styles = [_style(comparison, policy) for policy in policies]
            for row, (policy, style) in enumerate(zip(policies, styles, strict=True)):
                score = comparison.estimate(policy)
                panel.plot([score.low, score.high], [-row, -row], color=style["color"])
                panel.plot(score.value, -row, "o", color=style["color"])
            labels = [style["label"] if panel is panels[0] else "" for style in styles]
            panel.set_yticks(-np.arange(len(policies)), labels)
            panel.set(title=title, xlabel="test score")


def _style(comparison: Comparison, policy: str) -> dict[str, Any]:
    informed = comparison.runs[policy][0].informed
    others = [name for name in comparison.runs if name not in REFERENCES]
    return {
        "label": f"{policy} (informed)" if informed else policy,
        "linestyle": "--" if informed else "-",
        "color": "0.6" if policy in REFERENCES else _COLOURS[others.index(policy) % len(_COLOURS)],
    }
