"""A whole game as a table of M x 2^N detector passes.

Eq. (2) depends only on an aggregator and the *group* of agents connected to it. A group is
numbered by its bits: agent i is bit i.
"""

from functools import cached_property

import numpy as np

from maetad_env.analysis import limits
from maetad_env.game import Game, pay


class GroupTable:
    def __init__(self, game: Game) -> None:
        limits.check_table(game)
        self.game = game
        self.members = (np.arange(2**game.n_agents)[:, None] >> np.arange(game.n_agents)) & 1 > 0
        """[2^N, N] bool."""
        self.own = np.ascontiguousarray(game.group_utilities(self.members).T)
        """[N, M, 2^N]: Eq. (2), and 0 for an agent outside the group."""
        self._group_welfare = self.own.sum(0)
        self._aggregators = np.arange(game.n_aggregators)[:, None]

    @cached_property
    def on_joining(self) -> np.ndarray:
        """[N, M, 2^N]: agent i's pay at aggregator k beside a group, whether or not that lists i.

        Under `team` it leaves out the others' welfare without i, which i's choice cannot change.
        """
        groups = np.arange(len(self.members))
        table = np.empty_like(self.own)
        for agent, own in enumerate(self.own):
            joined, left = groups | 1 << agent, groups & ~(1 << agent)
            marginal = self._group_welfare[:, joined] - self._group_welfare[:, left]
            table[agent] = pay(self.game.utility, own[:, joined], marginal, marginal / len(table))
        return table

    def deviations(self, agent: int, groups: np.ndarray) -> np.ndarray:
        """[M, P]: the agent's pay at each aggregator, in P profiles given as [M, P] groups."""
        paid = self.on_joining[agent][self._aggregators, groups]
        if self.game.utility == "team":
            paid += self.welfare(groups & ~(1 << agent)) / self.game.n_agents
        return paid

    @cached_property
    def utility_bound(self) -> float:
        """No agent is ever paid more than this, in absolute value."""
        if self.game.utility == "team":
            return np.abs(self._group_welfare).max(1).sum() / self.game.n_agents
        return np.abs(self.on_joining).max()

    def welfare(self, groups: np.ndarray) -> np.ndarray:
        """[M, P] groups to [P]."""
        return self._group_welfare[self._aggregators, groups].sum(0)

    def groups_of(self, agents: range | list[int]) -> np.ndarray:
        """[M, M^len(agents)]: the groups in every profile of these agents, the last fastest."""
        chosen = np.eye(self.game.n_aggregators, dtype=np.int32)[:, None]
        groups = np.zeros((len(chosen), 1), np.int32)
        for agent in agents:
            groups = (groups[..., None] + (chosen << agent)).reshape(len(chosen), -1)
        return groups
