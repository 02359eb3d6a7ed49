"""Image and mask files as arrays, upright and in 8 bits however they were saved."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

ImageSource = str | os.PathLike[str] | Image.Image

MAX_PIXELS = 64_000_000
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")

_MOST_CLASSES = 16


def read_image(source: ImageSource) -> Image.Image:
    """The picture as a viewer shows it, in RGB. An alpha channel is ignored."""
    with _decoded(source) as image:
        if image.mode.startswith("I") or image.mode == "F":
            return _to_eight_bits(image, describe(source)).convert("RGB")
        if image.mode == "P":  # Pillow warns if a palette with transparency goes straight to RGB
            return image.convert("RGBA").convert("RGB")
        return image.convert("RGB")


def read_mask(source: ImageSource) -> NDArray[np.bool_]:
    """True where the mask is over half its brightest value, or holds a class number above 0."""
    with _decoded(source) as image:
        if image.mode == "P" or len(image.getbands()) > 1:
            bands = np.asarray(image.convert("RGBA"))
            levels, alpha = bands[..., :3].max(axis=-1), bands[..., 3]
            if alpha.min() < alpha.max():  # painted on a clear ground
                levels = np.minimum(levels, alpha)
        else:
            levels = np.asarray(image)
    numbered = levels.dtype.kind != "f" and levels.max() <= _MOST_CLASSES
    return np.asarray(levels > (0 if numbered else levels.max() / 2))


def square_pixels(image: Image.Image, side: int) -> NDArray[np.uint8]:
    """The whole image, squashed to [side, side, 3]."""
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))


def resized_mask(mask: NDArray[np.bool_], size: tuple[int, int]) -> NDArray[np.bool_]:
    """The mask, at this (width, height)."""
    return np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))


def describe(source: ImageSource) -> str:
    """What to call the image in a message."""
    return "the image" if isinstance(source, Image.Image) else os.fspath(source)


@contextmanager
def _decoded(source: ImageSource) -> Iterator[Image.Image]:
    too_large = f"{describe(source)} is past the limit of {MAX_PIXELS:,} pixels"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is lower
            image = source if isinstance(source, Image.Image) else Image.open(source, "r", FORMATS)
    except Image.DecompressionBombError as error:
        raise ValueError(too_large) from error
    except OSError as error:
        raise ValueError(f"cannot read {describe(source)} as an image: {error}") from error
    try:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(too_large)
        try:
            upright = ImageOps.exif_transpose(image)
        except (OSError, SyntaxError, ValueError) as error:
            raise ValueError(f"{describe(source)} is truncated or damaged: {error}") from error
        yield upright
    finally:
        if image is not source:
            image.close()


def _to_eight_bits(image: Image.Image, name: str) -> Image.Image:
    # Pillow's own conversion clips at 255. The scale is fixed, since stretching each image to
    # its own range would let one bright defect change every other pixel.
    levels, white = np.asarray(image), 1 if image.mode == "F" else 2**16 - 1
    if not (levels.min() >= 0 and levels.max() <= white):
        raise ValueError(f"{name} has levels outside 0 to {white}: save it with 8 or 16 bits")
    eight_bits = (255 * levels).round() if image.mode == "F" else levels >> 8
    return Image.fromarray(eight_bits.astype(np.uint8))
