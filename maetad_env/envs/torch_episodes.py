"""Episodes that are dealt and played on a torch device. A step never waits for the host."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maetad_env.arrays import Array
from maetad_env.draws import Draws, Shape
from maetad_env.envs.core import Core, State
from maetad_env.envs.episodes import Episodes
from maetad_env.envs.settings import EnvSettings
from maetad_env.game import Game, GameBatch
from maetad_env.torch_modes import own_modes


class TorchDraws:
    """From `generator`, or with None from torch's global one, which `torch.compile` can trace."""

    def __init__(self, device: str, generator: torch.Generator | None = None) -> None:
        self._source: dict[str, Any] = {"device": device}
        if generator is not None:
            self._source["generator"] = generator

    def uniform(self, shape: Shape, dtype: str = "float64") -> Any:
        return torch.rand(shape, dtype=torch.float32, **self._source)

    def integers(self, low: int, high: int, shape: Shape, needed: Array | None = None) -> Any:
        return torch.randint(low, high, shape, **self._source)

    def permutations(self, values: Any, games: int) -> Any:
        order = self.uniform((games, *values.shape)).argsort(-1)
        return values.expand_as(order).gather(-1, order)


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Kept outside the episodes, so that they stay picklable."""
    return torch.compile(function)


class TorchEpisodes(Episodes):
    """With `compile`, playing and observing go through `torch.compile`."""

    def __init__(
        self, settings: EnvSettings, copies: int, game: Game | None = None, compile: bool = False
    ) -> None:
        self._device = str(settings.device)
        super().__init__(settings, copies, game)
        self._compile = compile

    def convert(self, array: np.ndarray) -> Any:
        with torch.inference_mode(False):
            return torch.tensor(array, device=self._device)

    def checked_profile(self, actions: object) -> Any:
        """A tensor's values stay unread, as reading waits for the device: bad ones pay NaN."""
        if isinstance(actions, Tensor) and actions.shape == (self.copies, self.core.n_agents):
            with own_modes(self._device):
                return actions.detach().to(self._device, copy=True)
        return super().checked_profile(actions)

    def observe(self) -> Array:
        return self._run(Core.observe, self.state)

    def global_state(self) -> Array:
        return self._run(Core.global_state, self.state)

    def _new_draws(self, seed: int | list[int] | None) -> Draws:
        if isinstance(seed, list):
            return super()._new_draws(seed)
        self.rng = np.random.default_rng(seed)
        generator = torch.Generator(self._device).manual_seed(int(self.rng.integers(2**63)))
        return TorchDraws(self._device, generator)

    def _reset(self, games: GameBatch | None, profile: Array | None) -> State:
        with own_modes(self._device):
            return super()._reset(games, profile)

    def _step(self, state: State, profile: Array) -> State:
        played = self._run(Core.play_unchecked, state, profile)
        with own_modes(self._device):
            return self.core.deal_next(played, self._draws)

    def _run(self, function: Callable[..., Any], *arguments: object) -> Any:
        with own_modes(self._device):
            return (_compiled(function) if self._compile else function)(self.core, *arguments)
