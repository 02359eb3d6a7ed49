"""What `fit_by_game` returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.arrays import read_only
from maetad_env.detector import MAETAD
from maetad_env.grouping.aggregators import UNPLACED, Aggregators
from maetad_env.grouping.history import History
from maetad_env.grouping.rounds import Rounds
from maetad_env.scenarios import Scenario
from maetad_env.scenarios.scenario import origin_of
from maetad_env.storage import PathLike
from maetad_env.units import Units


def split_rounds(count: int) -> np.ndarray:
    """Each round's index in `SPLITS`: 80% train, then 15% recent ones (val), and 5% test."""
    return np.digitize(np.arange(count), [0.8 * count, 0.95 * count])


@dataclass(frozen=True, eq=False)
class GameFit:
    profile: np.ndarray
    """[N]: each agent's aggregator."""
    settled: bool
    """Whether no agent would move."""
    history: History
    scenario: Scenario
    """The groups as problems, named by their aggregators' numbers, and the rounds as samples."""
    _aggregators: Aggregators

    @classmethod
    def of(
        cls,
        rounds: Rounds,
        units: Units,
        aggregators: Aggregators,
        history: History,
        settled: bool,
        seed: int,
    ) -> "GameFit":
        profile = history.profiles[-1]
        merged = [rounds.merged(profile == k) for k in aggregators.numbers]
        samples, observed = map(np.array, zip(*merged, strict=True))
        # A scenario deals whole samples, so the detectors fill in what nobody sent.
        filled = aggregators.bank(samples, observed[..., None].astype(np.float32))
        samples = np.where(observed[..., None], samples, filled)
        labels, times = np.nonzero(observed.any(-1))
        splits = split_rounds(len(rounds))[times]
        names = tuple(map(str, aggregators.numbers))
        scenario = Scenario(
            "fitted",
            names,
            samples[labels, times],
            labels,
            splits,
            units,
            aggregators.bank,
            origin=origin_of(seed),
        )
        return cls(read_only(profile), settled, history, scenario, aggregators)

    @property
    def detectors(self) -> list[MAETAD | None]:
        """Each aggregator's detector, in the data's own units; None for one without agents."""
        bank, units = self.scenario.bank, self.scenario.units
        found = {
            k: MAETAD.from_bank(bank, i, units) for i, k in enumerate(self._aggregators.numbers)
        }
        return [found.get(k) for k in range(self.history.recent_losses.shape[1])]

    def score(self, data: ArrayLike, positions: ArrayLike) -> np.ndarray:
        """[T, N, L]: squared errors, in game units, on new rounds; NaN outside the positions."""
        rounds = self._rounds(data, positions)
        checks.shaped("data", rounds.data, "T", len(self.profile), "L", "d")
        return np.where(rounds.positions, self._aggregators.errors(rounds, self.profile), np.nan)

    def join(self, data: ArrayLike, positions: ArrayLike) -> np.ndarray:
        """Place agents that join later by best response, with no refit. Returns all connections.

        The rounds hold the fitted agents, who may be silent, and then the new ones.
        """
        rounds = self._rounds(data, positions)
        fitted = len(self.profile)
        if rounds.n_agents <= fitted:
            raise ValueError(f"data must hold the {fitted} fitted agents, then at least one more")
        before = np.pad(self.profile, (0, rounds.n_agents - fitted), constant_values=UNPLACED)
        profile = before.copy()
        for agent in range(fitted, rounds.n_agents):
            rounds.require_heard(agent)
            profile[agent] = self._aggregators.place(rounds, before, agent)
        return profile

    def save(self, path: PathLike) -> None:
        """Save `scenario`."""
        self.scenario.save(path)

    def _rounds(self, data: ArrayLike, positions: ArrayLike) -> Rounds:
        data = checks.shaped("data", data, "T", "N", *self.scenario.bank.sample_shape)
        return Rounds.checked(data, positions).in_units(self.scenario.units)
