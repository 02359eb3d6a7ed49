"""Rebuilds the shipped scenarios: `python -m maetad_env.scenarios.rebuild`.

The data is scikit-learn's copy of the test set of the UCI Optical Recognition of Handwritten Digits
data, created by E. Alpaydin in 1998.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits

from maetad_env.scenarios.builtin import SAVED
from maetad_env.scenarios.scenario import Scenario

CLASSES = {"digits": (0, 1, 2), "lookalike": (3, 8, 9), "large": tuple(range(10))}


def digit_patches(classes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return these digits as [n, 16, 4], a 2x2 patch per position, with their labels."""
    digits = load_digits()
    chosen = np.isin(digits.target, classes)
    patches = digits.images[chosen].reshape(-1, 4, 2, 4, 2).swapaxes(2, 3)
    return patches.reshape(-1, 16, 4), digits.target[chosen]


def main() -> None:
    # One thread, so that sums are taken in the same order on any number of cores.
    torch.set_num_threads(1)
    for name, classes in CLASSES.items():
        Scenario.from_arrays(*digit_patches(classes), name=name).save(SAVED / name)
        print(f"wrote {SAVED / name}")


if __name__ == "__main__":
    main()
