"""Does a policy converge, and in which games can it?"""

from maetad_baselines.convergence.check import Convergence, check_convergence
from maetad_baselines.convergence.payoff_env import PayoffEnv

__all__ = ["Convergence", "PayoffEnv", "check_convergence"]
