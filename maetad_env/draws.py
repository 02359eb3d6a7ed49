"""Random draws, from each back end's own generator."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from maetad_env.arrays import Array, to_numpy

Shape = tuple[int, ...]


class Draws(Protocol):
    """The first axis of every result runs over games."""

    def uniform(self, shape: Shape, dtype: str = "float64") -> Array:
        """From 0 up to 1. A back end may give float32 whatever `dtype` asks for."""

    def integers(self, low: int, high: int, shape: Shape, needed: Array | None = None) -> Array:
        """From `low` up to `high`. Where no entry is `needed`, a back end may skip the draw."""

    def permutations(self, values: Array, games: int) -> Array:
        """A copy of `values` for each game, shuffled along the last axis."""


class NumpyDraws:
    """One generator for all games."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def uniform(self, shape: Shape, dtype: str = "float64") -> Array:
        return self.rng.random(shape, np.dtype(dtype))

    def integers(self, low: int, high: int, shape: Shape, needed: Array | None = None) -> Array:
        if needed is not None and not needed.any():
            return np.full(shape, low)
        return self.rng.integers(low, high, shape)

    def permutations(self, values: Array, games: int) -> Array:
        return self.rng.permuted(values[None].repeat(games, axis=0), axis=-1)


class DrawsPerGame:
    """A generator for each game, so that a game does not depend on the others in its batch.

    They draw on the host, and `convert` moves the results to the back end.
    """

    def __init__(self, seeds: Sequence[int], convert: Callable[[np.ndarray], Array]) -> None:
        self._each = [NumpyDraws(np.random.default_rng(seed)) for seed in seeds]
        self._convert = convert

    def uniform(self, shape: Shape, dtype: str = "float64") -> Array:
        return self._convert(np.array([one.uniform(shape[1:], dtype) for one in self._each]))

    def integers(self, low: int, high: int, shape: Shape, needed: Array | None = None) -> Array:
        integers = np.full(shape, low)
        for game in range(shape[0]) if needed is None else np.flatnonzero(to_numpy(needed)):
            integers[game] = self._each[game].integers(low, high, shape[1:])
        return self._convert(integers)

    def permutations(self, values: Array, games: int) -> Array:
        values = to_numpy(values)
        return self._convert(np.array([one.rng.permuted(values, axis=-1) for one in self._each]))
