"""Aggregators that learn from their own agents, and what agents get from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maetad_env.detector import DetectorBank, DetectorSettings
from maetad_env.detector.training_set import TrainingSet
from maetad_env.game import Referee
from maetad_env.game.referee import pack, position_errors
from maetad_env.grouping.rounds import Rounds

UNPLACED = -1

# An agent moves only for a mean gain of this many standard errors.
_CONVINCING = 2.0


@dataclass(frozen=True)
class Aggregator:
    bank: DetectorBank
    """Its one detector."""
    known: np.ndarray
    """[L] bool: the positions that it has been sent."""


def train_aggregator(
    samples: np.ndarray, observed: np.ndarray, settings: DetectorSettings, seed: int
) -> Aggregator:
    """A worker's job. It is given one aggregator's merged input, and nothing else."""
    from threadpoolctl import threadpool_limits

    from maetad_env.detector.training import train_detectors

    # One thread, so that the sums, and so the weights, are the same wherever this runs.
    with threadpool_limits(1):
        bank = train_detectors([TrainingSet.of(samples, observed)], settings, seed)
    return Aggregator(bank, observed.sum(0) > 0)


def run_all(client: Any, jobs: list[tuple[Any, ...]]) -> list[Aggregator]:
    """Train here, or through anything with `submit`, such as a Dask client."""
    if client is None:
        return [train_aggregator(*job) for job in jobs]
    futures = [client.submit(train_aggregator, *job) for job in jobs]
    return [future.result() for future in futures]


class Aggregators:
    """The trained aggregators, by number. One without agents is not among them."""

    def __init__(self, trained: dict[int, Aggregator], merge: str) -> None:
        self.numbers = np.array(sorted(trained))
        self._known = np.array([trained[k].known for k in self.numbers])
        self.bank = DetectorBank.join([trained[k].bank for k in self.numbers])
        self._referee = Referee(self.bank, "own", merge)

    def errors(self, rounds: Rounds, profile: np.ndarray) -> np.ndarray:
        """[T, N, L]: the terms of Eq. (2), position by position; 0 outside an agent's."""
        detectors = np.searchsorted(self.numbers, profile)
        pooled = self._referee.pool(pack(rounds.data, rounds.positions), detectors[None])
        reconstructions = self.bank(*self._referee.inputs(pooled))[detectors].swapaxes(0, 1)
        return position_errors(reconstructions, rounds.data, rounds.positions)

    def respond(self, rounds: Rounds, profile: np.ndarray) -> np.ndarray:
        """Algorithm 1 on utilities averaged over the rounds, among the placed agents."""
        placed = profile != UNPLACED
        current = np.searchsorted(self.numbers, profile[placed])
        utilities = self._utilities(rounds.of_agents(placed), current)
        gains = utilities - np.take_along_axis(utilities, current[None, :, None], -1)
        sure = gains.mean(0) - _CONVINCING * gains.std(0) / np.sqrt(len(rounds))
        best = np.where(sure > 0, gains.mean(0), -np.inf).argmax(-1)
        moved = profile.copy()
        moved[placed] = self.numbers[np.where((sure > 0).any(-1), best, current)]
        return moved

    def place(self, rounds: Rounds, profile: np.ndarray, agent: int) -> int:
        """An unplaced agent's best response to the placed ones."""
        playing = np.append(np.flatnonzero(profile != UNPLACED), agent)
        current = np.searchsorted(self.numbers, profile[playing])
        utilities = self._utilities(rounds.of_agents(playing), current)[:, -1].sum(0)
        # A detector cannot judge positions that it was never sent. It would learn at least their
        # mean, so that is what it is credited with.
        held = rounds.positions[:, agent]
        stranger = self._known @ held.sum(0) < held.sum() / 2
        utilities[stranger] = -np.square(rounds.centred(agent)).sum()
        return int(self.numbers[utilities.argmax()])

    def _utilities(self, rounds: Rounds, detectors: np.ndarray) -> np.ndarray:
        """[T, N, trained aggregators]."""
        each = zip(rounds.data, rounds.positions, strict=True)
        return np.array([self._referee.deviations(pack(*one), detectors) for one in each])
