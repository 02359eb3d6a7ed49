"""Find defects in images with a fitted scenario: heat maps, and a CSV file of verdicts."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from glob import glob
from pathlib import Path

import numpy as np

from maetad_baselines.cli.image_options import add_device_argument, hide_loading_bars
from maetad_baselines.cli.report import Report, Table
from maetad_baselines.progress import track
from maetad_env import Scenario
from maetad_env.images.folders import find_masks, find_other_files, find_photographs

_ROWS_SHOWN = 20
_ASPECT_TOLERANCE = 0.02


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scenario", metavar="DIR", help="what maetad fit saved")
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGES", help="files or folders")
    parser.add_argument(
        "--out", type=Path, default="detections", metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--product", help="default: the one that reconstructs each image best")
    parser.add_argument(
        "--mask", type=Path, metavar="FILE", help="an image, white where the images are observed"
    )
    parser.add_argument("--backbone", help="the backbone's name or folder, if it has moved")
    parser.add_argument("--detail-backbone", help="the same for the detail backbone")
    add_device_argument(parser)


def run(args: Namespace) -> Report:
    hide_loading_bars()
    from maetad_baselines.detection.output import CSV_NAME, write_findings
    from maetad_env.images.reading import read_image, read_mask

    paths = [path for given in args.images for path in _expand(given)]
    mask = None if args.mask is None else read_mask(args.mask)
    if mask is not None and not mask.any():
        raise ValueError(f"the mask {args.mask} is all black: white marks what is observed")
    scenario = Scenario.load(args.scenario)
    inspector = scenario.inspector(args.device, args.backbone, args.detail_backbone)
    inspector.product_index(args.product)
    # Every file is read once first, so that a bad one does not stop a long run near its end.
    sizes = [read_image(path).size for path in track(paths, "checking", len(paths))]
    for size, path in dict(zip(sizes, paths, strict=True)).items():
        _fitted(mask, size, path)
    findings = (
        (path, inspector.inspect(path, args.product, _fitted(mask, size, path)))
        for path, size in track(zip(paths, sizes, strict=True), "detecting", len(paths))
    )
    rows = write_findings(findings, args.out)

    worst = sorted(rows, key=lambda row: row["score"] / max(row["threshold"], 1e-30), reverse=True)
    table = Table(
        ["image", "product", "score", "threshold", "verdict"],
        [
            [r["image"], r["product"], f"{r['score']:.4g}", f"{r['threshold']:.4g}", r["verdict"]]
            for r in worst[:_ROWS_SHOWN]
        ],
    )
    counts = Counter(row["verdict"] for row in worst)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    shown = f" The {_ROWS_SHOWN} worst are above." if len(rows) > _ROWS_SHOWN else ""
    written = args.out / CSV_NAME
    note = f"{summary}.{shown} {written} lists every image and its heat map."
    skipped = [
        str(path)
        for folder in filter(Path.is_dir, args.images)
        for path in (*find_masks(folder), *find_other_files(folder))
        if path.name != CSV_NAME
    ]
    if skipped:
        note += f"\nSkipped as masks or other types of file: {len(skipped)}, such as {skipped[0]}."
    data = {"csv": str(written), "verdicts": counts, "images": rows, "skipped": skipped}
    return Report(data, [table, note])


def _expand(given: Path) -> list[Path]:
    """A file, or the images in a folder without its masks and the heat maps of earlier runs."""
    from maetad_baselines.detection.output import is_maps_folder

    if not given.exists():
        # Windows shells leave `*.png` to the program.
        if matches := sorted(glob(str(given))):  # noqa: PTH207 - the pattern may be absolute
            return [
                path for match in map(Path, matches) if match.exists() for path in _expand(match)
            ]
        raise FileNotFoundError(f"there is no image or folder {given}")
    if not given.is_dir():
        return [given]
    found = [path for path in find_photographs(given) if not is_maps_folder(path.parent)]
    if not found:
        raise ValueError(f"the folder {given} holds no images")
    return found


def _fitted(mask: np.ndarray | None, size: tuple[int, int], path: Path) -> np.ndarray | None:
    """The mask at an image's (width, height). It may be scaled, but not stretched."""
    from maetad_env.images.reading import resized_mask

    if mask is None:
        return None
    height, width = mask.shape
    if abs(width * size[1] / (height * size[0]) - 1) > _ASPECT_TOLERANCE:
        raise ValueError(
            f"the mask is {width} x {height} pixels, which is not the shape of {path}, "
            f"{size[0]} x {size[1]}"
        )
    return resized_mask(mask, size)
