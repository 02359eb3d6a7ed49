"""The arguments that all three faces take."""

from dataclasses import dataclass, fields
from typing import Any

from maetad_env import checks
from maetad_env.game import Utility
from maetad_env.scenarios import Scenario
from maetad_env.storage import PathLike

RENDER_MODES = ("human", "rgb_array", "ansi")


@dataclass(frozen=True)
class EnvSettings:
    scenario: PathLike | Scenario = "digits"
    """A built-in name, the folder of a saved scenario, or a `Scenario`."""
    agents_per_problem: int = 4
    utility: Utility = "own"
    """`own`, `marginal`, `team`, or a number that blends `own` (0) into `marginal` (1)."""
    merge: str = "sum"
    """How an aggregator merges readings at the same position: `sum` or `mean`."""
    max_cycles: int = 25
    """Steps per episode."""
    split: str = "train"
    """Where samples come from: `train`, `val` or `test`."""
    render_mode: str | None = None
    device: str = "cpu"

    @classmethod
    def of(cls, *args: Any, **keywords: Any) -> "EnvSettings":
        """Like the constructor, but a misspelt keyword gets the list of valid ones."""
        checks.known_keywords(keywords, [field.name for field in fields(cls)])
        return cls(*args, **keywords)
