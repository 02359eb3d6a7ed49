"""Pixel AP, pixel AUROC and image AUROC, on what was observed. None means undefined."""

import numpy as np
from numpy.typing import NDArray

from maetad_baselines.detection.trial import Prediction, Trial, observed_pixels
from maetad_baselines.evaluation.ranking import detection_quality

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


def ap_and_auroc(scores: np.ndarray, labels: np.ndarray) -> tuple[float | None, float | None]:
    found = detection_quality(labels, scores)
    return (100 * found["average_precision"], 100 * found["auroc"]) if found else (None, None)
