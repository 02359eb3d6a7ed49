"""Baselines.

The learned baselines beside the scripted policies of [baselines.md](../baselines.md), on the test
split. A score is 0 for random play and 1 for the true matching.
"""

import os
from dataclasses import dataclass

from maetad_baselines.evaluation.comparison import EPISODES
from maetad_baselines.experiments.study import Study
from maetad_baselines.policies.registry import LEARNED
from maetad_env import checks
from maetad_env.scenarios import BUILT_IN


@dataclass(frozen=True, kw_only=True)
class Settings(Study):
    """Train and test the learned baselines. --ship also replaces the package's own policies."""

    scenarios: tuple[str, ...] = tuple(BUILT_IN)
    """Built-in names, or folders of saved scenarios."""
    algorithms: tuple[str, ...] = LEARNED
    """The learners to train."""
    seeds: int = 5
    """Training runs for each scenario and algorithm."""
    steps: int | None = None
    """Environment steps for each run. By default each scenario has its own budget."""
    episodes: int = EPISODES
    """Test episodes for each run."""
    workers: int = os.cpu_count() or 1

    FREE = (*Study.FREE, "scenarios", "algorithms")

    def __post_init__(self) -> None:
        checks.whole_number("--seeds", self.seeds)
        for name in self.scenarios if self.ship else ():
            checks.choice("built-in scenario", name, BUILT_IN)
