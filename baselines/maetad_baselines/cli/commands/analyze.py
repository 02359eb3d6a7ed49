"""Report on potentials, cycles and equilibria over many games."""

from argparse import ArgumentParser, Namespace
from typing import Any

from maetad_baselines import provenance
from maetad_baselines.cli.parsing import add_env_arguments, env_settings, plot_path
from maetad_baselines.cli.report import Report, Table

_PLOTTED = (
    "distance from a potential game",
    "share of starts where Algorithm 1 settles",
    "pure equilibria",
    "price of anarchy",
)
_PLOTTED_IF_SAMPLED = (
    "largest four-cycle gain found",
    "share of paths that reached an equilibrium",
    "pure equilibria found",
    "welfare of the worst one found",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--games", type=int, default=10, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="the first game's seed")
    parser.add_argument(
        "--sampled", action="store_true", help="sample each game: works at any size, proves nothing"
    )
    parser.add_argument("--plot", type=plot_path, metavar="FILE", help="histograms over the games")
    add_env_arguments(parser, episodes=False)


def run(args: Namespace) -> Report:
    from maetad_baselines.convergence.plots import plot_histograms
    from maetad_baselines.convergence.survey import in_a_cell, survey
    from maetad_env.analysis import TooLargeError

    try:
        found = survey(args.games, args.seed, args.sampled, progress=True, **env_settings(args))
    except TooLargeError as error:
        raise ValueError(f"{error}, or add --sampled") from error
    title = "{scenario}: {games} {split} games, utility {utility}, merge {merge}".format(
        **found.settings
    )
    if found.sampled:
        title += " (sampled)"
    if args.plot:
        names = _PLOTTED_IF_SAMPLED if found.sampled else _PLOTTED
        plot_histograms({name: found.values(name) for name in names}, title, args.plot)
    summary = found.summary()
    rows = [[name, fact["defined"], in_a_cell(fact)] for name, fact in summary.items()]
    data: dict[str, Any] = {**vars(found), "summary": summary, "versions": provenance.versions()}
    note = (
        "Each game was sampled: what was not found may still exist."
        if found.sampled
        else "Each game's report is exact. Prices are ratios of the cost -W, in games with a pure "
        "equilibrium."
    )
    return Report(data, [title, Table(["", "games", "share, or median (range)"], rows), note])
