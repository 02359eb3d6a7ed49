"""Where things stand in a picture, in pixels.

Each aggregator has a column, with the agents that belong to it on top. So the true matching is M
tidy fans of wires, and a misrouted agent's wire crosses into another column.
"""

import numpy as np

MAX_AGENTS = 512
MARGIN, GAP, LABEL = 16, 8, 18
PIECE, PANEL = 56, 80

_HEADER = 52
_ROOMY_WIDTH = 1200


class Layout:
    def __init__(self, truth: np.ndarray, n_aggregators: int) -> None:
        if len(truth) > MAX_AGENTS:
            raise ValueError(
                f"a picture holds at most {MAX_AGENTS} agents, not {len(truth):,}: "
                "use render_mode='ansi'"
            )
        teams = truth == np.arange(n_aggregators)[:, None]
        sizes = teams.sum(1)
        rank = teams.cumsum(1)[truth, np.arange(len(truth))] - 1
        pitch = PIECE + 2 * GAP
        column = max(sizes.max() * pitch, 3 * (PANEL + GAP) + 3 * GAP)
        self.compact = n_aggregators * column > _ROOMY_WIDTH
        """Agents stand in two rows, laid like bricks, and each card's panels are stacked."""
        tiers = np.zeros_like(rank)
        if self.compact:
            pitch //= 2
            column = max(sizes.max() * pitch, PANEL + 6 * GAP)
            tiers = np.argsort(np.argsort(truth, kind="stable")) % 2
        self.width = int(max(n_aggregators * column + 4 * MARGIN, 760))
        self.column_x = self.width // 2 + (2 * np.arange(n_aggregators) + 1 - n_aggregators) * (
            column // 2
        )
        self.agent_x = self.column_x[truth] + (2 * rank + 1 - sizes[truth]) * pitch // 2
        self.agent_top = _HEADER + LABEL + tiers * (PIECE + LABEL + GAP)
        self.wires_top = int(self.agent_top.max()) + PIECE + GAP
        self.card_top = self.wires_top + (150 if self.compact else 110)
        self.card_width = int(column) - 2 * GAP
        self.panels_top = self.card_top + 2 * LABEL + GAP
        self.card_bottom = self.panels_top + (3 if self.compact else 1) * (PANEL + LABEL + GAP // 2)
        self.height = self.card_bottom + MARGIN

    def panel_corner(self, aggregator: int, panel: int) -> tuple[int, int]:
        left = int(self.column_x[aggregator]) - PANEL // 2
        if self.compact:
            return left, self.panels_top + panel * (PANEL + LABEL + GAP // 2)
        return left + (panel - 1) * (PANEL + GAP), self.panels_top
