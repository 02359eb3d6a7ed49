"""Judges new images with a fitted scenario."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from maetad_env import checks
from maetad_env.arrays import dot, to_device, to_numpy
from maetad_env.detector import DetectorBank
from maetad_env.images.backbone import Backbone
from maetad_env.images.maps import error_map, image_score
from maetad_env.images.photographs import Photographs
from maetad_env.images.reading import ImageSource, describe, read_image
from maetad_env.images.settings import GRID
from maetad_env.images.tiles import cut_tiles, patch_shares, to_positions
from maetad_env.storage import PathLike

GOOD, DEFECTIVE, UNKNOWN = "good", "defective", "unknown product"

_PATCHES_TO_CHOOSE_BY = 48
_NEARLY_WHOLE = 0.95


@dataclass(frozen=True, eq=False)
class Finding:
    verdict: str
    """`good`, `defective` or `unknown product`."""
    product: str
    """The product that was asked for, or else the one that reconstructs the image best."""
    score: float
    threshold: float
    image: Image.Image
    """Upright, in RGB."""
    observed: np.ndarray | None
    """[H, W] bool, or None for all of it."""
    errors: np.ndarray
    """[L]: the squared error at each patch; NaN where too little of it is observed."""

    def anomaly_map(self) -> np.ndarray:
        """[H, W] float32, in the units of the score; NaN where the image is not observed."""
        return error_map(self.errors, self.image, self.observed)


class Inspector:
    """Holds the backbone, and keeps nothing of the images that it has seen."""

    def __init__(
        self,
        products: Sequence[str],
        bank: DetectorBank,
        photographs: Photographs,
        device: str,
        backbone: PathLike | None,
        detail_backbone: PathLike | None,
    ) -> None:
        self.products = products
        self.thresholds = photographs.thresholds
        self._photographs = photographs
        self._backbone = Backbone(
            backbone or photographs.backbone,
            photographs.blocks,
            detail_backbone or photographs.detail_backbone,
            device,
            photographs.canvas,
        )
        if self._backbone.fingerprint != photographs.fingerprint:
            names = filter(None, (self._backbone.name, self._backbone.detail_name))
            raise ValueError(
                f"the backbone {' or '.join(map(repr, names))} has changed: its weights are not "
                "those that this scenario was fitted with. Give the original one, or fit again"
            )
        self._bank = bank.to(self._backbone.device)

    def inspect(
        self, source: ImageSource, product: str | None = None, observed: ArrayLike | None = None
    ) -> Finding:
        """Judge one path or Pillow image, from its pixels where `observed` [H, W] is True."""
        index = self.product_index(product)
        image = read_image(source)
        if observed is not None:
            name = f"the observed region of {describe(source)}"
            observed = checks.mask(name, observed, image.height, image.width)
        sample, seen = self._embed(image, observed, describe(source))
        if index is None:
            index = self._best_product(sample, seen)
        errors = self._errors(self._bank.take(slice(index, index + 1)), sample, seen)[0]
        score, limit = image_score(errors), self.thresholds[index].score
        verdict = DEFECTIVE if score > limit else GOOD
        # A defect spoils a part of the image. If most of it is as bad, this is something else.
        if product is None and np.mean(errors[seen] > limit) > 0.5:
            verdict = UNKNOWN
        return Finding(verdict, self.products[index], score, limit, image, observed, errors)

    def anomaly_maps(
        self,
        product: str | None,
        images: Iterable[ImageSource],
        observed: Iterable[ArrayLike | None] | None,
    ) -> list[np.ndarray]:
        self.product_index(product)
        if isinstance(images, str | os.PathLike | Image.Image):
            raise TypeError("images must be a list of paths or Pillow images, not a single one")
        images = list(images)
        regions = [None] * len(images) if observed is None else list(observed)
        if len(regions) != len(images):
            raise ValueError(f"observed holds {len(regions)} regions for {len(images)} images")
        pairs = zip(images, regions, strict=True)
        return [self.inspect(image, product, region).anomaly_map() for image, region in pairs]

    def product_index(self, product: str | None) -> int | None:
        if product is None:
            return None
        name = normalize("NFC", product) if isinstance(product, str) else product
        return self.products.index(checks.choice("product", name, self.products))

    def _best_product(self, sample: np.ndarray, seen: np.ndarray) -> int:
        if len(self.products) == 1:
            return 0
        # A spread of patches tells products apart, for a fraction of the look-ups.
        few = np.zeros_like(seen)
        places = np.flatnonzero(seen)
        few[places[np.linspace(0, len(places) - 1, _PATCHES_TO_CHOOSE_BY).astype(int)]] = True
        return int(np.nanmean(self._errors(self._bank, sample, few), axis=-1).argmin())

    def _errors(self, bank: DetectorBank, sample: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """[M, L]: each detector's squared errors; NaN at positions that are not seen."""
        x, shown = (
            to_device(array.astype(np.float32), self._backbone.device).expand(len(bank), 1, -1, -1)
            for array in (sample, seen[:, None])
        )
        gaps = bank(x, shown) - x
        return np.where(seen, to_numpy(dot(gaps, gaps))[:, 0], np.nan)

    def _embed(
        self, image: Image.Image, observed: np.ndarray | None, name: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """The [L, d] sample and its [L] seen positions. No unobserved pixel affects either."""
        if observed is not None:
            # Pillow resizes with alpha as a weight, so unobserved pixels count for nothing.
            image = Image.fromarray(np.asarray(image.convert("RGBA")) * observed[..., None])
        tiles = cut_tiles(image, self._photographs.resolution)
        known = np.ones(tiles.shape[:3], bool) if observed is None else tiles[..., 3] > 127
        shares = patch_shares(known, self._backbone.patch)
        if not shares.any():
            raise ValueError(f"too little of {name} is observed: nothing is left to judge")
        seen = shares >= _NEARLY_WHOLE * shares.max()
        used = np.flatnonzero(seen.any((1, 2)))
        embedded = self._backbone.embed(
            np.stack([self._completed(tiles[tile, ..., :3], known[tile]) for tile in used])
        )
        features = np.zeros((*seen.shape, embedded.shape[-1]), np.float32)
        features[used] = embedded
        return to_positions(features[None])[0], to_positions(seen[None])[0]

    def _completed(self, tile: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Fill a tile's gaps from the stored good tile that best matches the rest of it.

        A blank gap would look like a defect from every patch of the tile.
        """
        if known.all():
            return tile
        side = len(tile)
        stored = self._photographs.pixels.reshape(-1, GRID, side, GRID, side, 3).swapaxes(2, 3)
        places = np.argwhere(known)
        rows, columns = places[np.linspace(0, len(places) - 1, 4 * side).astype(int)].T
        gaps = stored[..., rows, columns, :].astype(np.float32) - tile[rows, columns]
        distances = np.square(gaps).sum((-2, -1))
        best = stored[np.unravel_index(distances.argmin(), distances.shape)]
        return np.where(known[..., None], tile, best)
