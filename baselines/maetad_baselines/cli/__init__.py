"""The `maetad` command.

Each module in `commands` is a subcommand, and each in `experiments` is one of `maetad experiment`.
Its docstring is its help, `add_arguments(parser)` declares its options, and `run(args)` returns a
`Report`. Slow imports go inside `run`, so that `--help` is quick.
"""

import os
import site
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import maetad_env
from maetad_baselines.cli import commands
from maetad_baselines.cli.parsing import Parser, add_subcommands

# What the library raises for a user's mistake. Anything else is a bug, and keeps its traceback.
_MISTAKES = (ValueError, TypeError, OSError, ModuleNotFoundError)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="maetad", description="Play, learn and analyse the data-matching game.")
    add_subcommands(parser, commands)
    args = parser.parse_args(argv)
    # As with `python -m`, so that `module:attribute` finds a user's file.
    sys.path.append("")
    try:
        with _printing_to_stderr():
            report = args.run(args)
        text = report.as_json() if args.json else report.as_text()
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except KeyboardInterrupt:
        print("maetad: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        place = _place_in_users_code(error)
        if not (place or isinstance(error, _MISTAKES)):
            raise
        print("maetad: error:", *f"{place}{error}".split(), file=sys.stderr)
        return 2
    return 0


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """What a library, a user's policy or its child process prints must not mix with the result."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)


def _place_in_users_code(error: Exception) -> str:
    """The last line of a user's own policy that the error came through, if there is one."""
    ours = Path(maetad_env.__file__).parent, Path(__file__).parents[1]
    libraries = [*ours, *map(Path, (sys.prefix, sys.base_prefix, site.getuserbase()))]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename).resolve()
        if path.is_file() and not any(path.is_relative_to(root.resolve()) for root in libraries):
            return f"{path.name}, line {frame.lineno}: {type(error).__name__}: "
    return ""
