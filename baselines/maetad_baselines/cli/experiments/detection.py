"""MAETAD beside other anomaly detectors, on images with tiles missing."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from maetad_baselines.cli.image_options import add_image_arguments, hide_loading_bars
from maetad_baselines.cli.parsing import plot_path
from maetad_baselines.cli.report import Report, Table
from maetad_baselines.detection.results import METHODS, METRICS, MISSING, PEERS, Results
from maetad_baselines.progress import track
from maetad_baselines.provenance import versions
from maetad_env import Scenario, checks
from maetad_env.images.folders import find_products
from maetad_env.images.settings import IMAGE_DETECTOR, ImageSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder of products, such as MVTec AD")
    parser.add_argument("--products", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=METHODS,
        default=list(METHODS),
        help=f"default: all; {', '.join(PEERS)} need the peers extra",
    )
    parser.add_argument(
        "--fastflow-steps",
        type=int,
        default=500,
        help="FastFlow's training steps, of 4 images each (default: %(default)s)",
    )
    parser.add_argument(
        "--patchcore-missing",
        nargs="+",
        type=float,
        choices=MISSING,
        default=MISSING,
        help="the missing shares for PatchCore, by far the slowest method (default: all)",
    )
    parser.add_argument("--plot", type=plot_path, metavar="FILE", help="AP by missing share")
    parser.add_argument(
        "--speed",
        metavar="SCENARIO",
        help="in place of the table, time this fitted scenario and the peers on the first product",
    )
    add_image_arguments(parser)


def run(args: Namespace) -> Report:
    products = {product.name: product for product in find_products(args.data)}
    names = dict.fromkeys(args.products or products)
    chosen = [products[checks.choice("product", name, products)] for name in names]
    methods = [method for method in METHODS if method in args.methods]
    seed = checks.whole_number("--seed", args.seed, 0)
    steps = checks.whole_number("--fastflow-steps", args.fastflow_steps)
    with_peers = bool(set(methods) & set(PEERS))
    if args.speed or with_peers:
        checks.installed("anomalib", "peers")
    hide_loading_bars()
    if args.speed:
        if args.plot or args.device != "cpu":
            raise ValueError("--speed times on the CPU and draws nothing: drop --device and --plot")
        from maetad_baselines.detection.speed import images_per_second

        rates = images_per_second(chosen[0], Scenario.load(args.speed).inspector())
        rows = [[METHODS[method], f"{rate:.2f}"] for method, rate in rates.items()]
        timed = {
            "product": chosen[0].name,
            "images_per_second": rates,
            "versions": versions("anomalib"),
        }
        return Report(timed, [Table([chosen[0].name, "images/s"], rows)])

    from maetad_baselines.detection.experiment import Experiment
    from maetad_env.images.backbone import Backbone
    from maetad_env.images.learning import Learner

    images = ImageSettings(args.backbone, args.detail_backbone, resolution=args.resolution)
    backbone = Backbone.of(images, args.device)
    cache = Path(args.cache).expanduser()
    learner = Learner(backbone, images, IMAGE_DETECTOR, seed, cache, track)
    shares = sorted(set(args.patchcore_missing))
    results = Experiment(methods, seed, steps, shares, cache, learner).run(chosen)
    if args.plot:
        results.plot(args.plot)
    settings = {"seed": seed, "fastflow_steps": steps, **asdict(images), **asdict(IMAGE_DETECTOR)}
    used = versions("transformers", "anomalib") if with_peers else versions("transformers")
    data = {"settings": settings, "versions": used, "means": _means(results)}
    return Report(data | asdict(results), _tables(results, steps))


def _means(results: Results) -> list[dict[str, Any]]:
    return [
        {"group": group, "method": method, "missing": missing}
        | {metric: results.value(products, method, missing, metric) for metric in METRICS}
        for group, products in results.groups.items()
        for method in results.methods
        for missing in results.shares(method)
    ]


def _tables(results: Results, fastflow_steps: int) -> list[Table | str]:
    rows = [(name, [name]) for name in results.products]
    if len(rows) > 1:
        rows += [
            (f"mean: {group} ({len(names)})", names) for group, names in results.groups.items()
        ]
    parts: list[Table | str] = ["Each cell is pixel AP / pixel AUROC / image AUROC, in percent."]
    for missing in MISSING:
        methods = [method for method in results.methods if missing in results.shares(method)]
        body = [
            [
                label,
                *(
                    " / ".join(_shown(results.value(names, method, missing, m) for m in METRICS))
                    for method in methods
                ),
            ]
            for label, names in rows
        ]
        parts.append(Table([f"{missing:.0%} missing", *(METHODS[m] for m in methods)], body))
    if results.sharing:
        header = ["other tiles", "error lower by (%)", "misplaced tile: image AUROC", "tile alone"]
        parts.append(Table(header, [[n, *_shown(v.values())] for n, v in results.sharing.items()]))
    notes = ["n/a is undefined, for want of good images, defects or masks; means leave it out."]
    if set(results.methods) & set(PEERS):
        notes.append("A peer gets the better of blank gaps and the mean training image.")
    if "fastflow" in results.methods:
        notes.append(f"FastFlow trained for {fastflow_steps} steps of 4 images.")
    return [*parts, "\n".join(notes)]


def _shown(values: Iterable[float | None]) -> list[str]:
    return ["n/a" if value is None else f"{value:.1f}" for value in values]
