"""What a scenario keeps if its samples were made from images."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isqrt
from typing import Any

import numpy as np

from maetad_env import checks
from maetad_env.arrays import Array, at_least_, at_most_, cast, read_only, to_device
from maetad_env.detector import recall
from maetad_env.images.settings import GRID, TILES
from maetad_env.images.thresholds import Threshold

_SUMMARY_SIZE = 16


@dataclass(frozen=True, eq=False, repr=False)
class Photographs:
    backbone: str
    detail_backbone: str | None
    fingerprint: str
    """Of the backbones' weights."""
    blocks: int
    canvas: int
    """See `Backbone`."""
    patch: int
    """Pixels a side of one position."""
    thresholds: tuple[Threshold, ...]
    """One for each product."""
    pixels: np.ndarray
    """[n, resolution, resolution, 3] uint8: each sample's image."""
    projection: np.ndarray
    """[d, k], with orthonormal columns: from a tile's mean feature to what an agent observes."""

    def __post_init__(self) -> None:
        for name, most in (("blocks", 1024), ("canvas", GRID), ("patch", 1024)):
            checks.whole_number(name, getattr(self, name), 1, most)
        for threshold in self.thresholds:
            checks.number("a threshold", threshold.score, 0, inf)
        for name in ("pixels", "projection"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @property
    def resolution(self) -> int:
        return self.pixels.shape[1]

    @property
    def tile_of_position(self) -> np.ndarray:
        return recall.tile_of_position(GRID, (self.resolution // self.patch) ** 2)

    def check_against(self, samples: np.ndarray, n_products: int) -> None:
        count, n_positions, n_features = samples.shape
        side = isqrt(n_positions) * self.patch
        recall.tile_of_position(GRID, n_positions)
        checks.stored("pixels", self.pixels, "uint8", count, side, side, 3)
        checks.stored("projection", self.projection, "float32", n_features, "k")
        if len(self.thresholds) != n_products:
            raise ValueError(f"{len(self.thresholds)} thresholds for {n_products} products")

    def summary(self, device: str | None) -> "TileSummary":
        means = _tile_means(self.tile_of_position)
        return TileSummary(to_device(means, device), to_device(self.projection, device))

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        description = {name: getattr(self, name) for name in _DESCRIBED}
        description["thresholds"] = [threshold._asdict() for threshold in self.thresholds]
        return description, {"pixels": self.pixels, "projection": self.projection}

    @classmethod
    def from_saved(
        cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "Photographs":
        return cls(
            **{name: description[name] for name in _DESCRIBED},
            thresholds=tuple(Threshold(**threshold) for threshold in description["thresholds"]),
            pixels=arrays["pixels"],
            projection=arrays["projection"],
        )


_DESCRIBED = ("backbone", "detail_backbone", "fingerprint", "blocks", "canvas", "patch")


@dataclass(frozen=True, eq=False)
class TileSummary:
    """Shortens agents' pieces to a few numbers for each tile."""

    means: Array
    """[TILES, L]."""
    projection: Array

    @property
    def shape(self) -> tuple[int, int]:
        return TILES, self.projection.shape[1]

    def __call__(self, data: Array, positions: Array) -> tuple[Array, Array]:
        """[..., L, d] and [..., L] to [..., TILES, k] and the share held of each tile."""
        # Features are no longer than 1, so only a synthetic defect is ever clipped.
        summary = at_most_(at_least_(self.means @ data @ self.projection, -1), 1)
        return summary, at_most_(cast(positions, "float32") @ self.means.T, 1)


def principal_projection(samples: np.ndarray) -> np.ndarray:
    """The directions that hold most of the tiles' mean features, in [n, L, d] samples."""
    means = _tile_means(recall.tile_of_position(GRID, samples.shape[1])) @ samples
    rows = means.reshape(-1, samples.shape[-1]).astype(np.float64)
    return np.linalg.eigh(rows.T @ rows).eigenvectors[:, ::-1][:, :_SUMMARY_SIZE].astype(np.float32)


def _tile_means(tile_of_position: np.ndarray) -> np.ndarray:
    members = np.arange(TILES)[:, None] == tile_of_position
    return (members / members.sum(1, keepdims=True)).astype(np.float32)
