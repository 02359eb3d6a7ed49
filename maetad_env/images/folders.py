"""Finds the products in a folder, and which of their images are good.

A product is a folder in one of three forms:

- the MVTec layout: `train/good`, and optionally `test/<kind>` and `ground_truth/<kind>`;
- folders named after labels, such as `good` and `bad`, or `ok` and `ng`;
- good images and nothing else.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

_GOOD_WORDS = frozenset({"good", "ok", "okay", "normal", "pass", "passed", "nominal"})
_DEFECT_WORDS = frozenset(
    {"bad", "ng", "nok", "ko", "abnormal", "anomalous", "anomaly", "anomalies", "damaged", "broken"}
    | {
        "defect",
        "defects",
        "defective",
        "fail",
        "failed",
        "faulty",
        "reject",
        "rejects",
        "rejected",
    }
)
_NEGATIONS = frozenset({"no", "non", "not", "free", "without"})
_FILLER_WORDS = frozenset({"images", "imgs", "parts", "photos", "pictures", "samples"})
_TRAIN_NAMES = frozenset({"train", "training"})
_TEST_NAMES = frozenset({"test", "testing", "val", "valid", "validation"})
_MASK_NAMES = frozenset({"ground_truth", "groundtruth", "ground truth", "gt", "mask", "masks"})


@dataclass(frozen=True)
class LabelledImage:
    """An image kept for testing, with the mask of its defect if there is one."""

    path: Path
    defective: bool
    mask: Path | None = None


@dataclass(frozen=True)
class Product:
    """One product's files. Only `good` is ever trained on."""

    name: str
    good: tuple[Path, ...]
    test: tuple[LabelledImage, ...]


def find_products(root: str | os.PathLike[str]) -> list[Product]:
    """The products under `root`, by name; `root` itself may be a single product."""
    folder = Path(root).expanduser().resolve()
    if not folder.is_dir():
        raise ValueError(f"{root} is not a folder")
    children = _subfolders(folder)
    if not children or any(_role(child) for child in children):
        return [_read_product(folder)]
    if loose := _images_in(folder):
        if not any(_find_images(child) for child in children):
            return [_read_product(folder)]
        raise ValueError(
            f"{folder} holds both images ({loose[0].name}) and folders of images "
            f"({children[0].name}): give each product one folder of its own"
        )
    return [_read_product(child) for child in children]


def find_photographs(folder: Path) -> list[Path]:
    """Every image under `folder` that is not a mask."""
    below = (sub for sub in _subfolders(folder) if _role(sub) != "masks")
    own = [path for path in _images_in(folder) if not _is_named_mask(path)]
    return own + [path for sub in below for path in find_photographs(sub)]


def _find_images(folder: Path) -> list[Path]:
    """Every image under `folder`, without the clutter that systems and editors leave."""
    return _images_in(folder) + [path for sub in _subfolders(folder) for path in _find_images(sub)]


def _read_product(folder: Path) -> Product:
    good: list[Path] = []
    test: list[tuple[Path, bool]] = []
    masks: list[Path] = []
    children = _subfolders(folder)
    has_train = any(_role(child) == "train" for child in children)
    has_good = has_train or any(_role(child) == "good" for child in children)
    _check_one_product(folder, children, has_good)
    if not has_good:
        good += _images_in(folder)
    elif loose := _images_in(folder):
        raise ValueError(f"is {loose[0]} good or defective? Move it into a folder that says which")
    for child in children:
        role = _role(child)
        if role == "masks":
            masks += _find_images(child)
        elif role == "train":
            for path, defective in _labelled(child, loose_are_good=True):
                test.append((path, True)) if defective else good.append(path)
        elif role == "test":
            test += _labelled(child, loose_are_good=False)
        elif role == "good":
            good += _find_images(child)
        elif role == "defective" or (has_good and not has_train and not _subfolders(child)):
            # Beside the good images, a folder such as `scratch` is a kind of defect.
            test += [(path, True) for path in _find_images(child)]
        elif _find_images(child):
            raise ValueError(
                f"are the images in {child} good or defective? Move them into a folder named "
                "'good' or 'bad', or into a product folder of their own"
            )
    masks += [path for path in [*good, *(path for path, _ in test)] if _is_named_mask(path)]
    good = [path for path in good if not _is_named_mask(path)]
    test = [(path, defective) for path, defective in test if not _is_named_mask(path)]
    if not good:
        kinds = ", ".join(sorted(SUFFIXES))
        raise ValueError(f"the product {folder} has no good images to learn from ({kinds})")
    mask_of = _pair_masks(masks, good, test)
    labelled = (LabelledImage(path, defective, mask_of.get(path)) for path, defective in test)
    return Product(unicodedata.normalize("NFC", folder.name), tuple(good), tuple(labelled))


