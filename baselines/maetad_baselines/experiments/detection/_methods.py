"""The jobs behind the table: each fits one method to one product, and tests it with gaps."""

from collections.abc import Callable, Iterable
from itertools import product as combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from maetad_baselines.experiments.detection._search import NearestNeighbours
from maetad_baselines.experiments.detection._trial import (
    Metrics,
    Prediction,
    Trial,
    ap_and_auroc,
    observed_pixels,
)
from maetad_baselines.progress import track
from maetad_env.detector import DetectorBank
from maetad_env.images.backbone import IMAGENET_MEAN, Backbone
from maetad_env.images.folders import Product
from maetad_env.images.learning import Learner
from maetad_env.images.maps import error_map, image_score, patch_errors
from maetad_env.images.reading import read_image
from maetad_env.images.recall import tile_of_position
from maetad_env.images.settings import GRID, IMAGE_DETECTOR, TILES, ImageSettings
from maetad_env.images.tiles import cut_tiles

MISSING = (0.0, 0.25, 0.5, 0.75)


def score_peer(
    product: Product, content: str, method: str, seed: int, steps: int
) -> dict[str, Any]:
    """Gaps are filled by the mean training image, or left blank: zero to the network.

    `content` is a hash of the images, so that a result is kept only for those.
    """
    from maetad_baselines.experiments.detection._peers import Fastflow, Padim, Patchcore

    trial, cells = Trial.read(product), []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        peer = (
            Fastflow(steps)
            if method == "fastflow"
            else Padim()
            if method == "padim"
            else Patchcore()
        )
        peer.fit(trial.good)
    fillers = {"mean": trial.good.mean(0), "blank": 255 * np.array(IMAGENET_MEAN)}
    for missing, gaps in combinations(MISSING, fillers):
        if missing or gaps == "blank":
            tiles = trial.observed_tiles(missing, seed)
            prediction = peer.predict(trial.test, tiles, fillers[gaps].round().astype(np.uint8))
            label = {"method": method, "missing": missing, "gaps": gaps}
            cells.append(label | {"metrics": trial.measure(tiles, prediction)})
    return {"cells": cells}


def score_on_features(
    product: Product,
    content: str,
    method: str,
    seed: int,
    images: ImageSettings,
    device: str,
    cache: str,
) -> dict[str, Any]:
    """`nearest`, or `maetad` with `alone`. `content` is a hash of the images and the backbones.

    A tile's features do not depend on the other tiles, so a missing tile is simply left out.
    """

    def cut(paths: Iterable[Path]) -> np.ndarray:
        return np.stack(
            [cut_tiles(read_image(path, images.bit_depth), images.resolution) for path in paths]
        )

    learner = Learner(Backbone.of(images, device), images, IMAGE_DETECTOR, seed, cache, track)
    trial, good = Trial.read(product), cut(product.good)
    test = learner.samples(product.name, cut(image.path for image in product.test))
    found: dict[str, Any] = {"cells": []}
    errors: dict[str, Callable[[np.ndarray], np.ndarray]]
    if method == "nearest":
        distances = nearest_distances(learner.samples(product.name, good), test)
        errors = {"nearest": lambda _: distances}
    else:
        bank = learner.learn(product.name, good)
        alone = errors_alone(bank, test)
        errors = {
            "maetad": lambda seen: patch_errors(bank, test, seen)[0],
            "alone": lambda _: alone,
        }
        found["sharing"] = sharing(bank, test[~trial.defective], seed)
    for name, missing in combinations(errors, MISSING):
        tiles = trial.observed_tiles(missing, seed)
        seen = tiles[:, tile_of_position(GRID, test.shape[1])]
        visible = np.where(seen, errors[name](seen), np.nan)
        maps = map(error_map, visible, map(Image.fromarray, trial.test), observed_pixels(tiles))
        metrics = trial.measure(tiles, Prediction(np.stack([*maps]), image_scores(visible)))
        found["cells"].append({"method": name, "missing": missing, "metrics": metrics})
    return found


def nearest_distances(good: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Squared, from each test patch to the nearest of all the patches of all the good images."""
    search = NearestNeighbours(*(torch.from_numpy(x).flatten(0, 1) for x in (good, test[:4])))
    return np.stack([search(torch.from_numpy(x))[0].square().numpy() for x in test])


def errors_alone(bank: DetectorBank, samples: np.ndarray) -> np.ndarray:
    """Each tile's errors when the detector sees no other."""
    tile = np.tile(tile_of_position(GRID, samples.shape[1]), (len(samples), 1))
    return np.nansum([patch_errors(bank, samples, tile == own)[0] for own in range(TILES)], 0)


def sharing(bank: DetectorBank, good: np.ndarray, seed: int) -> Metrics:
    """What the other tiles are worth, on good test images and on copies with a misplaced tile."""
    if not len(good):
        return {}
    tile, rng = tile_of_position(GRID, good.shape[1]), np.random.default_rng(seed)
    samples, misplaced = np.concatenate([good, good]), np.arange(2 * len(good)) >= len(good)
    for sample in samples[len(good) :]:
        target, source = rng.choice(TILES, 2, replace=False)
        sample[tile == target] = sample[tile == source]
    shared, alone = patch_errors(bank, samples)[0], errors_alone(bank, samples)
    ratio = float(shared[~misplaced].mean() / alone[~misplaced].mean())
    return {
        "error lower by (%)": 100 * (1 - ratio),
        "misplaced tile: image AUROC": ap_and_auroc(image_scores(shared), misplaced)[1],
        "tile alone": ap_and_auroc(image_scores(alone), misplaced)[1],
    }


def image_scores(errors: np.ndarray) -> np.ndarray:
    return np.array([image_score(image) for image in errors], np.float32)
