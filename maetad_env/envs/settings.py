"""The arguments that all interfaces take."""

from collections.abc import Sequence
from dataclasses import dataclass

from maetad_env.game import Utility
from maetad_env.scenarios import Scenario
from maetad_env.storage import PathLike

RENDER_MODES = ("human", "rgb_array", "ansi")


@dataclass(frozen=True)
class EnvSettings:
    scenario: PathLike | Scenario = "digits"
    """A built-in name, the folder of a saved scenario, or a `Scenario`."""
    agents_per_problem: int | Sequence[int] = 4
    """The agents in each line: one number for every line, or one for each."""
    utility: Utility | None = None
    """`own`, `marginal`, `team`, or a number that blends `own` (0) into `marginal` (1). By default
    the scenario's own."""
    merge: str = "sum"
    """How an aggregator merges readings at the same position: `sum` or `mean`."""
    max_cycles: int = 25
    """Steps per episode."""
    split: str = "train"
    """Where samples come from: `train`, `val` or `test`."""
    render_mode: str | None = None
    """`rgb_array` for a picture, `ansi` for text, or `human` for a window."""
    device: str = "cpu"
    """Where the games are played: `cpu`, `cuda` or `cuda:N`."""
