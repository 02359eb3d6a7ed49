"""The shape of a detector and how it is trained."""

from dataclasses import dataclass
from typing import ClassVar

from maetad_env import checks

MAX_DEPTH = 1024


@dataclass(frozen=True)
class DetectorSettings:
    """The size of a detector, and how it is trained."""

    NAMES: ClassVar[tuple[str, ...]] = ("blind-spot", "plain")
    """The architectures that take these settings."""

    architecture: str = "blind-spot"
    """`blind-spot` cannot copy its input. `plain` can, and gets no noise: it breaks the game."""
    width: int = 16
    """Numbers per token."""
    heads: int = 2
    """Attention heads per block."""
    depth: int = 1
    """Decoder blocks."""
    hidden: int = 32
    """Units in a block's feed-forward layer."""
    steps: int = 4000
    """Gradient steps."""
    batch_size: int = 64
    learning_rate: float = 0.01
    weight_decay: float = 0.1
    max_masked: float = 0.9
    """Each training sample hides a share of its positions, drawn from 0 up to this."""
    noise: float = 0.25
    """Gaussian noise on training inputs, in standard deviations of the data."""
    max_outliers: float = 0.25
    """A share of each sample's positions, drawn from 0 up to this, gets seven times that noise."""

    def __post_init__(self) -> None:
        checks.choice("architecture", self.architecture, self.NAMES)
        # Stored back as Python numbers, so that NumPy scalars can be saved as JSON.
        for name in ("width", "heads", "depth", "hidden", "steps", "batch_size"):
            object.__setattr__(self, name, checks.whole_number(name, getattr(self, name)))
        for name in ("learning_rate", "weight_decay", "noise", "max_masked", "max_outliers"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name)))
        checks.whole_number("depth", self.depth, 1, MAX_DEPTH)

    @property
    def can_copy(self) -> bool:
        """Whether a position's own reading reaches its reconstruction."""
        return self.architecture == "plain"
