"""A scenario's samples, and pieces of them, as pictures."""

from math import isqrt

import numpy as np

from maetad_env.scenarios import Scenario

_MOSAIC_SAMPLES = 2  # of each product


def pictures(
    scenario: Scenario, values: np.ndarray, sample_ids: np.ndarray | None = None
) -> np.ndarray:
    """Draw [n, L, d] values as uint8 [n, H, W, 3], each position a cell of `near_square(L)`.

    `sample_ids` [n] is given where the values are pieces of those samples.
    """
    rows, columns = near_square(values.shape[1])
    if scenario.photographs is None:
        grey = (255 * values.clip(0, 1)).astype(np.uint8)
        cells = grey.reshape(len(values), -1, *near_square(values.shape[2]), 1).repeat(3, axis=-1)
    else:
        patch = scenario.photographs.patch
        stored = scenario.photographs.pixels.reshape(-1, rows, patch, columns, patch, 3)
        if sample_ids is None:
            samples, positions = _most_alike(scenario, values)
        else:
            samples, positions = sample_ids[:, None], np.arange(rows * columns)
        cells = stored[samples, positions // columns, :, positions % columns]
        cells = cells * values.any(-1).reshape(len(values), -1, 1, 1, 1)
    height, width = cells.shape[2:4]
    placed = cells.reshape(len(values), rows, columns, height, width, 3).swapaxes(2, 3)
    return placed.reshape(len(values), rows * height, columns * width, 3)


def near_square(count: int) -> tuple[int, int]:
    """The rows and columns that `count` cells fill, row by row."""
    rows = max(rows for rows in range(1, isqrt(count) + 1) if count % rows == 0)
    return rows, count // rows


def _most_alike(scenario: Scenario, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features have no inverse: the [n, L] samples and positions of the nearest stored patches."""
    labels = scenario.labels
    rank = np.arange(len(labels)) - np.searchsorted(labels, labels)
    rows = np.flatnonzero(rank < _MOSAIC_SAMPLES)
    known = scenario.samples[rows].reshape(-1, values.shape[-1])
    lengths = np.square(known).sum(-1)
    nearest = np.stack([(lengths - 2 * sample @ known.T).argmin(-1) for sample in values])
    return rows[nearest // values.shape[1]], nearest % values.shape[1]
