"""Progress on standard error, so that standard output holds results alone."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 10


def track(items: Iterable[Item], description: str, total: int, show: bool = True) -> Iterator[Item]:
    """Yield `items`, with a bar on a terminal and an occasional line in a log."""
    if not show:
        yield from items
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track as bar

        console = Console(stderr=True)
        yield from bar(items, escape(description), total, console=console, transient=True)
    else:
        printed = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() - printed > _SECONDS_BETWEEN_LINES:
                print(f"{description}: {done}/{total}", file=sys.stderr, flush=True)
                printed = time.monotonic()
