"""Training without labels.

Ablations of `fit_by_game`, which [training.md](../training.md) describes. They are ours: the paper
has none. A figure is the mean of 5 seeds, and ± covers its 95% interval.

- Each run has 150 rounds and four agents a problem. Every problem has the same fixed slots, so
  that overlap gives nothing away.
- AUROC and average precision (AP) are over the positions of test samples. In "half silent", each
  agent misses half of the test rounds.
- Each row's final detectors see 500 x 64 training samples a problem. The game from random groups
  spends more if it trains again, as "trainings" shows.
- The central detector has at least the parameters of the M together, and gets correctly assembled
  samples. k-means clusters the agents' mean pieces. "Examples" are two a problem.
- The last three rows use the true groups. "Labelled defects" adds ten noisy samples a problem, for
  Eq. (1)'s second term.
- "With drift", all problems share a drift in brightness of ±30% in the training rounds.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from maetad_baselines.experiments.study import Study
from maetad_env import checks


@dataclass(frozen=True, kw_only=True)
class Settings(Study):
    """Ablations of training without labels."""

    scenarios: tuple[str, ...] = ("digits",)
    """For digits: the scenarios whose samples make the rounds, such as lookalike."""
    products: Path | None = None
    """For photographs, which runs only with this: a folder of products."""
    seeds: int = 5
    """Runs for each row."""
    steps: int = 500
    """Gradient steps for each detector."""
    workers: int = os.cpu_count() or 1

    FREE = (*Study.FREE, "products")
    LIBRARIES = ("transformers",)

    def __post_init__(self) -> None:
        checks.whole_number("--seeds", self.seeds, 2)
        checks.whole_number("--steps", self.steps)

    def chosen_parts(self) -> list[str]:
        return list(self.parts) or (self.all_parts() if self.products else ["digits"])

    def command(self, part: str) -> str:
        return super().command(f"{part} --products DATA" if part == "photographs" else part)