def _check_one_product(folder: Path, children: list[Path], has_good: bool) -> None:
    if not has_good and _role(folder) == "defective" and not _other_words(folder):
        raise ValueError(f"{folder} is named as defects, and a detector learns from good images")
    subjects = {_other_words(child): child for child in children if _role(child) == "good"}
    if len(subjects) > 1:
        first, second, *_ = subjects.values()
        raise ValueError(
            f"are {first} and {second} one product? If so, move both into a folder named 'good'; "
            "if not, give each product a folder of its own"
        )


def _labelled(split: Path, *, loose_are_good: bool) -> Iterator[tuple[Path, bool]]:
    """(image, defective) in a train or test folder, where any kind but good is a defect."""
    for path in _images_in(split):
        if not loose_are_good:
            raise ValueError(
                f"is {path} good or defective? Move it into {split / 'good'} or {split / 'bad'}"
            )
        yield path, False
    for kind in _subfolders(split):
        for path in _find_images(kind):
            yield path, _role(kind) != "good"


def _pair_masks(
    masks: list[Path], good: list[Path], test: list[tuple[Path, bool]]
) -> dict[Path, Path]:
    """Each image's mask: the one with its stem, in a folder of the same name if stems repeat."""
    by_stem: dict[str, list[Path]] = {}
    for path in [*(path for path, _ in test), *good]:
        by_stem.setdefault(_fold(path.stem), []).append(path)
    defects = {path for path, defective in test if defective}
    mask_of: dict[Path, Path] = {}
    for mask in masks:
        namesakes = by_stem.get(_fold(mask.stem).removesuffix("_mask"), [])
        if _role(mask.parent) == "masks":
            owners = [path for path in namesakes if path in defects] or namesakes[:1]
        else:
            owners = [p for p in namesakes if _fold(p.parent.name) == _fold(mask.parent.name)][:1]
        if not owners:
            raise ValueError(f"the mask {mask} has no image of the same name")
        if len(owners) > 1:
            raise ValueError(f"the mask {mask} fits both {owners[0]} and {owners[1]}")
        if mask_of.setdefault(owners[0], mask) != mask:
            raise ValueError(f"{owners[0]} has two masks: {mask_of[owners[0]]} and {mask}")
    return mask_of


def _role(folder: Path) -> str | None:
    """What a folder's name says that it holds; None for any other name, such as a product's."""
    name = _fold(folder.name)
    for role, names in (("train", _TRAIN_NAMES), ("test", _TEST_NAMES), ("masks", _MASK_NAMES)):
        if name in names:
            return role
    words = _words(folder)
    negated = bool(words & _NEGATIONS)
    if words & _DEFECT_WORDS:
        return "good" if negated else "defective"
    if words & _GOOD_WORDS:
        return "defective" if negated else "good"
    return None


def _words(folder: Path) -> frozenset[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folder.name)
    return frozenset(re.findall(r"[^\W\d_]+", _fold(spaced)))


def _other_words(folder: Path) -> frozenset[str]:
    return _words(folder) - _GOOD_WORDS - _DEFECT_WORDS - _NEGATIONS - _FILLER_WORDS


def _is_named_mask(path: Path) -> bool:
    return _fold(path.stem).endswith("_mask")


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _images_in(folder: Path) -> list[Path]:
    return [p for p in _entries(folder) if p.suffix.lower() in SUFFIXES and not p.is_dir()]


def _entries(folder: Path) -> list[Path]:
    """Sorted by stem, so that neither the file system nor the format decides the order."""
    kept = (p for p in folder.iterdir() if not p.name.startswith(".") and p.name != "__MACOSX")
    return sorted(kept, key=lambda path: (_fold(path.stem), path.name))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
