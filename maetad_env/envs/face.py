"""What the faces have in common."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from maetad_env import checks
from maetad_env.arrays import to_device, to_numpy
from maetad_env.envs.core import Core
from maetad_env.envs.settings import RENDER_MODES, EnvSettings
from maetad_env.game import Game

NAME, VERSION = "maetad", 0
"""The version rises when a built-in scenario's rewards or observations change."""


class Face:
    """Names, spaces and layouts."""

    metadata: dict[str, Any] = {  # noqa: RUF012 - PettingZoo reads it from the class
        "name": f"{NAME}_v{VERSION}",
        "render_modes": list(RENDER_MODES),
        "render_fps": 2,
        "is_parallelizable": True,
    }

    def __init__(self, settings: EnvSettings, core: Core) -> None:
        self.settings = settings
        self.render_mode = checks.choice("render_mode", settings.render_mode, (None, *RENDER_MODES))
        if self.render_mode == "human":
            checks.installed("pygame", "window")
        self._core = core
        self.scenario = core.scenario
        self.possible_agents = [f"agent_{index}" for index in range(core.n_agents)]
        self.observation_layout = dict(core.observer.layout)
        self.state_layout = dict(core.observer.state_layout)
        self.state_space = core.observer.state_space
        self.observation_spaces: dict[str, Any] = {
            agent: deepcopy(core.observer.space) for agent in self.possible_agents
        }
        self.action_spaces: dict[str, Any] = {
            agent: Discrete(core.n_aggregators) for agent in self.possible_agents
        }

    @property
    def max_cycles(self) -> int:
        return self._core.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self._core.max_cycles = checks.whole_number("max_cycles", steps)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def render(self) -> Any:
        """Draw the current profile: for a batch, in its first game."""
        if self.render_mode is None:
            warnings.warn("nothing to render: set a render_mode", stacklevel=2)
            return None
        # Imported here, so that training never loads Pillow.
        from maetad_env.envs import rendering

        core = self._core
        frame = rendering.Frame(self.scenario, core.game(0), core.host_profile()[0], core.steps)
        if self.render_mode == "ansi":
            return rendering.draw_text(frame)
        picture = rendering.draw_picture(frame)
        if self.render_mode == "rgb_array":
            return picture
        rendering.show_in_window(picture, self.metadata["render_fps"])
        return None

    def close(self) -> None:
        if self.render_mode == "human":
            from maetad_env.envs import rendering

            rendering.close_window()


class SingleGameFace(Face):
    """A face with one game, whose results are dicts by agent."""

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings, Core(settings, 1))
        self.agents: list[str] = []

    @property
    def game(self) -> Game:
        """The instance that the next actions apply to."""
        return self._core.game(0)

    @property
    def profile(self) -> np.ndarray:
        """[N]: the current connections, in the order of `possible_agents`."""
        return self._core.host_profile()[0]

    def state(self) -> np.ndarray:
        return to_numpy(self._core.state())[0]

    def _check_action(self, agent: str, action: object) -> int:
        if type(action) is int and 0 <= action < self._core.n_aggregators:
            return action
        name = f"the action of {agent}"
        array = checks.numeric_array(name, action)
        if array.size != 1:
            raise ValueError(f"{name} must be one number, not {array.size}")
        return checks.aggregators(name, array.reshape(()), self._core.n_aggregators).item()

    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> None:
        self._core.reset(seed, options)
        self.agents = self.possible_agents.copy()
        if self.render_mode == "human":
            self.render()

    def _advance(self, actions: list[int]) -> dict[str, float]:
        """Play checked actions, and return the rewards."""
        core = self._core
        core.step(to_device(np.array([actions], np.int64), core.device))
        if self.render_mode == "human":
            self.render()
        return dict(zip(self.possible_agents, core.rewards.tolist()[0], strict=True))

    def _infos(self) -> dict[str, dict[str, Any]]:
        core = self._core
        return {
            agent: {
                "matched": 1.0 if matched else 0.0,
                "anomaly_score": -utility,
                "defective": 1.0 if defective else 0.0,
            }
            for agent, matched, utility, defective in zip(
                self.possible_agents,
                core.matched.tolist()[0],
                core.own_utilities.tolist()[0],
                core.defective.tolist()[0],
                strict=True,
            )
        }
