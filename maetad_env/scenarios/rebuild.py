"""Rebuilds the shipped scenarios: `python -m maetad_env.scenarios.rebuild [--servers FOLDER]`.

The digits are scikit-learn's copy of the test set of the UCI Optical Recognition of Handwritten
Digits data, created by E. Alpaydin in 1998. With `--servers` it rebuilds `servers` instead, from
the Application Server Dataset in the layout that docs/sensors.md describes.
"""

import shutil
import tempfile
from pathlib import Path

import cyclopts
import numpy as np
import torch
from sklearn.datasets import load_digits

from maetad_env.scenarios.builtin import SAVED
from maetad_env.scenarios.scenario import Scenario

CLASSES = {"digits": (0, 1, 2), "lookalike": (3, 8, 9), "large": tuple(range(10))}
SERVERS = ("server-01", "server-02", "server-03")


def digit_patches(classes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return these digits as [n, 16, 4], a 2x2 patch per position, with their labels."""
    digits = load_digits()
    chosen = np.isin(digits.target, classes)
    patches = digits.images[chosen].reshape(-1, 4, 2, 4, 2).swapaxes(2, 3)
    return patches.reshape(-1, 16, 4), digits.target[chosen]


def fit_servers(folder: Path) -> Scenario:
    """Fit the first three servers of a folder with `train`, `test` and `labels`."""
    with tempfile.TemporaryDirectory() as chosen:
        for part in ("train", "test", "labels"):
            Path(chosen, part).mkdir()
            for server in SERVERS:
                shutil.copy(folder / part / f"{server}.csv", Path(chosen, part))
        return Scenario.from_tables(chosen, name="servers")


def main(*, servers: Path | None = None) -> None:
    # One thread, so that sums are taken in the same order on any number of cores.
    torch.set_num_threads(1)
    digits = (Scenario.from_arrays(*digit_patches(own), name=name) for name, own in CLASSES.items())
    for scenario in digits if servers is None else [fit_servers(servers)]:
        scenario.save(SAVED / scenario.name)
        print(f"wrote {SAVED / scenario.name}")


if __name__ == "__main__":
    cyclopts.run(main)
