"""Pixel AP, pixel AUROC and image AUROC, on what was observed. None means undefined."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maetad_baselines.detection.trial import Prediction, Trial, observed_pixels

Metrics = dict[str, float | None]


def measure(trial: Trial, tiles: NDArray[np.bool_], prediction: Prediction) -> Metrics:
    """The three metrics, in percent, pooled over a product's test images."""
    observed = observed_pixels(tiles)
    scored = observed & trial.located[:, None, None]
    pixel_ap, pixel_auroc = ap_and_auroc(prediction.maps[scored], trial.defects[scored])
    # An image whose whole defect is hidden is neither good nor detectable.
    hidden = trial.defects.any(axis=(1, 2)) & ~(trial.defects & observed).any(axis=(1, 2))
    _, image_auroc = ap_and_auroc(prediction.scores[~hidden], trial.defective[~hidden])
    return {"pixel_ap": pixel_ap, "pixel_auroc": pixel_auroc, "image_auroc": image_auroc}


def ap_and_auroc(
    scores: NDArray[np.floating[Any]], labels: NDArray[np.bool_]
) -> tuple[float | None, float | None]:
    """scikit-learn's two figures, ties included, from plain sorts: its argsorts of ten million
    pixels would take longer than most of the detectors."""
    positives, negatives = np.sort(scores[labels]), np.sort(scores[~labels])
    if not len(positives) or not len(negatives):
        return None, None
    if not np.isfinite(scores).all():
        raise ValueError("a detector gave a score that is not finite")
    below = np.searchsorted(negatives, positives, side="left")
    not_above = np.searchsorted(negatives, positives, side="right")
    hits = len(positives) - np.searchsorted(positives, positives, side="left")
    precision = hits / (hits + len(negatives) - below)
    auroc = (below + not_above).mean() / (2 * len(negatives))
    return 100 * float(precision.mean()), 100 * float(auroc)
