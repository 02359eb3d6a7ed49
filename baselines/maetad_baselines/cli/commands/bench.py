"""Time each interface beside its peer, in one run."""

import os
import platform
from argparse import ArgumentParser, Namespace

from maetad_baselines import provenance
from maetad_baselines.benchmarks.pairs import pairs
from maetad_baselines.benchmarks.timing import rates
from maetad_baselines.cli.report import Report, Table
from maetad_baselines.progress import track
from maetad_env import checks
from maetad_env.arrays import check_device


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rows", nargs="*", help=f"{', '.join(pairs())} (default: all)")
    parser.add_argument("--seconds", type=float, default=0.3, help="the least length of a turn")
    parser.add_argument("--rounds", type=int, default=5, help="turns to take the median of")
    parser.add_argument("--threads", type=int, nargs="+", help="default: 1, and one per core")
    parser.add_argument("--device", default="cpu", help="for the vector row: cpu or cuda")


def run(args: Namespace) -> Report:
    import torch
    from threadpoolctl import threadpool_limits

    known = pairs(check_device(args.device))
    names = [checks.choice("row", name, known) for name in args.rows or known]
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
            {"row": name, "threads": threads, "ours": ours, "peer": peer, "ratio": ratio}
        )
        rows.append(
            [pair.ours, pair.peer, threads, pair.unit, _rate(ours), _rate(peer), f"{ratio:.3g}x"]
        )
    header = ["interface", "peer", "threads", "unit", "ours per s", "peer per s", "ratio"]
    data = {
        "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        "settings": {"seconds": seconds, "rounds": rounds, "device": args.device},
        "versions": provenance.versions(),
        "results": results,
    }
    return Report(data, [Table(header, rows), f"Medians of {rounds} turns, resets included."])


def _rate(value: float) -> str:
    return f"{value / 1e9:.1f} G" if value >= 1e9 else f"{float(f'{value:.3g}'):,.0f}"
