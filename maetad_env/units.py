"""The change from a user's units to those that the game is played in."""

import warnings
from dataclasses import dataclass

import numpy as np

_TAIL = 0.01
# Below this share of a feature's range, a typical position is in other units than the rest.
_FLATTENED = 0.1


@dataclass(frozen=True, eq=False)
class Units:
    """Maps readings to about 0 to 1, so that a game does not depend on their units.

    Both arrays are [d], or [L, d] where positions differ in their units, as sensors do.
    """

    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, observed: np.ndarray | None = None) -> "Units":
        """Measure [..., L, d] samples, at their observed [..., L] positions."""
        readings = samples.reshape(-1, *samples.shape[-2:]).astype(np.float64)
        if observed is not None:
            readings[~observed.reshape(readings.shape[:2])] = np.nan
        low, size = _ranges(readings.reshape(-1, readings.shape[-1]))
        own_low, own_size = _ranges(readings)
        varying = np.ma.masked_equal(own_size, 0)
        apart = np.ma.filled(np.ma.median(varying, axis=0) < _FLATTENED * size, False)
        if apart.any():
            low, size = np.where(apart, own_low, low), np.where(apart, own_size, size)
        return cls(low, np.where(size > 0, size, 1.0))

    def check_against(self, sample_shape: tuple[int, int]) -> None:
        for name, array in (("offset", self.offset), ("scale", self.scale)):
            if array.shape not in (sample_shape, sample_shape[1:]) or not np.isfinite(array).all():
                raise ValueError(f"the units' {name} must be finite, and of shape [d] or [L, d]")
        if not self.scale.all():
            raise ValueError("the units' scale cannot be 0")

    def to_game(self, samples: np.ndarray) -> np.ndarray:
        return ((samples - self.offset) / self.scale).astype(np.float32)

    def from_game(self, samples: np.ndarray) -> np.ndarray:
        return samples * self.scale + self.offset


def _ranges(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts and sizes along the first axis, by quantiles, so that a stray reading is ignored."""
    with warnings.catch_warnings():
        # A position that nobody observed has no range, and gets zeros.
        warnings.simplefilter("ignore", RuntimeWarning)
        quantile = np.nanquantile if np.isnan(readings).any() else np.quantile
        bounds = quantile(readings, [0, _TAIL, 1 - _TAIL, 1], axis=0)
    least, low, high, most = np.nan_to_num(bounds)
    return low, np.where(high > low, high - low, most - least)
