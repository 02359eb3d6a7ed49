"""Policies, training, evaluation and the command line for maetad_env."""

from maetad_baselines.convergence import check_convergence
from maetad_baselines.evaluation.comparison import Comparison, compare
from maetad_baselines.policies.base import BatchedPolicy, Policy
from maetad_baselines.policies.registry import policy

__all__ = ["BatchedPolicy", "Comparison", "Policy", "check_convergence", "compare", "policy"]
