"""Brings a saved scenario of an older format up to date, so that it gives what it always gave."""

from typing import Any

import numpy as np

FORMAT_VERSION = 4

_RECALL_SETTINGS = {
    "tiles": "tiles",
    "prototypes": "prototypes",
    "neighbours": "neighbours",
    "detail": "detail",
    "misfit": "context_error",
    "trust": "gate_strength",
}


def migrate(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Rewrite both in place, from their `format_version` to the newest."""
    for version, upgrade in enumerate((_from_format_1, _from_format_2, _from_format_3), start=1):
        if description["format_version"] <= version:
            upgrade(description, arrays)


def _from_format_1(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """State what format 1 took for granted."""
    description["detector"]["misfit"] = "multiplied"
    if "photographs" in description:
        description["photographs"] |= {"detail_backbone": None, "canvas": 1}


def _from_format_2(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Format 2 gave every detector the settings of `recall`, and had no `kind`."""
    description.setdefault("origin", {})
    detector = description["detector"]
    recall = {new: detector.pop(old) for old, new in _RECALL_SETTINGS.items() if old in detector}
    if detector["architecture"] == "recall":
        detector |= recall
    for name in [name for name in arrays if name.startswith("detector.doubt.")]:
        arrays[name.replace("doubt", "gate")] = arrays.pop(name)
    description["kind"] = {"name": "arrays"}
    if "photographs" in description:
        kind = description["kind"] = description.pop("photographs")
        kind |= {"name": "photographs", "revisions": [None, None], "bit_depth": None}
        kind["thresholds"] = [{**threshold, "scores": []} for threshold in kind["thresholds"]]
        arrays |= {f"kind.{name}": arrays.pop(name) for name in ("pixels", "projection")}


def _from_format_3(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Tables had the first three of the five checks, and neither scaled nor smoothed them."""
    _without_examples(description["detector"], arrays)
    kind = description["kind"]
    if kind["name"] == "tables":
        for number in range(len(kind["machines"])):
            own = f"kind.{number}."
            arrays[own + "weights"] = np.pad(arrays[own + "weights"], (0, 2))
            arrays[own + "scales"] = np.ones((5, len(kind["sensors"])))
            arrays[own + "smoothing"] = np.array([1.0, 0.0, 0.0])


def _without_examples(detector: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Up to format 3, the context's error in `recall` was the transformer's, at a fixed gain."""
    if detector["architecture"] == "recall":
        multiplied = detector.get("context_error") == "multiplied"
        detector |= {"examples": 0, "context_gain": 1.0 if multiplied else 8.0}
        count, _, n_positions, n_features = arrays["detector.head_bias"].shape
        arrays["detector.examples"] = np.zeros((count, 0, n_positions, min(32, n_features)))
