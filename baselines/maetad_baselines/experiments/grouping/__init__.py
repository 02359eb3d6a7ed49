"""Finding groups.

How often the seeding of `fit_by_game`, which [training.md](../training.md) describes, finds the
true groups, refuses, or is wrong. Groups that it finds are final, so no detector is trained here.
"""

from dataclasses import dataclass
from pathlib import Path

from maetad_baselines.experiments.study import Study


@dataclass(frozen=True, kw_only=True)
class Settings(Study):
    """Whether fit_by_game tells real servers apart."""

    data: Path
    """A folder with a CSV file for each server: a header, then a row of metrics for each time."""
    lengths: tuple[int, ...] = (20, 50, 150, 400, 1200)
    """The numbers of rounds."""

    FREE = (*Study.FREE, "data")

    def command(self, part: str) -> str:
        return super().command(f"{part} --data DATA")
