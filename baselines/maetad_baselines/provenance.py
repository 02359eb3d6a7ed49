"""What a result file records about how it was made."""

import hashlib
import os
import platform
from dataclasses import fields
from importlib.metadata import version
from typing import Any

import numpy as np

from maetad_env import EnvSettings, Scenario
from maetad_env.envs import ParallelMatchingEnv

_PACKAGES = ("maetad_env", "numpy", "torch", "pettingzoo", "stable-baselines3", "scikit-learn")


def versions(*extras: str) -> dict[str, str]:
    return {
        "environment": ParallelMatchingEnv.metadata["name"],
        "python": platform.python_version(),
        **{package: version(package) for package in (*_PACKAGES, *extras)},
    }


def describe(settings: EnvSettings) -> dict[str, Any]:
    """Return the settings that decide results, as JSON values."""
    described = {
        field.name: np.asarray(getattr(settings, field.name)).item()
        for field in fields(settings)
        if field.name not in ("scenario", "render_mode", "device")
    }
    scenario = settings.scenario
    name = scenario.name if isinstance(scenario, Scenario) else os.fspath(scenario)
    return {"scenario": name, **described}


def fingerprint(scenario: Scenario) -> str:
    """Tells apart scenarios that share a name or a folder."""
    digest = hashlib.sha256(repr(scenario.rules).encode())
    weights = scenario.bank.weights
    for array in (scenario.samples, scenario.splits, *(weights[name] for name in sorted(weights))):
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]
