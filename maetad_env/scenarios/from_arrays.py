"""Splits a user's labelled arrays, and fits a detector to each label."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.detector import MAETAD, DetectorBank
from maetad_env.detector.training_set import TrainingSet
from maetad_env.units import Units

SPLITS = ("train", "val", "test")
MAX_POSITIONS = 1024
_VAL_SHARE, _TEST_SHARE = 0.15, 0.2


def fit_arrays(
    samples: ArrayLike, labels: ArrayLike, seed: int, device: str, detector: Mapping[str, Any]
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray, Units, DetectorBank]:
    """Return a scenario's problems, samples, labels, splits, units and detectors."""
    from maetad_env.detector.training import train_detectors

    settings = MAETAD(**detector).settings
    seed = checks.whole_number("seed", seed, 0)
    readings = checks.shaped("samples", samples, "n", "L", "d")
    checks.whole_number("L, the number of positions,", readings.shape[1], 2, MAX_POSITIONS)
    checks.finite("samples", readings)
    problems, indices = _index_labels(labels, len(readings))
    splits = draw_splits(indices, np.random.default_rng(seed))
    units = Units.of(readings[splits == 0])
    scaled = checks.finite("rescaled samples", units.to_game(readings))
    sets = [TrainingSet.of(scaled[(indices == k) & (splits == 0)]) for k in range(len(problems))]
    return problems, scaled, indices, splits, units, train_detectors(sets, settings, seed, device)


def draw_splits(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each sample an index in `SPLITS`, so that every label is in every split."""
    splits = np.zeros(len(labels), np.int64)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        val, test = (max(1, round(share * len(rows))) for share in (_VAL_SHARE, _TEST_SHARE))
        splits[rows[:val]] = SPLITS.index("val")
        splits[rows[val : val + test]] = SPLITS.index("test")
    return splits


def _index_labels(labels: ArrayLike, count: int) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the sorted names of the labels, and each sample's index among them."""
    values = np.asarray(labels, dtype=object)
    if values.shape != (count,):
        raise ValueError(f"labels must have shape [{count}], not {list(values.shape)}")
    for row, value in enumerate(values):
        if value is None or value != value:
            raise ValueError(f"labels[{row}] is {value}: every sample needs a label")
    try:
        names, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    except TypeError as error:
        raise ValueError(f"labels must be all numbers or all text: {error}") from error
    if len(names) < 2:
        raise ValueError(f"labels hold one class, {names[0]!r}: the game needs at least two")
    if counts.min() < len(SPLITS):
        raise ValueError(
            f"class {names[counts.argmin()]!r} has {counts.min()} samples: each needs at least "
            f"{len(SPLITS)}, one for each split"
        )
    return tuple(map(str, names)), indices.astype(np.int64)
