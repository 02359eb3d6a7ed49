"""What one detector learns from."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TrainingSet:
    samples: np.ndarray
    """[n, L, d], finite."""
    observed: np.ndarray
    """[n, L] bool: the positions that hold a reading."""
    labels: np.ndarray
    """[n, L]: the positions that are anomalous, or the share of each that is."""
    origins: np.ndarray | None = None
    """[n]: equal for samples that are altered copies of each other. By default none are."""

    @classmethod
    def of(
        cls,
        samples: np.ndarray,
        observed: np.ndarray | None = None,
        labels: np.ndarray | None = None,
    ) -> "TrainingSet":
        """Default to samples that are whole and normal."""
        whole = np.ones(samples.shape[:2], bool)
        return cls(
            samples, whole if observed is None else observed, ~whole if labels is None else labels
        )

    @property
    def normal(self) -> np.ndarray:
        """[n, L] bool."""
        return self.observed & (self.labels == 0)

    @property
    def exemplary(self) -> np.ndarray:
        """[n, L] bool: the positions of flawless samples, or the normal ones if there are none.

        A position beside a defect is not quite normal.
        """
        normal = self.normal
        flawless = (normal == self.observed).all(1) & normal.any(1)
        return normal & flawless[:, None] if flawless.any() else normal

    def units(self) -> tuple[np.ndarray, float]:
        """The mean [L, d] of the normal readings, and their spread around it."""
        normal = self.normal[..., None]
        counts = normal.sum(0)
        centre = self.samples.sum(0, np.float64, where=normal) / np.maximum(counts, 1)
        squares = np.square(self.samples - centre).sum(where=normal)
        spread = math.sqrt(squares / max(counts.sum() * centre.shape[1], 1))
        return centre, spread or 1.0
