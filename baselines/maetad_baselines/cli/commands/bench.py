"""Time each interface beside its peer, in one run."""

import os
import platform
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from maetad_baselines import provenance
from maetad_baselines.benchmarks import commands, scale
from maetad_baselines.benchmarks.pairs import pairs
from maetad_baselines.cli.parsing import plot_path
from maetad_baselines.cli.report import Report, Table
from maetad_baselines.progress import track
from maetad_baselines.timing import rates
from maetad_env import checks
from maetad_env.arrays import check_device

Part = tuple[list[dict[str, Any]], Table]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"pairs: {', '.join(pairs())} (the default is all of these); or {', '.join(_STUDIES)}",
    )
    parser.add_argument(
        "--seconds", type=float, default=0.3, help="for pairs: the least length of a turn"
    )
    parser.add_argument(
        "--rounds", type=int, default=5, help="for pairs: turns to take the median of"
    )
    parser.add_argument(
        "--threads", type=int, nargs="+", help="for pairs; default: 1, and one per core"
    )
    parser.add_argument("--device", default="cpu", help="for the vector pair: cpu or cuda")
    parser.add_argument("--steps", type=int, default=10**6, help="for leak (default: a million)")
    parser.add_argument("--plot", type=plot_path, metavar="FILE", help="for scale: its curves")


def run(args: Namespace) -> Report:
    names = [checks.choice("part", name, [*pairs(), *_STUDIES]) for name in args.parts or pairs()]
    if args.plot and "scale" not in names:
        raise ValueError("--plot draws the part scale: name it")
    parts = {}
    if paired := [name for name in names if name not in _STUDIES]:
        parts["pairs"] = _pairs(paired, args)
    parts |= {name: study(args) for name, study in _STUDIES.items() if name in names}
    data = {
        "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        "settings": {"seconds": args.seconds, "rounds": args.rounds, "device": args.device},
        "versions": provenance.versions(),
        **{name: results for name, (results, _) in parts.items()},
    }
    return Report(data, [table for _, table in parts.values()])


def _pairs(names: list[str], args: Namespace) -> Part:
    import torch
    from threadpoolctl import threadpool_limits

    known = pairs(check_device(args.device))
    rounds = checks.whole_number("rounds", args.rounds)
    seconds = checks.number("seconds", args.seconds, 0, 3600)
    counts = args.threads or sorted({1, os.cpu_count() or 1})
    cases = [(name, checks.whole_number("threads", count)) for name in names for count in counts]
    results, rows = [], []
    for name, threads in track(cases, "timing", len(cases)):
        pair = known[name]
        workloads = pair.make()
        torch.set_num_threads(threads)
        with threadpool_limits(threads):
            ours, peer = rates(workloads, seconds, rounds)
        ratio = ours / peer
        results.append(
            {"pair": name, "threads": threads, "ours": ours, "peer": peer, "ratio": ratio}
        )
        rows.append([pair.ours, pair.peer, threads, pair.unit, *map(_short, (ours, peer, ratio))])
    header = ["interface", "peer", "threads", "unit", "ours per s", "peer per s", "ratio"]
    return results, Table(header, rows)


def _scale(args: Namespace) -> Part:
    from threadpoolctl import threadpool_limits

    cases = [partial(scale.by_copies, copies) for copies in scale.COPIES]
    cases += [partial(scale.by_agents, n, best) for best in (False, True) for n in scale.AGENTS]
    with threadpool_limits(1):
        results = [case() for case in track(cases, "timing", len(cases))]
    if args.plot:
        scale.plot_scale(results, args.plot)
    rows = [
        [r["what"], f"{r['size']:,}", _short(r["milliseconds"]), _short(r["megabytes"])]
        for r in results
    ]
    return results, Table(["what", "copies or agents", "ms", "peak MB"], rows)


def _leak(args: Namespace) -> Part:
    growth = scale.memory_growth(checks.whole_number("steps", args.steps))
    table = Table(["steps", "MB gained"], [[f"{args.steps:,}", f"{growth:.2f}"]])
    return [{"steps": args.steps, "megabytes": growth}], table


def _commands(args: Namespace) -> Part:
    todo = commands.invocations()
    taken = {name: commands.seconds_taken(todo[name]) for name in track(todo, "timing", len(todo))}
    table = Table(["command", "seconds"], [[name, _short(value)] for name, value in taken.items()])
    return [{"command": name, "seconds": value} for name, value in taken.items()], table


_STUDIES = {"scale": _scale, "leak": _leak, "commands": _commands}


def _short(value: float) -> str:
    """Three significant digits."""
    if value >= 1e9:
        return f"{value / 1e9:.3g} G"
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
