"""What a result records about how it was made."""

import hashlib
import os
import platform
import re
from dataclasses import fields
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from maetad_env import EnvSettings, Scenario
from maetad_env.envs import ParallelMatchingEnv

_PACKAGES = ("maetad_env", "numpy", "torch", "pettingzoo", "stable-baselines3", "scikit-learn")


def versions(*extras: str) -> dict[str, str]:
    """Of the environment, Python and the main libraries, and of the `extras` that are installed."""
    found = ((name, next(iter(distributions(name=name)), None)) for name in (*_PACKAGES, *extras))
    return {
        "environment": ParallelMatchingEnv.metadata["name"],
        "python": platform.python_version(),
        **{name: package.version for name, package in found if package},
    }


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores"


def describe(settings: EnvSettings) -> dict[str, Any]:
    """Return the settings that decide results, as JSON values."""
    described = {
        field.name: np.asarray(getattr(settings, field.name)).tolist()
        for field in fields(settings)
        if field.name not in ("scenario", "render_mode", "device")
    }
    scenario = settings.scenario
    name = scenario.name if isinstance(scenario, Scenario) else os.fspath(scenario)
    return {"scenario": name, **described}


def fingerprint(scenario: Scenario) -> str:
    """Tells apart scenarios that share a name or a folder. Saved policies hold it."""
    digest = hashlib.sha256(repr(scenario.rules).encode())
    weights = scenario.bank.weights
    for array in (scenario.samples, scenario.splits, *(weights[name] for name in sorted(weights))):
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]
