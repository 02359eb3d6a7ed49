"""Finds the products in a folder, and which of their images are good.

A product is a folder in one of three forms:

- the MVTec layout: `train/good`, and optionally `test/<kind>` and `ground_truth/<kind>`;
- folders named after labels, such as `good` and `bad`, or `ok` and `ng`;
- good images and nothing else.
"""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from maetad_env.images import names
from maetad_env.images.names import fold

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

_CLUTTER = frozenset(
    {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "Thumbs.db", "desktop.ini"}
)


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
    return _own_photographs(folder) + [path for sub in below for path in find_photographs(sub)]


def find_masks(folder: Path) -> list[Path]:
    """Every image under `folder` that is named as a mask, or is in a folder of masks."""
    photographs = set(find_photographs(folder))
    return [path for path in _find_images(folder) if path not in photographs]


def find_other_files(folder: Path) -> list[Path]:
    """Every file under `folder` that is neither clutter nor of a type that is read."""
    own = [p for p in _entries(folder) if p.suffix.lower() not in SUFFIXES and not p.is_dir()]
    return own + [path for sub in _subfolders(folder) for path in find_other_files(sub)]


def _find_images(folder: Path) -> list[Path]:
    """Every image under `folder`, without the clutter that systems and editors leave."""
    return _images_in(folder) + [path for sub in _subfolders(folder) for path in _find_images(sub)]


def _read_product(folder: Path) -> Product:
    good: list[Path] = []
    test: list[tuple[Path, bool]] = []
    children = _subfolders(folder)
    has_train = any(_role(child) == "train" for child in children)
    good_folder = _good_folder(children)
    if not (has_train or good_folder):
        if _role(folder) == "defective" and not names.subject(folder.name):
            raise ValueError(
                f"{folder} is named as defects, and a detector learns from good images"
            )
        good += _own_photographs(folder)
    elif loose := _own_photographs(folder):
        raise ValueError(f"is {loose[0]} good or defective? Move it into a folder that says which")
    for child in children:
        role = _role(child)
        if role == "train":
            for path, defective in _labelled(child, loose_are_good=True):
                test.append((path, True)) if defective else good.append(path)
        elif role == "test":
            test += _labelled(child, loose_are_good=False)
        elif role == "good":
            good += _good_images(child)
        elif role == "defective" or (not (role or has_train) and _is_defect_of(child, good_folder)):
            test += [(path, True) for path in find_photographs(child)]
        elif role != "masks" and _find_images(child):
            label = next((other for other in children if _role(other)), None)
            cause = (
                f" ({label.name} reads as a label: if it is a product, rename it)" if label else ""
            )
            raise ValueError(
                f"are the images in {child} good or defective? Move them into a folder named "
                f"'good' or 'bad', or into a product folder of their own{cause}"
            )
    if not good:
        kinds = ", ".join(sorted(SUFFIXES))
        raise ValueError(f"the product {folder} has no good images to learn from ({kinds})")
    mask_of = _pair_masks(find_masks(folder), good, test)
    labelled = (LabelledImage(path, defective, mask_of.get(path)) for path, defective in test)
    return Product(unicodedata.normalize("NFC", folder.name), tuple(good), tuple(labelled))


def _good_folder(siblings: list[Path]) -> Path | None:
    """One that is named as good. If there are several, they must be about the same thing."""
    subjects = {names.subject(one.name): one for one in siblings if _role(one) == "good"}
    if len(subjects) > 1:
        first, second, *_ = subjects.values()
        raise ValueError(
            f"are {first} and {second} good images of one product? If so, move both into a "
            "folder named 'good'; if not, rename them or give each product a folder of its own"
        )
    return next(iter(subjects.values()), None)


def _is_defect_of(folder: Path, good: Path | None) -> bool:
    """`scratch` is a kind of defect beside `good`, but `nut` is not beside `band_pass_filter`."""
    if good is None or any(_role(sub) != "masks" for sub in _subfolders(folder)):
        return False
    return not names.may_be_a_part(good.name) or names.subject(good.name) <= names.subject(
        folder.name
    )


def _good_images(folder: Path) -> list[Path]:
    found = _own_photographs(folder)
    for sub in _subfolders(folder):
        if names.role(sub.name) == "defective" and find_photographs(sub):
            raise ValueError(f"are the images in {sub} good? Rename it, or move it out of {folder}")
        if _role(sub) != "masks":
            found += _good_images(sub)
    return found


def _labelled(split: Path, *, loose_are_good: bool) -> Iterator[tuple[Path, bool]]:
    """(image, defective) in a train or test folder, where any kind but good is a defect."""
    for path in _own_photographs(split):
        if not loose_are_good:
            raise ValueError(
                f"is {path} good or defective? Move it into {split / 'good'} or {split / 'bad'}"
            )
        yield path, False
    kinds = [kind for kind in _subfolders(split) if _role(kind) != "masks"]
    if any(names.may_be_a_part(kind.name) for kind in kinds if _role(kind) == "good"):
        _good_folder(kinds)
    for kind in kinds:
        defective = _role(kind) != "good"
        for path in find_photographs(kind) if defective else _good_images(kind):
            yield path, defective


def _pair_masks(
    masks: list[Path], good: list[Path], test: list[tuple[Path, bool]]
) -> dict[Path, Path]:
    """Each image's mask: the one with its stem, in a folder of the same name if stems repeat."""
    by_stem: dict[str, list[Path]] = {}
    for path in [*(path for path, _ in test), *good]:
        by_stem.setdefault(fold(path.stem), []).append(path)
    defects = {path for path, defective in test if defective}
    mask_of: dict[Path, Path] = {}
    for mask in masks:
        namesakes = by_stem.get(fold(mask.stem).removesuffix("_mask"), [])
        if _role(mask.parent) == "masks":
            near = [path for path in namesakes if path.parent == mask.parent.parent]
            owners = near or [path for path in namesakes if path in defects] or namesakes[:1]
        else:
            owners = [p for p in namesakes if fold(p.parent.name) == fold(mask.parent.name)][:1]
        if not owners:
            raise ValueError(f"the mask {mask} has no image of the same name")
        if len(owners) > 1:
            raise ValueError(f"the mask {mask} fits both {owners[0]} and {owners[1]}")
        if mask_of.setdefault(owners[0], mask) != mask:
            raise ValueError(f"{owners[0]} has two masks: {mask_of[owners[0]]} and {mask}")
    return mask_of


def _role(folder: Path) -> str | None:
    """What a folder holds, by its name; None for a product or a kind of defect."""
    role = names.role(folder.name)
    # `fail_safe_valve/train/good` is in a product's folder, whatever `fail` suggests.
    if role in ("good", "defective") and names.subject(folder.name) and _has_good_folder(folder):
        return None
    return role


def _has_good_folder(folder: Path) -> bool:
    roles = ((sub, names.role(sub.name)) for sub in _subfolders(folder))
    return any(role == "good" or (role == "train" and _has_good_folder(sub)) for sub, role in roles)


def _own_photographs(folder: Path) -> list[Path]:
    return [path for path in _images_in(folder) if not fold(path.stem).endswith("_mask")]


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _images_in(folder: Path) -> list[Path]:
    return [p for p in _entries(folder) if p.suffix.lower() in SUFFIXES and not p.is_dir()]


def _entries(folder: Path) -> list[Path]:
    """Sorted by stem, so that neither the file system nor the format decides the order."""
    kept = (p for p in folder.iterdir() if not p.name.startswith(".") and p.name not in _CLUTTER)
    return sorted(kept, key=lambda path: (fold(path.stem), path.name))
