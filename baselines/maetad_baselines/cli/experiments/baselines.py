"""Train and test the learned baselines in every scenario. A second call does what is missing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from maetad_baselines.cli.parsing import add_cluster_arguments
from maetad_baselines.cli.report import Report, Table, with_interval, yes_no
from maetad_baselines.evaluation import plots
from maetad_baselines.evaluation.comparison import EPISODES, REFERENCES, Comparison
from maetad_baselines.experiments.baselines import run_grid, ship
from maetad_baselines.policies.registry import LEARNED, SHIPPED
from maetad_env import checks, storage
from maetad_env.scenarios import BUILT_IN


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default="runs/baselines", help="default: %(default)s")
    parser.add_argument("--scenarios", nargs="+", default=list(BUILT_IN), metavar="SCENARIO")
    parser.add_argument("--algorithms", nargs="+", default=LEARNED, choices=LEARNED)
    parser.add_argument("--seeds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--steps", type=int, help="environment steps per run")
    parser.add_argument("--episodes", type=int, default=EPISODES, help="default: %(default)s")
    parser.add_argument(
        "--ship", action="store_true", help="replace the package's own policies and results"
    )
    add_cluster_arguments(parser)


def run(args: Namespace) -> Report:
    if args.ship:
        for name in args.scenarios:
            checks.choice("built-in scenario", name, BUILT_IN)
        if set(args.algorithms) != set(LEARNED):
            raise ValueError("--ship needs all algorithms: it replaces the results of all")
    grid = run_grid(
        args.out,
        args.scenarios,
        args.algorithms,
        args.seeds,
        args.episodes,
        steps=args.steps,
        scheduler=args.scheduler,
        workers=args.workers,
        progress=True,
    )
    comparisons = grid.comparisons
    summary = {
        "computed": grid.computed,
        "longest_cpu_seconds": grid.longest_seconds,
        "scenarios": {name: comparison.to_json() for name, comparison in comparisons.items()},
    }
    storage.write_json(args.out / "summary.json", summary)
    plots.plot_learning(comparisons, args.out / "learning-curves.png")
    plots.plot_scores(comparisons, args.out / "scores.png")
    if args.ship:
        ship(grid, args.out, SHIPPED)
    parts: list[Table | str] = [
        f"Test score: the interquartile mean of {args.seeds} seeds, with its 95% interval.",
        _scores(comparisons),
        "The chance that a run beats one of classifier / probe:",
        _wins(comparisons, [name for name in args.algorithms if name != "classifier"]),
    ]
    for name, comparison in comparisons.items():
        if comparison.detection("truth"):
            parts += [f"Detection in {name}, under each policy's routing:", _detection(comparison)]
    parts.append(
        f"Ran {grid.computed} missing runs. The longest training took "
        f"{grid.longest_seconds:.0f} CPU seconds. Results and plots are in {args.out}."
    )
    return Report(summary, parts)


def _scores(comparisons: dict[str, Comparison]) -> Table:
    rows = [
        [policy, yes_no(runs[0].informed)]
        + [with_interval(comparison.estimate(policy)) for comparison in comparisons.values()]
        for policy, runs in next(iter(comparisons.values())).runs.items()
        if policy not in REFERENCES
    ]
    return Table(["policy", "informed", *comparisons], rows)


def _wins(comparisons: dict[str, Comparison], algorithms: list[str]) -> Table:
    def chances(comparison: Comparison, policy: str) -> str:
        return " / ".join(
            f"{comparison.beats(policy, other).value:.2f}" if other in comparison.runs else "-"
            for other in ("classifier", "probe")
        )

    rows = [[name, *(chances(one, name) for one in comparisons.values())] for name in algorithms]
    return Table(["policy", *comparisons], rows)


def _detection(comparison: Comparison) -> Table:
    rows = [
        [policy, yes_no(runs[0].informed), *(f"{value:.3f}" for value in found.values())]
        for policy, runs in comparison.runs.items()
        if (found := comparison.detection(policy))
    ]
    return Table(["policy", "informed", "AUROC", "average precision"], rows)
