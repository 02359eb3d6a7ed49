"""Made-up defects on good tiles: the anomalies of Eq. (1)'s second term."""

import numpy as np
from PIL import Image
from scipy import ndimage

from maetad_env.images.settings import TILES

_SCRATCH_SHARE = 0.35
_MISPLACED_SHARE = 0.04
_VISIBLE_CHANGE = 12  # grey levels
_ATTEMPTS = 8


def spoil(
    tiles: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Damage `count` of one image's [TILES, t, t, 3] tiles, mostly where they have detail.

    Returns their indices, their new pixels, and [count, t, t] masks of the damage.
    """
    detail = np.hypot(*np.gradient(tiles.mean(-1, np.float32), axis=(1, 2))).astype(float) + 0.3
    chosen = rng.choice(TILES, count, replace=False)
    damaged = [_damage(tiles[i], detail[i], rng.choice(tiles), rng) for i in chosen]
    pixels, masks = map(np.stack, zip(*damaged, strict=True))
    return chosen, pixels, masks


def _damage(
    tile: np.ndarray, detail: np.ndarray, donor: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    before = tile.astype(np.float32)
    odds = ndimage.uniform_filter(detail, 7).ravel()
    for _ in range(_ATTEMPTS):
        if rng.random() < _MISPLACED_SHARE:
            cover, content = np.ones(detail.shape), donor
        else:
            centre = divmod(rng.choice(odds.size, p=odds / odds.sum()), len(tile))
            cover, content = _outline(len(tile), centre, rng), _content(before, donor, rng)
        after = (before + cover[..., None] * (content - before)).clip(0, 255).round()
        changed = np.abs(after - before).mean(-1) > _VISIBLE_CHANGE
        if changed.sum() >= 8:
            break
    mask = (cover > 0.3) & ndimage.maximum_filter(changed, 5)
    return after.astype(np.uint8), ndimage.maximum_filter(mask, 3)


def _outline(side: int, centre: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """[side, side] from 0 to 1: a ragged blob, or a thin and bent scratch. Sizes are in pixels."""

    def between(low: float, high: float) -> float:
        return low * (high / low) ** rng.random()

    if rng.random() < _SCRATCH_SHARE:
        length, width = between(5, 0.6 * side + 5), between(0.7, 2.5)
    else:
        length = between(3, 0.5 * side + 3)
        width = length * rng.uniform(0.35, 1)
    rows, columns = np.indices((side, side)) - np.reshape(centre, (2, 1, 1))
    angle = rng.uniform(0, np.pi)
    along = columns * np.cos(angle) + rows * np.sin(angle)
    across = rows * np.cos(angle) - columns * np.sin(angle)
    across += min(0.12 * length, 3) * _noise(side, 7, rng) + rng.normal(0, 0.3) * along**2 / length
    radius = np.hypot(along / length, across / width) + 0.2 * _noise(side, 8, rng)
    return ((1 - radius) * width / between(0.5, 3) + 0.5).clip(0, 1)


def _content(tile: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What shows inside an outline."""
    side = len(tile)
    match rng.choice(["foreign", "shifted", "warped", "stained", "rough"]):
        case "foreign":
            return np.rot90(donor, int(rng.integers(4)))
        case "shifted":
            return _displaced(tile, rng.normal(0, side / 10, (2, 1, 1)).round())
        case "warped":
            return _displaced(tile, np.stack([_noise(side, 7, rng) for _ in range(2)]) * side / 14)
        case "stained":
            tint = rng.normal(0, 15, 3) * (rng.random() < 0.3)
            return tile + rng.choice([-1, 1]) * rng.uniform(15, 90) + tint
        case _:
            grain = _noise(side, rng.choice([7, 14, 28]), rng)[..., None] * rng.uniform(10, 50)
            return tile + rng.random() * (rng.uniform(0, 255) - tile) + grain


def _displaced(tile: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    places = np.indices(tile.shape[:2]) + offsets
    bands = np.moveaxis(tile, -1, 0)
    return np.stack(
        [ndimage.map_coordinates(b, places, order=1, mode="reflect") for b in bands], -1
    )


def _noise(side: int, cells: int, rng: np.random.Generator) -> np.ndarray:
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((side, side), Image.Resampling.BILINEAR))
