"""Compare policies on the same test episodes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from maetad_baselines.cli.parsing import add_env_arguments, env_settings, plot_path
from maetad_baselines.cli.report import Report, Table, with_margin, yes_no
from maetad_baselines.evaluation import plots
from maetad_baselines.evaluation.comparison import EPISODES, REFERENCES, compare
from maetad_baselines.evaluation.statistics import Estimate

_COLUMNS = {
    "return": ("return", ".1f"),
    "score": ("score", ".3f"),
    "matched": ("matched", ".1%"),
    "settled": ("settled", ".0%"),
    "nash_conv": ("NashConv", ".2f"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "policies",
        nargs="*",
        metavar="POLICY",
        help="a name, a trained policy's folder or module:attribute; LABEL=POLICY pools several "
        "as the training seeds of one method (default: the built-in baselines)",
    )
    parser.add_argument("--episodes", type=int, default=EPISODES, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="the first episode's seed")
    parser.add_argument(
        "--seeds", type=int, default=1, help="training seeds for a module:attribute that takes one"
    )
    parser.add_argument(
        "--published", action="store_true", help="add the learned baselines' results over 5 seeds"
    )
    parser.add_argument("--plot", type=plot_path, metavar="FILE", help="curves over the episode")
    parser.add_argument("--plot-learning", type=plot_path, metavar="FILE", help="learning curves")
    add_env_arguments(parser)


def run(args: Namespace) -> Report:
    policies: dict[str, list[str]] = {}
    for text in args.policies:
        labelled = "=" in text and not Path(text).exists()
        label, source = text.split("=", 1) if labelled else (text, text)
        policies.setdefault(label, []).append(source)
    comparison = compare(
        policies or None,
        episodes=args.episodes,
        seed=args.seed,
        seeds=args.seeds,
        published=args.published,
        progress=True,
        **env_settings(args),
    )
    if args.plot:
        plots.plot_episode(comparison, args.plot)
    if args.plot_learning:
        plots.plot_learning({args.scenario: comparison}, args.plot_learning)
    summary = comparison.to_json()
    parts: list[Table | str] = [
        "{scenario}: {episodes} {split} episodes of {max_cycles} steps, utility {utility}, "
        "merge {merge}".format(**comparison.settings),
        _results(summary["policies"]),
        "The score is 0 for random and 1 for truth. Matched, settled and NashConv are at the last "
        "step.\n± covers the 95% bootstrap interval. An informed policy reads the whole game.",
    ]
    if any(len(runs) > 1 for runs in comparison.runs.values()):
        parts += [
            "The chance that a run of the row beats one of the column:",
            _wins(summary["policies"]),
        ]
    return Report(summary, parts)


def _results(policies: dict[str, Any]) -> Table:
    pooled = any(found["runs"] > 1 for found in policies.values())
    rows = []
    for policy, found in policies.items():
        row = {"policy": policy, "informed": yes_no(found["informed"])}
        if pooled:
            row["runs"] = str(found["runs"])
        for metric, (title, style) in _COLUMNS.items():
            row[title] = with_margin(Estimate(**found[metric]), style)
        if detection := found["detection"]:
            row["AUROC"] = f"{detection['auroc']:.3f}"
            row["AP"] = f"{detection['average_precision']:.3f}"
        rows.append(row)
    return Table(list(rows[0]), [list(row.values()) for row in rows])


def _wins(policies: dict[str, Any]) -> Table:
    names = [policy for policy in policies if policy not in REFERENCES]
    rows = []
    for name in names:
        if policies[name]["runs"] > 1:
            beats = policies[name]["beats"]
            chances = [None if other == name else f"{beats[other]['value']:.2f}" for other in names]
            rows.append([name, *chances])
    return Table(["policy", *names], rows)
