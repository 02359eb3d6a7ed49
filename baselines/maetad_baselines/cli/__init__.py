"""The `maetad` command.

Each module in `commands` is a subcommand, and each in `experiments` is one of `maetad experiment`.
Its docstring is its help, `add_arguments(parser)` declares its options, and `run(args)` returns a
`Report`. Slow imports go inside `run`, so that `--help` is quick.
"""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from maetad_baselines.cli import commands
from maetad_baselines.cli.parsing import Parser, add_subcommands

# What the library raises for a user's mistake. Anything else is a bug, and keeps its traceback.
_MISTAKES = (ValueError, OSError, ModuleNotFoundError)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="maetad", description="Play, learn and analyse the data-matching game.")
    add_subcommands(parser, commands)
    args = parser.parse_args(argv)
    # As with `python -m`, so that `module:attribute` finds a user's file.
    sys.path.append("")
    try:
        # Whatever a library or a user's policy prints must not mix with the result.
        with redirect_stdout(sys.stderr):
            report = args.run(args)
    except _MISTAKES as error:
        print("maetad: error:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("maetad: interrupted", file=sys.stderr)
        return 130
    print(report.as_json() if args.json else report.as_text())
    return 0
