"""How a scenario's games change between episodes and steps."""

from dataclasses import dataclass

from maetad_env import checks


@dataclass(frozen=True)
class Rules:
    shuffle: bool = False
    """Redraw the aggregators' order at each reset."""
    stream: bool = False
    """Draw a new sample for each problem at every step."""
    defect_rate: float = 0.0
    """The share of samples that carry a local defect."""
    dropout_rate: float = 0.0
    """The chance that a position has no reading."""
    switch_rate: float = 0.0
    """In a stream, the chance per step that two production lines swap products."""

    def __post_init__(self) -> None:
        for name in ("shuffle", "stream"):
            if getattr(self, name) not in (True, False):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}")
            object.__setattr__(self, name, bool(getattr(self, name)))
        for name in ("defect_rate", "dropout_rate", "switch_rate"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name)))
        if self.switch_rate and not self.stream:
            raise ValueError("switch_rate needs stream=True")
