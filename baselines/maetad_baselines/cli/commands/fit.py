"""Fit anomaly detectors to folders of images, and save them as a scenario."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from maetad_baselines.cli.image_options import add_image_arguments, hide_loading_bars
from maetad_baselines.cli.report import Report, Table
from maetad_baselines.progress import track
from maetad_baselines.provenance import versions
from maetad_env import Scenario, storage
from maetad_env.images.folders import find_products


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", metavar="ROOT", help="one product's folder, or a folder of them")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where to save")
    parser.add_argument(
        "--false-alarm-rate",
        type=float,
        metavar="RATE",
        help="the share of good images that may be flagged (default: 0.05, or the least that "
        "the number of images supports)",
    )
    add_image_arguments(parser)


def run(args: Namespace) -> Report:
    products = find_products(args.root)
    storage.check_writable(args.out)
    hide_loading_bars()
    names = ("backbone", "detail_backbone", "resolution", "false_alarm_rate", "seed", "device")
    settings = {name: getattr(args, name) for name in names}
    start = time.perf_counter()
    scenario = Scenario.from_folder(args.root, cache=args.cache, track=track, **settings)
    seconds = time.perf_counter() - start
    scenario.save(args.out)

    inspector = scenario.inspector(args.device)
    summaries: list[dict[str, Any]] = []
    for product, threshold in zip(products, inspector.thresholds, strict=True):
        flagged: dict[bool, list[bool]] = {True: [], False: []}
        for image in track(product.test, f"{product.name}: testing", len(product.test)):
            verdict = inspector.inspect(image.path, product.name).verdict
            flagged[image.defective].append(verdict == "defective")
        summaries.append(
            {
                "product": product.name,
                "good_images": len(product.good),
                "held_out": threshold.held_out,
                "threshold": threshold.score,
                "false_alarm_rate": threshold.false_alarm_rate,
                "defects": len(flagged[True]),
                "defects_caught": sum(flagged[True]),
                "good_test_images": len(flagged[False]),
                "false_alarms": sum(flagged[False]),
            }
        )
    data = {"out": str(args.out), "settings": settings, "versions": versions(), "seconds": seconds}
    return Report(
        data | {"products": summaries},
        [_table(summaries), f"Fitted in {seconds:.0f} s. Next: maetad detect {args.out} IMAGES..."],
    )


def _table(summaries: list[dict[str, Any]]) -> Table:
    header = ["product", "good images", "held out", "threshold", "false-alarm rate"]
    rows = [
        [
            row["product"],
            row["good_images"],
            row["held_out"],
            f"{row['threshold']:.4g}",
            f"{row['false_alarm_rate']:.1%}",
            "{defects_caught} of {defects}".format(**row) if row["defects"] else None,
            "{false_alarms} of {good_test_images}".format(**row)
            if row["good_test_images"]
            else None,
        ]
        for row in summaries
    ]
    return Table([*header, "defects caught", "false alarms"], rows)
