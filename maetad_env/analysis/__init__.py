"""Equilibria, potentials and improvement paths, of an `env.game` or of a plain payoff array."""

from maetad_env.analysis.equilibria import pure_equilibria
from maetad_env.analysis.limits import TooLargeError
from maetad_env.analysis.nfg import write_nfg
from maetad_env.analysis.normal_form import payoffs
from maetad_env.analysis.payoff_game import PayoffGame
from maetad_env.analysis.regret import cce_gap, nash_conv
from maetad_env.analysis.report import PotentialReport, potential_report
from maetad_env.analysis.sampled import (
    SampledNashConv,
    SampledReport,
    sampled_nash_conv,
    sampled_report,
)

__all__ = [
    "PayoffGame",
    "PotentialReport",
    "SampledNashConv",
    "SampledReport",
    "TooLargeError",
    "cce_gap",
    "nash_conv",
    "payoffs",
    "potential_report",
    "pure_equilibria",
    "sampled_nash_conv",
    "sampled_report",
    "write_nfg",
]
