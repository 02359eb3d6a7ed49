"""What a command returns: data for `--json`, and tables and notes for people."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from maetad_baselines.evaluation.statistics import Estimate


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        """Aligned Markdown, which reads well in a terminal and pastes into a page."""
        from rich import box, console, table

        drawn = table.Table(box=box.MARKDOWN)
        for index, name in enumerate(self.header):
            drawn.add_column(name, justify="right" if index else "left")
        for row in self.rows:
            drawn.add_row(*("-" if cell is None else str(cell) for cell in row))
        text = io.StringIO()
        plain = console.Console(file=text, width=1000, color_system=None, markup=False, emoji=False)
        plain.print(drawn)
        return text.getvalue().strip()


@dataclass(frozen=True)
class Report:
    data: dict[str, Any]
    parts: Sequence[Table | str]

    def as_json(self) -> str:
        return json.dumps(self.data, indent=1, allow_nan=False)

    def as_text(self) -> str:
        return "\n\n".join(map(str, self.parts))


def with_margin(estimate: Estimate, style: str = ".3f") -> str:
    return f"{estimate.value:{style}} ±{estimate.margin:{style}}"


def with_interval(estimate: Estimate, style: str = ".3f") -> str:
    return f"{estimate.value:{style}} [{estimate.low:{style}}, {estimate.high:{style}}]"


def yes_no(fact: bool) -> str:
    return "yes" if fact else "no"
