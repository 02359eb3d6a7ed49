"""Finding subcommands, and the options that several share."""

import pkgutil
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from maetad_env import EnvSettings
from maetad_env.plotting import check_plot_path
from maetad_env.scenarios import BUILT_IN


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def add_subcommands(parser: ArgumentParser, package: ModuleType) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{found.name}")
        about = module.__doc__ or ""
        subparser = subparsers.add_parser(found.name, help=about.split("\n")[0], description=about)
        module.add_arguments(subparser)
        if hasattr(module, "run"):
            subparser.add_argument("--json", action="store_true", help="print JSON, not a table")
            subparser.set_defaults(run=module.run)


def add_env_arguments(
    parser: ArgumentParser, split: str | None = "test", episodes: bool = True
) -> None:
    """Add the environment's settings: no `--split` if it is None, no length without `episodes`."""
    defaults = EnvSettings()
    group = parser.add_argument_group("environment")

    def add(name: str, about: str, kind: Any = str, default: object = None) -> None:
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            default=default or getattr(defaults, name),
            help=f"{about} (default: %(default)s)",
        )

    add("scenario", f"{', '.join(BUILT_IN)}, or a saved scenario's folder")
    add("agents_per_problem", "agents that share a sample", int)
    add("utility", "own, marginal, team, or a number from 0 (own) to 1 (marginal)", _utility)
    add("merge", "sum or mean")
    if episodes:
        add("max_cycles", "steps per episode", int)
    if split is not None:
        add("split", "train, val or test", default=split)


def env_settings(args: Namespace) -> dict[str, Any]:
    """The keywords for `parallel_env` that `add_env_arguments` collected."""
    names = ("scenario", "agents_per_problem", "utility", "merge", "max_cycles", "split")
    return {name: getattr(args, name) for name in names if name in args}


def add_cluster_arguments(parser: ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, help="local Dask workers (default: one per core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")


def plot_path(text: str) -> Path:
    """An argument type, which refuses a path that cannot work before any work is done."""
    try:
        path = check_plot_path(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error
    if path.is_dir() or any(parent.is_file() for parent in path.parents):
        raise ArgumentTypeError(f"{path} is a folder, or lies under a file")
    return path


def _utility(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text
