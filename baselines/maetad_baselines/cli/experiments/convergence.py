"""Rebuild the figures of docs/analysis.md and docs/theory.md. Finished parts are kept."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from maetad_baselines import provenance
from maetad_baselines.cli.report import Report, Table, yes_no
from maetad_env import checks, storage

Row = dict[str, Any]

# `speed` is first because it needs an extra, whose absence should not show only at the end.
_GAMES = {
    "speed": 5,
    "dynamics": 100,
    "blend": 100,
    "conditions": 20,
    "log_linear": 20,
    "regret": 20,
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(_GAMES)} (default: all)"
    )
    parser.add_argument("--games", type=int, help="games per cell (default: as published)")
    parser.add_argument("--seed", type=int, default=0, help="the first game's seed")
    parser.add_argument(
        "--out",
        type=Path,
        default="runs/convergence",
        metavar="FOLDER",
        help="gets each part's JSON as it ends, and blend.png (default: %(default)s)",
    )


def run(args: Namespace) -> Report:
    from maetad_baselines.convergence import plots
    from maetad_baselines.experiments import analysis_speed, convergence

    parts = [checks.choice("part", part, _GAMES) for part in args.parts or _GAMES]
    if args.games is not None:
        checks.whole_number("games", args.games)
    checks.whole_number("seed", args.seed, 0)
    storage.check_writable(args.out)
    data: Row = {}
    shown: list[Table | str] = []
    for part in parts:
        settings = {"games": args.games or _GAMES[part], "seed": args.seed}
        versions = provenance.versions()
        path = args.out / f"{part}-{versions['environment']}-{settings['games']}-{args.seed}.json"
        # Timings depend on the machine, so they are always taken again.
        if part == "speed" or not path.exists():
            rows = getattr(analysis_speed if part == "speed" else convergence, part)(**settings)
            storage.write_result(path, {"settings": settings, "versions": versions, "rows": rows})
        data[part] = storage.read_result(path)
        rows = data[part]["rows"]
        if part == "blend":
            plots.plot_blend(rows, args.out / "blend.png")
        table = {"dynamics": _grid, "blend": _grid, "conditions": _summaries}.get(part, _plain)
        shown += [f"{part}: {settings['games']} test games a cell", table(rows)]
    return Report(data, shown)


def _grid(rows: Sequence[Row]) -> Table:
    """A column per utility. A cell is the share settled, the median steps and the welfare."""
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        steps = row["median steps to settle"]
        line = lines.setdefault((row["scenario"], row["policy"], yes_no(row["informed"])), {})
        line[f"{row['utility']}: settled, steps, welfare"] = (
            f"{row['share settled']:.0%}, {'-' if steps is None else f'{steps:.0f}'}, "
            f"{row['final welfare']:.2f}"
        )
    header = ["scenario", "policy", "informed", *next(iter(lines.values()))]
    return Table(header, [[*names, *line.values()] for names, line in lines.items()])


def _summaries(rows: Sequence[Row]) -> Table:
    from maetad_baselines.convergence.survey import in_a_cell

    cells = [
        [name, *(in_a_cell(row["summary"][name], with_range=False) for row in rows)]
        for name in rows[0]["summary"]
    ]
    return Table(["share of games, or median", *(row["games"] for row in rows)], cells)


def _plain(rows: Sequence[Row]) -> Table:
    from maetad_env.analysis.summary import in_words

    cells = [
        [cell if isinstance(cell, str) else in_words(cell) for cell in row.values()] for row in rows
    ]
    return Table(list(rows[0]), cells)
