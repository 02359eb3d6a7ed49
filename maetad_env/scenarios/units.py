"""The change from a user's units to those that the game is played in."""

from dataclasses import dataclass

import numpy as np

_TAIL = 0.01


@dataclass(frozen=True, eq=False)
class Units:
    """Maps each of the d features to about 0 to 1, so that a game does not depend on its units."""

    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> "Units":
        """Measure ranges by quantiles, so that one stray reading does not flatten the others."""
        readings = samples.reshape(-1, samples.shape[-1]).astype(np.float64)
        low, high = np.quantile(readings, [_TAIL, 1 - _TAIL], axis=0)
        scale = np.where(high > low, high - low, np.ptp(readings, axis=0))
        return cls(low, np.where(scale > 0, scale, 1.0))

    def to_game(self, samples: np.ndarray) -> np.ndarray:
        return ((samples - self.offset) / self.scale).astype(np.float32)

    def from_game(self, samples: np.ndarray) -> np.ndarray:
        return samples * self.scale + self.offset
