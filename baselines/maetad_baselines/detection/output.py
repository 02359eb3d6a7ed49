"""What `maetad detect` writes: a heat map for each image, and one CSV file.

Each run draws into a new folder of maps. Replacing the CSV file, which names them, then switches
from the last run to this one in one step.
"""

import csv
import re
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from maetad_env import storage
from maetad_env.images.inspection import UNKNOWN, Finding

CSV_NAME = "detections.csv"

_COLUMNS = ("image", "product", "score", "threshold", "verdict", "heat_map")
_UNOBSERVED_GREY = 128
_LONGEST_STEM = 50


def is_maps_folder(path: Path) -> bool:
    return re.fullmatch("maps-[0-9a-f]{12}", path.name) is not None


def write_findings(findings: Iterable[tuple[Path, Finding]], out: Path) -> list[dict[str, Any]]:
    """Draw each finding as it comes, and return the rows of the CSV file."""
    if (out / CSV_NAME).exists():
        # Excel locks a file that it shows: fail now, not after the last image.
        (out / CSV_NAME).open("ab").close()
    maps = out / f"maps-{uuid.uuid4().hex[:12]}"
    maps.mkdir(parents=True)
    rows = []
    try:
        for number, (path, finding) in enumerate(findings, 1):
            # The number keeps apart images of the same name from different folders.
            picture = maps / f"{number:05}-{path.stem[:_LONGEST_STEM]}.png"
            heat_map(finding).save(picture, compress_level=1)
            product = None if finding.verdict == UNKNOWN else finding.product
            values = finding.score, finding.threshold, finding.verdict
            row = str(path), product, *values, picture.relative_to(out).as_posix()
            rows.append(dict(zip(_COLUMNS, row, strict=True)))
        with (
            storage.atomic_path(out / CSV_NAME) as scratch,
            # Without the byte-order mark, Excel garbles accents.
            scratch.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
        ):
            csv.writer(file).writerows([_COLUMNS, *(map(_as_text, row.values()) for row in rows)])
    except BaseException:
        shutil.rmtree(maps)
        raise
    for earlier in filter(is_maps_folder, out.iterdir()):
        if earlier != maps:
            shutil.rmtree(earlier, ignore_errors=True)  # Windows keeps a picture that is open
    return rows


def heat_map(finding: Finding) -> Image.Image:
    """Clear up to half the threshold, yellow at the threshold, and red from twice it."""
    errors = np.nan_to_num(finding.anomaly_map(), copy=False)
    octaves = np.log2((errors / max(finding.threshold, 1e-30)).clip(0.5, 2))
    levels = Image.fromarray((127.5 * (octaves + 1)).astype(np.uint8))
    ramp = np.linspace(-1, 1, 256)
    palette = colormaps["autumn_r"](
        ramp.clip(0, 1), alpha=0.6 * (ramp + 1).clip(0, 1) ** 2, bytes=True
    )
    levels.putpalette(palette.tobytes(), "RGBA")
    picture = Image.alpha_composite(finding.image.convert("RGBA"), levels.convert("RGBA"))
    pixels = np.array(picture.convert("RGB"))
    if finding.observed is not None:
        pixels[~finding.observed] = _UNOBSERVED_GREY
    return Image.fromarray(pixels)


def _as_text(value: object) -> object:
    """Stop a spreadsheet from running a name as a formula."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
