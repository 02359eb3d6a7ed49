"""A multi-agent game in which agents choose the anomaly detector that gets their data."""

from typing import Any

import pettingzoo

from maetad_env.detector import MAETAD, DetectorSettings
from maetad_env.envs import AECMatchingEnv, EnvSettings, ParallelMatchingEnv, VectorMatchingEnv
from maetad_env.envs.face import NAME, VERSION
from maetad_env.game import Game
from maetad_env.grouping import NoSignalError, fit_by_game
from maetad_env.scenarios import Scenario

__all__ = [
    "MAETAD",
    "DetectorSettings",
    "EnvSettings",
    "Game",
    "NoSignalError",
    "Scenario",
    "env",
    "fit_by_game",
    "parallel_env",
    "vector_env",
]


def parallel_env(*args: Any, **settings: Any) -> ParallelMatchingEnv:
    """Make the PettingZoo parallel environment. The arguments are the fields of `EnvSettings`."""
    return ParallelMatchingEnv(EnvSettings.of(*args, **settings))


def env(*args: Any, **settings: Any) -> AECMatchingEnv:
    """Make the PettingZoo AEC environment. The arguments are the fields of `EnvSettings`."""
    return AECMatchingEnv(EnvSettings.of(*args, **settings))


def vector_env(
    num_envs: int, *args: Any, tensors: bool = False, **settings: Any
) -> VectorMatchingEnv:
    """Make `num_envs` copies that step together. With `tensors`, results are torch tensors."""
    return VectorMatchingEnv(num_envs, EnvSettings.of(*args, **settings), tensors)


# PettingZoo has a registry from release 1.28.
if hasattr(pettingzoo, "register"):
    pettingzoo.register("parallel", f"{NAME}-v{VERSION}", parallel_env)
    pettingzoo.register("aec", f"{NAME}-v{VERSION}", env)
