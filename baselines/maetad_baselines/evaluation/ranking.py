"""How well scores rank the defective above the normal."""

import numpy as np


def detection_quality(defective: np.ndarray, scores: np.ndarray) -> dict[str, float] | None:
    """AUROC and average precision; None unless there are both normal and defective cases.

    These are scikit-learn's figures, ties included, from plain sorts: its argsorts of ten million
    pixels would take longer than most of the detectors.
    """
    labels = defective.astype(bool, copy=False)
    positives, negatives = np.sort(scores[labels]), np.sort(scores[~labels])
    if not len(positives) or not len(negatives):
        return None
    if not np.isfinite(scores).all():
        raise ValueError("a detector gave a score that is not finite")
    below = np.searchsorted(negatives, positives, side="left")
    not_above = np.searchsorted(negatives, positives, side="right")
    hits = len(positives) - np.searchsorted(positives, positives, side="left")
    precision = hits / (hits + len(negatives) - below)
    auroc = (below + not_above).mean() / (2 * len(negatives))
    return {"auroc": float(auroc), "average_precision": float(precision.mean())}
