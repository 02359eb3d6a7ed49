"""With tiles missing.

This is the paper's Table 1. Each cell is pixel AP / pixel AUROC / image AUROC, in percent. n/a is
undefined, for want of good images, defects or masks, and means leave it out.

- Each image has one seeded mask, the same for all methods. Only observed pixels are scored, pooled
  over a product. Image AUROC leaves out an image whose defect is wholly hidden. Every method trains
  on all the good images.
- The control, "nearest neighbour", is the distance to the nearest of all the training patches, with
  MAETAD's features and interpolation.
- The peers are anomalib's models at its defaults and 256 pixels: PaDiM and FastFlow with ResNet-18,
  and PatchCore with WideResNet-50 and a 10% coreset. They keep their own blurred maps. Each figure
  is the better of two treatments of the gaps: blank, or the mean training image. Our faster coreset
  and search are tested to give anomalib's results, by `.ci/peers`.
- FastFlow trains for 500 steps of 4 images, about four times as long as MAETAD's fit. It may gain
  from more; `--fastflow-steps` raises it.
- The paper uses all of MVTec AD, and gives no mask ratio, network size or treatment of the gaps. So
  compare margins, not figures: it claims a lead of 17 points in pixel AP and 5 in pixel AUROC.
- The last table shows what the other tiles are worth, on the good test images. A misplaced tile is
  a copy of another tile of the same image.
"""

import math
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

import joblib

from maetad_baselines.experiments.detection import METHODS, PEERS, Settings
from maetad_baselines.experiments.detection._methods import MISSING, score_on_features, score_peer
from maetad_baselines.experiments.detection._trial import Trial
from maetad_baselines.experiments.report import Picture, Report, Table
from maetad_baselines.experiments.runner import Runner
from maetad_baselines.progress import track
from maetad_env import checks
from maetad_env.images.backbone import Backbone
from maetad_env.plotting import figure

METRICS = ("pixel_ap", "pixel_auroc", "image_auroc")
# MVTec AD's five, and the surface of KolektorSDD.
TEXTURES = frozenset({"carpet", "grid", "leather", "tile", "wood", "kolektor"})
TUNED_ON = frozenset({"bottle", "screw"})
LEADS = {
    "half missing: pixel AP over the best peer": (PEERS, 0.5, "pixel_ap"),
    "half missing: pixel AUROC over the best peer": (PEERS, 0.5, "pixel_auroc"),
    "half missing: pixel AP over the control": (("nearest",), 0.5, "pixel_ap"),
    "whole images: pixel AP over PatchCore": (("patchcore",), 0.0, "pixel_ap"),
    "whole images: image AUROC over PatchCore": (("patchcore",), 0.0, "image_auroc"),
}

Cells = Sequence[dict[str, Any]]


def run(study: Settings, runner: Runner) -> Report:
    if set(study.methods) & set(PEERS):
        checks.installed("anomalib", "peers")
    products, jobs = study.chosen_products(), {}
    weights = Backbone.of(study.images).fingerprint
    # Every file is read once first, so that a bad one does not stop the run after an hour.
    for product in track(products, "checking", len(products)):
        files = [*product.good, *(image.path for image in product.test)]
        content = joblib.hash([Trial.read(product), [path.read_bytes() for path in files]])
        for method in ("maetad" if name == "alone" else name for name in study.methods):
            if method in PEERS:
                job = partial(
                    score_peer, product, content, method, study.seed, study.fastflow_steps
                )
            else:
                where = study.seed, study.images, study.device, study.cache
                job = partial(score_on_features, product, content + weights, method, *where)
            jobs[product.name, method] = job
    found = runner.run(jobs)
    cells = [{"product": key[0], **cell} for key, one in found.items() for cell in one["cells"]]
    sharing = [
        {"other tiles": key[0], **x["sharing"]} for key, x in found.items() if "sharing" in x
    ]
    methods = [method for method in METHODS if method in study.methods]
    blocks: list[Table | Picture] = [table(cells, methods, missing) for missing in MISSING]
    if methods == list(METHODS):
        blocks.append(leads(cells))
    blocks.append(Picture(runner.out / "detection.png", "Pixel AP against the share missing"))
    shown = {name: one for name, one in groups(cells).items() if name in ("all", "not tuned on")}
    with figure(runner.out / "detection.png", len(shown)) as panels:
        for panel, (group, names) in zip(panels, reversed(shown.items()), strict=True):
            percents = [100 * share for share in MISSING]
            for method in methods:
                values = [mean(cells, names, method, share, "pixel_ap") for share in MISSING]
                style = "s--" if method in PEERS else "o-"
                panel.plot(percents, values, style, markersize=4, label=METHODS[method])
            panel.set(xlabel="tiles missing (%)", ylabel="pixel AP (%)", xticks=percents)
            panel.set(title=f"{group}: mean of {len(names)}", ylim=(0, None))
    return Report({"cells": cells, "sharing": sharing}, blocks + [Table(sharing)] * bool(sharing))


def groups(cells: Cells) -> dict[str, list[str]]:
    """All the products, and those sets of them that are neither empty nor all."""
    products = list(dict.fromkeys(cell["product"] for cell in cells))
    subsets = {
        "textures": [name for name in products if name.lower() in TEXTURES],
        "objects": [name for name in products if name.lower() not in TEXTURES],
        "not tuned on": [name for name in products if name.lower() not in TUNED_ON],
    }
    proper = {group: names for group, names in subsets.items() if 0 < len(names) < len(products)}
    return proper | {"all": products}


def mean(
    cells: Cells, products: list[str], method: str, missing: float, metric: str
) -> float | None:
    """Over the products where it is defined. A peer counts its better treatment of the gaps."""
    best: dict[str, float] = {}
    for cell in cells:
        wanted = (cell["method"], cell["missing"]) == (method, missing)
        if (
            wanted
            and cell["product"] in products
            and (value := cell["metrics"][metric]) is not None
        ):
            best[cell["product"]] = max(value, best.get(cell["product"], value))
    return fmean(best.values()) if best else None


def table(cells: Cells, methods: list[str], missing: float) -> Table:
    def shown(products: list[str], method: str) -> str:
        values = (mean(cells, products, method, missing, metric) for metric in METRICS)
        return " / ".join("n/a" if value is None else f"{value:.1f}" for value in values)

    lines = {name: [name] for name in groups(cells)["all"]}
    if len(lines) > 1:
        lines |= {f"mean: {group} ({len(one)})": one for group, one in groups(cells).items()}
    rows = [
        {f"{missing:.0%} missing": label} | {METHODS[m]: shown(names, m) for m in methods}
        for label, names in lines.items()
    ]
    return Table(rows)


def leads(cells: Cells) -> Table:
    def lead(products: list[str], rivals: Sequence[str], missing: float, metric: str) -> str:
        means = (mean(cells, products, method, missing, metric) for method in ("maetad", *rivals))
        ours, *theirs = (math.nan if value is None else value for value in means)
        return f"{ours - max(theirs):.1f}".replace("nan", "n/a")

    rows = [
        {"MAETAD's lead": label} | {name: lead(one, *how) for name, one in groups(cells).items()}
        for label, how in LEADS.items()
    ]
    return Table(rows)
