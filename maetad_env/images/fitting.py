"""From a folder of products to the parts of a scenario."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from maetad_env import checks
from maetad_env.data_kind import join_cells
from maetad_env.detector import DetectorBank
from maetad_env.images import thresholds
from maetad_env.images.backbone import Backbone
from maetad_env.images.folders import Product, find_products
from maetad_env.images.learning import Learner
from maetad_env.images.maps import image_score, patch_errors
from maetad_env.images.photographs import Photographs, principal_projection
from maetad_env.images.reading import read_image, read_mask
from maetad_env.images.settings import IMAGE_DETECTOR, ImageSettings, RecallSettings, Track
from maetad_env.images.tiles import cut_tiles
from maetad_env.storage import PathLike

MIN_IMAGES = 10

# The most samples of a product that the game gets in train, val and test: each takes 0.7 MB.
_GAME_SAMPLES = (24, 8, 16)


@dataclass(frozen=True)
class FolderFit:
    products: tuple[str, ...]
    samples: np.ndarray
    labels: np.ndarray
    splits: np.ndarray
    bank: DetectorBank
    photographs: Photographs


def fit_folder(
    root: PathLike,
    settings: Mapping[str, Any],
    rate: float | None,
    seed: int,
    device: str,
    cache: PathLike | None,
    track: Track,
) -> FolderFit:
    images, detector = _split_settings(settings)
    seed = checks.whole_number("seed", seed, 0)
    if rate is not None:
        rate = checks.number("false_alarm_rate", rate, 0.001, 0.5)
    products = find_products(root)
    backbone = Backbone.of(images, device)
    # Every file is read before any training, so that a bad one costs seconds.
    tiles = [_read(product, images, rate, seed, track) for product in products]

    learner = Learner(backbone, images, detector, seed, cache, track)
    banks, limits, samples, pixels, labels, splits = [], [], [], [], [], []
    for label, (product, (train, held_out)) in enumerate(zip(products, tiles, strict=True)):
        banks.append(learner.learn(product.name, train))
        errors = patch_errors(banks[-1], learner.samples(product.name, held_out))[0]
        limits.append(thresholds.threshold(np.array([image_score(e) for e in errors]), rate))
        parts = train, held_out[: len(held_out) // 3], held_out[len(held_out) // 3 :]
        for split, (part, most) in enumerate(zip(parts, _GAME_SAMPLES, strict=True)):
            kept = part[:most]
            samples.append(learner.samples(product.name, kept))
            pixels.append(join_cells(kept))
            labels += [label] * len(kept)
            splits += [split] * len(kept)

    stacked = np.concatenate(samples)
    photographs = Photographs(
        backbone.name,
        backbone.detail_name,
        backbone.fingerprint,
        images.blocks,
        backbone.canvas,
        backbone.patch,
        tuple(limits),
        np.concatenate(pixels),
        principal_projection(stacked[np.equal(splits, 0)]),
    )
    names = tuple(product.name for product in products)
    bank = DetectorBank.join(banks)
    return FolderFit(names, stacked, np.array(labels), np.array(splits), bank, photographs)


def _split_settings(settings: Mapping[str, Any]) -> tuple[ImageSettings, RecallSettings]:
    image_names = asdict(ImageSettings()).keys()
    detector_names = [name for name in asdict(IMAGE_DETECTOR) if name not in ("tiles", "detail")]
    checks.known_keywords(settings, [*image_names, *detector_names])
    images = ImageSettings(**{name: settings[name] for name in image_names & settings.keys()})
    return images, replace(
        IMAGE_DETECTOR, **{n: settings[n] for n in settings.keys() - image_names}
    )


def _read(
    product: Product, images: ImageSettings, rate: float | None, seed: int, track: Track
) -> tuple[np.ndarray, np.ndarray]:
    """Check all of a product's files. Return the tiles of its training and held-out images."""
    for image in track(product.test, f"{product.name}: checking", len(product.test)):
        read_image(image.path)
        if image.mask is not None:
            read_mask(image.mask)
    most = images.max_images + thresholds.held_out_count(product.name, 10**9, rate)
    order = np.random.default_rng(seed).permutation(len(product.good))
    kept: list[np.ndarray] = []
    seen = set()
    for index in track(order, f"{product.name}: reading", len(order)):
        tiles = cut_tiles(read_image(product.good[index]), images.resolution)
        # A held-out copy of a training image would pull the threshold down.
        digest = hashlib.sha256(tiles.tobytes()).digest()
        if digest not in seen and len(kept) < most:
            kept.append(tiles)
        seen.add(digest)
    if len(seen) < MIN_IMAGES:
        raise ValueError(
            f"the product {product.name} has too few good images: {len(seen)} different ones, "
            f"and at least {MIN_IMAGES} are needed"
        )
    held_out = thresholds.held_out_count(product.name, len(seen), rate)
    return np.stack(kept[held_out:][: images.max_images]), np.stack(kept[:held_out])
