"""The two conditions on Eq. (2) that docs/theory.md proves sufficient, checked on the table."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from maetad_env.analysis.groups import GroupTable
from maetad_env.game import TOLERANCE


@dataclass(frozen=True)
class Influence:
    """Whether agents affect each other equally, under Eq. (2), whatever they are paid.

    j's influence on i, in a group S at aggregator k, is `u_i(k, S) - u_i(k, S - j)`.
    """

    is_symmetric: bool
    asymmetry: float
    """The norm of the influences' antisymmetric part over theirs: 0.71 if they are unrelated."""
    largest_gap: float
    """The most by which j's influence on i differs from i's on j."""


@dataclass(frozen=True, eq=False)
class Separation:
    """Whether each agent's worst utility at its true aggregator beats its best elsewhere."""

    margins: np.ndarray
    """[N]: the first less the second."""
    separated: np.ndarray
    """[N] bool: whether the margin passes the tolerance."""

    @property
    def holds(self) -> bool:
        return bool(self.separated.all())


def influence(table: GroupTable) -> Influence:
    own = table.own
    largest = antisymmetric = total = 0.0
    for i, j in combinations(range(len(own)), 2):
        groups = np.flatnonzero(table.members[:, i] & table.members[:, j])
        on_i = own[i][:, groups] - own[i][:, groups ^ 1 << j]
        on_j = own[j][:, groups] - own[j][:, groups ^ 1 << i]
        largest = max(largest, np.abs(on_i - on_j).max())
        antisymmetric += np.square(on_i - on_j).sum() / 2
        total += np.square(on_i).sum() + np.square(on_j).sum()
    # An agent is in half of the groups, and the table has 0 for it in the others.
    is_symmetric = bool(largest <= TOLERANCE * 2 * np.abs(own).mean())
    asymmetry = 0.0 if is_symmetric else float(np.sqrt(antisymmetric / total))
    return Influence(is_symmetric, asymmetry, float(largest))


def separation(table: GroupTable, tolerance: float) -> Separation:
    paid = table.on_joining
    at_home = np.eye(paid.shape[1], dtype=bool)[table.game.truth]
    margins = paid.min(-1)[at_home] - np.where(at_home, -np.inf, paid.max(-1)).max(1)
    return Separation(margins, margins > tolerance)
