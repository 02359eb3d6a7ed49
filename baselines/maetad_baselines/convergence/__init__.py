"""Does a policy converge, and in which games can it?"""

from maetad_baselines.convergence.check import Convergence, check_convergence

__all__ = ["Convergence", "check_convergence"]
