"""Photographs as rounds: a position is a tile, and its reading a projection of its mean feature."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from maetad_baselines.experiments.ablations import Trial
from maetad_baselines.experiments.rounds import Simulation, brightness, draw_order
from maetad_baselines.progress import track
from maetad_env.images.backbone import Backbone
from maetad_env.images.folders import LabelledImage, find_products
from maetad_env.images.reading import read_image, read_mask
from maetad_env.images.settings import DEFAULT_CACHE, TILES, ImageSettings
from maetad_env.images.tiles import cut_tiles
from maetad_env.storage import PathLike
from maetad_env.units import Units

_FEATURES = 32
_TEST_ROUNDS = 60
# A tile is defective if its mask covers this share of it.
_DEFECTIVE_SHARE = 0.01


def product_trials(
    root: PathLike, rounds: int, examples: int, seeds: int, steps: int, drift: float, progress: bool
) -> Iterator[Trial]:
    """All seeds see the same images. The drift is in their pixels, before the backbone."""
    settings, products = ImageSettings(), find_products(root)
    backbone = Backbone.of(settings)

    def readings(paths: Sequence[Path], factors: np.ndarray) -> np.ndarray:
        means = []
        for path, factor in zip(paths, factors, strict=True):
            tiles = (factor * cut_tiles(read_image(path), settings.resolution)).clip(0, 255)
            means.append(backbone.embed_cached(tiles.astype(np.uint8), DEFAULT_CACHE).mean((1, 2)))
        return means @ np.random.default_rng(0).normal(size=(means[0].shape[-1], _FEATURES))

    def defects(image: LabelledImage) -> np.ndarray:
        if image.mask is None:
            return np.zeros(TILES, bool)
        mask = Image.fromarray(read_mask(image.mask).astype(np.float32))
        return cut_tiles(mask, settings.resolution).mean((1, 2)) >= _DEFECTIVE_SHARE

    seen, known, test, defective = [], [], [], []
    rng = np.random.default_rng(0)
    for product in track(products, "embedding products", len(products), progress):
        marked = [image for image in product.test if image.mask or not image.defective]
        if not marked or len(product.good) <= examples:
            raise ValueError(f"{product.name} needs good images, and test images with masks")
        good = [
            product.good[examples + i]
            for i in draw_order(len(product.good) - examples, rounds, rng)
        ]
        tested = [marked[i] for i in draw_order(len(marked), _TEST_ROUNDS, rng)]
        seen.append(readings(good, brightness(rounds, drift)))
        known.append(readings(product.good[:examples], np.ones(examples)))
        test.append(readings([image.path for image in tested], np.ones(_TEST_ROUNDS)))
        defective.append([defects(image) for image in tested])
    units = Units.of(np.array(seen))
    samples, test_samples = (units.to_game(np.stack(part, 1)) for part in (seen, test))
    for seed in range(seeds):
        yield Trial(
            Simulation.of(samples, np.zeros(samples.shape[:3], bool), seed),
            Simulation.of(test_samples, np.stack(defective, 1), seed),
            units.to_game(np.array(known)),
            seed,
            steps,
            drift > 0,
        )
