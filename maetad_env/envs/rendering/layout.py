"""Where things stand in a picture, in pixels.

Each aggregator has a column, and each team of agents stands together above the columns. So a true
matching is a tidy fan of wires for each team, and a misrouted agent's wire leaves its fan.
"""

import numpy as np

MAX_AGENTS = 512
MARGIN, GAP, LABEL = 16, 8, 18
PIECE, PANEL = 56, 80

_HEADER = 52
_ROOMY_WIDTH = 1200


class Layout:
    def __init__(self, team: np.ndarray, n_aggregators: int) -> None:
        if len(team) > MAX_AGENTS:
            raise ValueError(
                f"a picture holds at most {MAX_AGENTS} agents, not {len(team):,}: "
                "use render_mode='ansi'"
            )
        teams = team == np.arange(team.max() + 1)[:, None]
        n_columns = max(len(teams), n_aggregators)
        sizes = teams.sum(1)
        rank = teams.cumsum(1)[team, np.arange(len(team))] - 1
        pitch = PIECE + 2 * GAP
        column = max(sizes.max() * pitch, 3 * (PANEL + GAP) + 3 * GAP)
        self.compact = n_columns * column > _ROOMY_WIDTH
        """Agents stand in two rows, laid like bricks, and each card's panels are stacked."""
        tiers = np.zeros_like(rank)
        if self.compact:
            pitch //= 2
            column = max(sizes.max() * pitch, PANEL + 6 * GAP)
            tiers = np.argsort(np.argsort(team, kind="stable")) % 2
        self.width = int(max(n_columns * column + 4 * MARGIN, 760))
        self.column_x, team_x = (
            self.width // 2 + (2 * np.arange(n) + 1 - n) * (n_columns * column // (2 * n))
            for n in (n_aggregators, len(teams))
        )
        self.agent_x = team_x[team] + (2 * rank + 1 - sizes[team]) * pitch // 2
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
