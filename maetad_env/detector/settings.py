"""The shape of a detector and how it is trained."""

from dataclasses import dataclass

from maetad_env import checks

ARCHITECTURES = ("blind-spot", "plain", "recall")
MAX_DEPTH = 1024
MAX_ATTENTION = 2**27
"""Heads x positions x positions."""


@dataclass(frozen=True)
class DetectorSettings:
    architecture: str = "blind-spot"
    """`blind-spot` cannot copy its input. `plain` can, and gets no noise: it breaks the game.
    `recall` is for photographs, and cannot copy either."""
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
    tiles: int = 4
    """`recall`: positions fill a square of this many tiles a side. Training masks whole tiles."""
    prototypes: int = 6144
    """`recall`: how many normal positions are remembered."""
    neighbours: int = 12
    """`recall`: how many prototypes are blended."""
    detail: int = 0
    """`recall`: this many of the last features are a second view, which is blended on its own."""
    misfit: str = "added"
    """`recall`: being out of place is `added` to a patch's error, or `multiplied` into it."""
    trust: float = 0.15
    """`recall`: the share kept of the learned doubt. Real defects differ from training's."""

    def __post_init__(self) -> None:
        checks.choice("architecture", self.architecture, ARCHITECTURES)
        checks.choice("misfit", self.misfit, ("added", "multiplied"))
        # Stored back as Python numbers, so that NumPy scalars can be saved as JSON.
        sizes = ("width", "heads", "depth", "hidden", "tiles", "prototypes", "neighbours")
        for name in (*sizes, "steps", "batch_size"):
            object.__setattr__(self, name, checks.whole_number(name, getattr(self, name)))
        shares = ("max_masked", "max_outliers", "trust")
        for name in ("learning_rate", "weight_decay", "noise", *shares):
            object.__setattr__(self, name, checks.number(name, getattr(self, name)))
        checks.whole_number("neighbours", self.neighbours, 1, self.prototypes)
        checks.whole_number("depth", self.depth, 1, MAX_DEPTH)
        object.__setattr__(self, "detail", checks.whole_number("detail", self.detail, 0))

    def check_size(self, n_positions: int, n_features: int) -> None:
        """Refuse samples that these settings cannot run on, before anything is allocated."""
        checks.whole_number("detail", self.detail, 0, n_features - 1)
        if self.heads * n_positions**2 > MAX_ATTENTION:
            raise ValueError(
                f"{n_positions:,} positions and {self.heads:,} heads pass the limit of "
                f"{MAX_ATTENTION:,} attention weights: use fewer, larger positions"
            )
