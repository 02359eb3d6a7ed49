"""Plots of convergence tests and of surveys."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from maetad_env.plotting import figure
from maetad_env.storage import PathLike


def plot_curves(curves: Mapping[str, np.ndarray], title: str, path: PathLike) -> None:
    """A panel for each [runs, steps] measure."""
    with figure(path, len(curves), size=(3.6, 3)) as panels:
        for panel, (name, runs) in zip(panels, curves.items(), strict=True):
            panel.plot(runs.mean(0), label="mean")
            quartiles = np.quantile(runs, [0.25, 0.75], axis=0)
            panel.fill_between(range(runs.shape[1]), *quartiles, alpha=0.2, label="middle half")
            panel.set(xlabel="step", ylabel=name)
        panels[0].figure.suptitle(title)


def plot_histograms(values: Mapping[str, Sequence[float]], title: str, path: PathLike) -> None:
    """A panel for each fact, with a value per game."""
    with figure(path, 2, -(-len(values) // 2), size=(4.2, 2.4)) as panels:
        for panel, (name, facts) in zip(panels, values.items(), strict=False):
            # Rounding noise around one value would otherwise be spread over the whole axis.
            panel.hist(np.round(facts, 9), bins=15, rwidth=0.9)
            panel.set(xlabel=name, ylabel="games")
            panel.yaxis.get_major_locator().set_params(integer=True)
        panels[0].figure.suptitle(title)


def plot_blend(rows: Sequence[Mapping[str, Any]], path: PathLike) -> None:
    """A column per scenario and a line per policy, against the utility."""
    scenarios = list(dict.fromkeys(row["scenario"] for row in rows))
    lines = list(dict.fromkeys(row["policy"] for row in rows))
    measures = ("share settled", "final welfare")
    lowest = min(row[measures[0]] for row in rows)
    with figure(path, len(scenarios), len(measures), size=(4.6, 2.7)) as panels:
        cells = ((measure, scenario) for measure in measures for scenario in scenarios)
        for panel, (measure, scenario) in zip(panels, cells, strict=True):
            for policy, style in zip(lines, cycle(("o-", "s--", "x:"))):
                line = [
                    row for row in rows if (row["scenario"], row["policy"]) == (scenario, policy)
                ]
                blends, values = ([row[key] for row in line] for key in ("utility", measure))
                panel.plot(blends, values, style, label=policy, fillstyle="none")
            if measure == measures[0]:
                panel.set(title=scenario, ylabel=measure, ylim=(lowest - 0.05, 1.02))
            else:
                panel.set(xlabel="utility: 0 is own, 1 is marginal", ylabel=measure)
