"""The environment itself: B episodes that advance together. The faces only change its form."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from maetad_env import checks
from maetad_env.arrays import Array, check_device, copy, to_device, to_numpy
from maetad_env.envs.observation import Observer
from maetad_env.envs.settings import EnvSettings
from maetad_env.game import Deal, Game, Referee
from maetad_env.game.referee import pack
from maetad_env.scenarios import Dealer, find_scenario
from maetad_env.scenarios.dealer import Seating

MAX_OBSERVED_NUMBERS = 2**28


class Core:
    """After `reset` or `step`, the public arrays describe it. They are the core's own: copy them.

    With `tensors`, or on a GPU, they are torch tensors.
    """

    observations: Array
    """[B, N, O]."""
    profile: Array
    """[B, N], as are the rest."""
    rewards: Array
    own_utilities: Array
    matched: Array
    defective: Array

    def __init__(self, settings: EnvSettings, games: int, tensors: bool = False) -> None:
        device = check_device(settings.device)
        self.device = device if tensors or device != "cpu" else None
        self.games = games
        self.max_cycles = checks.whole_number("max_cycles", settings.max_cycles)
        self.scenario = find_scenario(settings.scenario)
        self.n_aggregators = len(self.scenario.problems)
        if self.n_aggregators < 2:
            raise ValueError(f"{self.scenario.name!r} has one problem: the game needs at least two")
        self._dealer = Dealer(self.scenario, settings.split, settings.agents_per_problem)
        self.n_agents = self._dealer.n_agents
        self.observer = Observer(self.scenario, self.n_agents, self.device)
        numbers_each = max(self.observer.space.shape[0], self.scenario.samples[0].size)
        if games * self.n_agents * numbers_each > MAX_OBSERVED_NUMBERS:
            raise ValueError(
                f"{games:,} copies of {self.n_agents} agents, with {numbers_each:,} numbers each, "
                f"pass the limit of {MAX_OBSERVED_NUMBERS:,} numbers: use fewer"
            )
        rules = self.scenario.bank, settings.utility, settings.merge
        self._host_referee = Referee(*rules)
        self._referee = Referee(*rules, self.device)
        self._rows = to_device(np.arange(games)[:, None], self.device)
        self.steps, self.ended = 0, False
        # Made at the first reset, so that copies of a new environment draw different episodes.
        self._rng: np.random.Generator | None = None
        self._stream: Seating | None = None
        self._games: dict[int, Game] = {}

    def require_started(self) -> np.random.Generator:
        if self._rng is None:
            raise RuntimeError("there is no episode yet: call reset first")
        return self._rng

    def require_running(self) -> None:
        self.require_started()
        if self.ended:
            raise RuntimeError(f"the episode ended after {self.steps} steps: call reset")

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        replayed, start = self._read_options({} if options is None else options)
        if seed is not None:
            self._rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
        rng = self._rng = self._rng or np.random.default_rng()
        drawn = rng.integers(self.n_aggregators, size=(self.games, self.n_agents))
        self._stream = None
        self.steps, self.ended = 0, False
        self.observations = self.observer.blank(self.games)
        if replayed is None:
            seating = self._dealer.seat(self.games, rng)
            self._stream = seating if self.scenario.rules.stream else None
            self._take(self._dealer.deal(seating, rng))
        else:
            self._take(replayed)
        self._play(to_device(drawn if start is None else start, self.device))

    def step(self, profile: Array) -> None:
        """Play a checked [B, N] profile, which the core keeps."""
        self.steps += 1
        self.ended = self.steps >= self.max_cycles
        if self._stream is not None:
            self._play(profile)
            rng = self.require_started()
            self._stream = self._dealer.switch(self._stream, rng)
            self._take(self._dealer.deal(self._stream, rng))
        elif self.device is not None or profile.tobytes() != self.profile.tobytes():
            self._play(profile)

    def game(self, index: int) -> Game:
        self.require_started()
        if index not in self._games:
            self._games[index] = Game(self._host_referee, self._deal.take(np.array([index])))
        return self._games[index]

    def host_profile(self) -> np.ndarray:
        self.require_started()
        return to_numpy(copy(self.profile))

    def state(self) -> Array:
        self.require_started()
        return self.observer.state(self.observations, self._truth)

    def _take(self, deal: Deal) -> None:
        """Hand the agents the pieces that their next actions apply to."""
        self._deal = deal
        self._games = {}
        data, positions, self._truth, self._defective, self._detector_at = (
            to_device(array, self.device)
            for array in (
                deal.data,
                deal.positions,
                deal.truth,
                deal.defective,
                deal.problem_served,
            )
        )
        self._packets = pack(data, positions)
        self.observer.show_pieces(self.observations, data, positions)

    def _play(self, profile: Array) -> None:
        detectors = self._detector_at[self._rows, profile]
        self.rewards, self.own_utilities = self._referee.outcome(self._packets, detectors)
        self.profile = profile
        self.matched = profile == self._truth
        self.defective = self._defective
        self.observer.show_outcome(self.observations, profile, self.rewards)

    def _read_options(self, options: Mapping[str, Any]) -> tuple[Deal | None, np.ndarray | None]:
        if not isinstance(options, Mapping):
            raise TypeError(f"options must be a dict, not {type(options).__name__}")
        deal = start = None
        if (game := options.get("game")) is not None:
            if not isinstance(game, Game):
                raise TypeError(f"options['game'] must be an env.game, not {type(game).__name__}")
            if game.n_agents != self.n_agents:
                raise ValueError(f"the game has {game.n_agents} agents, not {self.n_agents}")
            deal = game.replay(self.scenario.bank, self.games)
        if (profile := options.get("profile")) is not None:
            start = checks.aggregators("profile", profile, self.n_aggregators)
            if start.shape not in ((self.n_agents,), (self.games, self.n_agents)):
                raise ValueError(
                    f"profile must hold one aggregator for each of {self.n_agents} agents, "
                    f"not shape {list(start.shape)}"
                )
            start = np.broadcast_to(start, (self.games, self.n_agents)).copy()
        return deal, start
