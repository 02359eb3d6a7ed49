"""One instance of the game, for informed policies and analysis."""

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.arrays import read_only
from maetad_env.detector import MAETAD, DetectorBank
from maetad_env.game.deal import Deal
from maetad_env.game.referee import Referee, chunks, pack
from maetad_env.game.utility import Utility


class Game:
    """N agents with their pieces, and M aggregators with their detectors. It never changes.

    A *profile* holds the aggregator that each agent connects to.
    """

    def __init__(self, referee: Referee, deal: Deal) -> None:
        self._referee = referee
        self._deal = deal
        self._detector_at = deal.problem_served[0]
        self._packets = pack(deal.data[0], deal.positions[0])

    def __repr__(self) -> str:
        return (
            f"Game({self.n_agents} agents, {self.n_aggregators} aggregators, "
            f"utility={self.utility!r}, merge={self.merge!r})"
        )

    @property
    def n_agents(self) -> int:
        return len(self._packets)

    @property
    def n_aggregators(self) -> int:
        return len(self._detector_at)

    @property
    def utility(self) -> Utility:
        return self._referee.utility

    @property
    def merge(self) -> str:
        return self._referee.merge

    @property
    def data(self) -> np.ndarray:
        """[N, L, d], zero outside an agent's positions."""
        return read_only(self._deal.data[0])

    @property
    def positions(self) -> np.ndarray:
        """[N, L] bool."""
        return read_only(self._deal.positions[0])

    @property
    def truth(self) -> np.ndarray:
        """[N]: the aggregator that serves each agent's problem."""
        return read_only(self._deal.truth[0])

    @property
    def problem_served(self) -> np.ndarray:
        """[M]: the index, in the scenario's `problems`, of the one that each aggregator serves."""
        return read_only(self._detector_at)

    @property
    def sample_ids(self) -> np.ndarray:
        """[N]: the row of the scenario's `samples` that each agent's piece comes from."""
        return read_only(self._deal.sample_ids[0])

    def with_utility(self, utility: Utility) -> "Game":
        """Return the same instance, paid by another rule."""
        return Game(Referee(self._referee.bank, utility, self.merge), self._deal)

    def replay(self, bank: DetectorBank, copies: int) -> Deal:
        """Return copies of this deal, for an environment that runs the same detectors."""
        if not bank.same_as(self._referee.bank):
            raise ValueError("this game comes from another scenario: its detectors differ")
        return self._deal.take(np.zeros(copies, int))

    def reconstruct(self, k: int, x: ArrayLike, observed: ArrayLike) -> np.ndarray:
        """Run aggregator k's detector: [B, L, d] and [B, L] bool to [B, L, d]."""
        detector = self._detector_at[checks.aggregators("k", k, self.n_aggregators).item()]
        return MAETAD.from_bank(self._referee.bank, detector).reconstruct(x, observed)

    def inputs(self, profile: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return each aggregator's merged input [M, L, d] and its observed positions [M, L]."""
        pooled = self._referee.pool(self._packets, self._one_profile(profile)[None])
        x, observed = self._referee.inputs(pooled[self._detector_at])
        return x[:, 0], observed[:, 0, :, 0] > 0

    def utilities(self, profile: ArrayLike) -> np.ndarray:
        """Return what each agent is paid: [..., N] to [..., N]."""
        return self._outcome(profile)[0]

    def welfare(self, profile: ArrayLike) -> np.ndarray:
        """Return the sum of Eq. (2) over the agents, whatever they are paid: [..., N] to [...]."""
        return self._outcome(profile)[1].sum(-1)

    def deviations(self, profile: ArrayLike) -> np.ndarray:
        """Return [N, M]: what agent i is paid if it alone moves to aggregator k."""
        by_detector = self._referee.deviations(self._packets, self._one_profile(profile))
        return by_detector[:, self._detector_at]

    def group_utilities(self, members: ArrayLike) -> np.ndarray:
        """Return [P, M, N]: Eq. (2) if exactly the agents `members[p]` connect to aggregator k.

        `members` is [P, N] bool. Agents outside a group get 0.
        """
        groups = checks.mask("members", members, "P", self.n_agents)
        table = np.empty((len(groups), self.n_aggregators, self.n_agents))
        for rows in chunks(len(groups), self.n_aggregators * self._packets.shape[1]):
            by_detector = self._referee.group_utilities(self._packets, groups[rows])
            table[rows] = by_detector[:, self._detector_at]
        return table

    def _one_profile(self, profile: ArrayLike) -> np.ndarray:
        checked = checks.aggregators("profile", profile, self.n_aggregators, self.n_agents)
        return self._detector_at[checked]

    def _outcome(self, profile: ArrayLike) -> np.ndarray:
        """[2, ..., N]: what agents are paid, and their own Eq. (2)."""
        profiles = checks.aggregators("profile", profile, self.n_aggregators)
        if profiles.shape[-1:] != (self.n_agents,):
            raise ValueError(
                f"profile must have shape [..., {self.n_agents}], not {list(profiles.shape)}"
            )
        detectors = self._detector_at[profiles.reshape(-1, self.n_agents)]
        outcome = np.empty((2, *detectors.shape))
        for rows in chunks(len(detectors), self._packets.size):
            outcome[:, rows] = self._referee.outcome(self._packets, detectors[rows])
        return outcome.reshape(2, *profiles.shape)
