"""The shipped per-seed results of the learned baselines."""

from pathlib import Path
from typing import Any

from maetad_baselines.evaluation.runs import Run
from maetad_baselines.policies.registry import SHIPPED
from maetad_env import storage
from maetad_env.scenarios import BUILT_IN


def results_path(root: Path, scenario: str) -> Path:
    return root / scenario / "results.json"


def published_runs(settings: dict[str, Any]) -> dict[str, list[Run]]:
    """Return each algorithm's runs, if they were played on the episodes that `settings` gives."""
    if settings["scenario"] not in BUILT_IN:
        raise ValueError(f"results are published only for {', '.join(BUILT_IN)}")
    results = storage.read_json(results_path(SHIPPED, settings["scenario"]))
    if settings["fingerprint"] != results["settings"]["fingerprint"]:
        raise ValueError(f"results are published only for the built-in {settings['scenario']}")
    for name, value in results["settings"].items():
        if settings[name] != value:
            raise ValueError(
                f"the published results have {name}={value!r}, not {settings[name]!r}, "
                "so they cannot join this comparison"
            )
    return {name: [Run(**run) for run in runs] for name, runs in results["runs"].items()}
