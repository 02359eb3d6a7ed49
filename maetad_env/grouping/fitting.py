"""`fit_by_game`: aggregators train on what they are sent, and agents best-respond, in turn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.detector import MAETAD, DetectorSettings
from maetad_env.game.referee import MERGES
from maetad_env.grouping.aggregators import UNPLACED, Aggregator, Aggregators, run_all
from maetad_env.grouping.history import History
from maetad_env.grouping.result import GameFit, split_rounds
from maetad_env.grouping.rounds import Rounds
from maetad_env.grouping.seeding import starting_profile
from maetad_env.scenarios.from_arrays import MAX_POSITIONS
from maetad_env.units import Units

MIN_ROUNDS = 20
MAX_AGENTS = 1024
TRAINING_STEPS = 1000


def fit_by_game(
    data: ArrayLike,
    positions: ArrayLike,
    n_aggregators: int,
    examples: ArrayLike | None = None,
    seed: int = 0,
    *,
    start: ArrayLike | None = None,
    alternations: int = 5,
    merge: str = "sum",
    client: Any = None,
    **detector: Any,
) -> GameFit:
    """Sort agents into groups, and train a detector for each, with no labels.

    `data` [T, N, L, d] and `positions` [T, N, L] are what each agent saw in each round.
    `examples` [M, n, L, d] are known samples: aggregator k serves the problem of `examples[k]`.
    `start` [N] replaces the seeding. Training stops when no agent moves, or after `alternations`
    trainings. With a Dask `client`, each aggregator trains on a worker. Further keywords are the
    fields of `DetectorSettings`.

    Raises `NoSignalError` if nothing in the data tells which agents belong together.
    """
    settings = MAETAD(**{"steps": TRAINING_STEPS, **detector}).settings
    seed = checks.whole_number("seed", seed, 0)
    alternations = checks.whole_number("alternations", alternations)
    checks.choice("merge", merge, MERGES)
    rounds = _checked_rounds(data, positions, n_aggregators)
    splits = split_rounds(len(rounds))
    units = Units.of(rounds.data[splits == 0], rounds.positions[splits == 0])
    everything = rounds.in_units(units)
    rounds, earlier, recent = (everything[part] for part in (splits < 2, splits == 0, splits == 1))
    known = None
    if examples is not None:
        given = checks.shaped("examples", examples, n_aggregators, "n", *rounds.data.shape[2:])
        known = units.to_game(checks.finite("examples", given))
    if start is None:
        profile = starting_profile(rounds, n_aggregators, known, np.random.default_rng(seed))
    else:
        profile = checks.aggregators("start", start, n_aggregators, rounds.n_agents)

    trainer = _Trainer(earlier, known, settings, seed, client, {})
    rows = []
    while True:
        aggregators = Aggregators(trainer.train(profile), merge)
        losses = [_losses(aggregators, part, profile, n_aggregators) for part in (earlier, recent)]
        rows.append((profile, *losses))
        responses = aggregators.respond(recent, profile)
        moved = (responses if len(rows) < alternations else profile).copy()
        for agent in np.flatnonzero(profile == UNPLACED):
            moved[agent] = aggregators.place(rounds, profile, int(agent))
        if np.array_equal(moved, profile):
            break
        profile = moved
    settled = np.array_equal(responses, profile)
    history = History(*map(np.array, zip(*rows, strict=True)))
    return GameFit.of(everything, units, aggregators, history, settled, seed)


@dataclass(frozen=True)
class _Trainer:
    """Trains a group from scratch, so that a detector keeps nothing of an agent that has left."""

    rounds: Rounds
    examples: np.ndarray | None
    settings: DetectorSettings
    seed: int
    client: Any
    done: dict[tuple[int, bytes], Aggregator]

    def train(self, profile: np.ndarray) -> dict[int, Aggregator]:
        numbers = np.unique(profile[profile != UNPLACED]).tolist()
        keys = {k: (k, (profile == k).tobytes()) for k in numbers}
        changed = [k for k in numbers if keys[k] not in self.done]
        trained = run_all(self.client, [self._job(k, profile == k) for k in changed])
        self.done.update(zip((keys[k] for k in changed), trained, strict=True))
        return {k: self.done[key] for k, key in keys.items()}

    def _job(self, k: int, members: np.ndarray) -> tuple[Any, ...]:
        samples, observed = self.rounds.merged(members)
        if self.examples is not None:
            samples = np.concatenate([samples, self.examples[k]])
            observed = np.concatenate([observed, np.ones(self.examples.shape[1:3], bool)])
        sent = observed.any(1) | ~observed.any()
        return samples[sent], observed[sent], self.settings, self.seed


def _checked_rounds(data: ArrayLike, positions: ArrayLike, n_aggregators: int) -> Rounds:
    rounds = Rounds.checked(data, positions)
    checks.whole_number("T, the number of rounds,", len(rounds), MIN_ROUNDS)
    checks.whole_number("N, the number of agents,", rounds.n_agents, 2, MAX_AGENTS)
    checks.whole_number("L, the number of positions,", rounds.data.shape[2], 2, MAX_POSITIONS)
    if rounds.n_agents < checks.whole_number("n_aggregators", n_aggregators):
        raise ValueError(
            f"there are fewer agents ({rounds.n_agents}) than aggregators ({n_aggregators})"
        )
    early = rounds.positions[split_rounds(len(rounds)) == 0].any((0, 2))
    if not early.all():
        raise ValueError(
            f"agent {early.argmin()} sends nothing in the first 80% of the rounds, which are "
            "trained on: leave it out, and place it afterwards with fit.join"
        )
    return rounds


def _losses(
    aggregators: Aggregators, rounds: Rounds, profile: np.ndarray, count: int
) -> np.ndarray:
    placed = profile != UNPLACED
    rounds, profile = rounds.of_agents(placed), profile[placed]
    errors = np.bincount(profile, aggregators.errors(rounds, profile).sum((0, 2)), count)
    readings = np.bincount(profile, rounds.positions.sum((0, 2)), count)
    return np.divide(errors, readings, out=np.full(count, np.nan), where=readings > 0)
