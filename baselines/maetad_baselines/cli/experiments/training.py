"""Ablations of game-driven training. A second call does what is missing."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from maetad_baselines import provenance
from maetad_baselines.cli.parsing import add_cluster_arguments
from maetad_baselines.cli.report import Report, Table, with_margin
from maetad_baselines.experiments.training import run_ablations
from maetad_env import storage

_HEADER = ("matched", "AUROC", "AP", "AP, half silent", "trainings")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default="runs/training", help="default: %(default)s")
    parser.add_argument("--scenarios", nargs="*", default=["digits", "lookalike"], metavar="NAME")
    parser.add_argument("--products", metavar="ROOT", help="also these folders of photographs")
    parser.add_argument("--seeds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=500, help="gradient steps per detector")
    add_cluster_arguments(parser)


def run(args: Namespace) -> Report:
    tables = run_ablations(
        args.out,
        args.scenarios,
        args.products,
        args.seeds,
        args.steps,
        scheduler=args.scheduler,
        workers=args.workers,
        progress=True,
    )
    summary = {
        "settings": {"seeds": args.seeds, "steps": args.steps},
        "versions": provenance.versions(),
        "results": {
            name: {
                row: {metric: value and asdict(value) for metric, value in values.items()}
                for row, values in table.items()
            }
            for name, table in tables.items()
        },
    }
    storage.write_json(args.out / "summary.json", summary)
    parts: list[Table | str] = [f"Means of {args.seeds} seeds; ± covers the 95% interval."]
    for name, table in tables.items():
        rows = [
            [
                row,
                *(
                    value and with_margin(value, ".1f" if m == "trainings" else ".1%")
                    for m, value in values.items()
                ),
            ]
            for row, values in table.items()
        ]
        parts.append(Table([name, *_HEADER], rows))
    return Report(summary, parts)
