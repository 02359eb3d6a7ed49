"""A pure, batched core, and the interfaces that users step it through."""

from maetad_env.envs.aec import AECMatchingEnv
from maetad_env.envs.parallel import ParallelMatchingEnv
from maetad_env.envs.settings import EnvSettings
from maetad_env.envs.vector import VectorMatchingEnv

__all__ = ["AECMatchingEnv", "EnvSettings", "ParallelMatchingEnv", "VectorMatchingEnv"]
