"""Equilibria, potentials and learning dynamics, in one-shot games and in Markov games."""

from maetad_env.analysis.equilibria import pure_equilibria
from maetad_env.analysis.evaluation import (
    action_values,
    expected_welfare,
    nash_gap,
    optimal_policy,
    values,
)
from maetad_env.analysis.learning import LearningCurves, learn
from maetad_env.analysis.limits import TooLargeError
from maetad_env.analysis.markov import MarkovGame
from maetad_env.analysis.markov_reports import expected_potential, markov_potential, markov_report
from maetad_env.analysis.nfg import write_nfg
from maetad_env.analysis.normal_form import payoffs
from maetad_env.analysis.overload import markov_game
from maetad_env.analysis.payoff_game import PayoffGame
from maetad_env.analysis.regret import cce_gap, nash_conv
from maetad_env.analysis.report import PotentialReport, potential_report
from maetad_env.analysis.sampled import (
    SampledNashConv,
    SampledReport,
    sampled_nash_conv,
    sampled_report,
)
from maetad_env.analysis.updates import (
    Feedback,
    Hedge,
    NaturalPolicyGradient,
    PolicyGradient,
    QLearning,
)

__all__ = [
    "Feedback",
    "Hedge",
    "LearningCurves",
    "MarkovGame",
    "NaturalPolicyGradient",
    "PayoffGame",
    "PolicyGradient",
    "PotentialReport",
    "QLearning",
    "SampledNashConv",
    "SampledReport",
    "TooLargeError",
    "action_values",
    "cce_gap",
    "expected_potential",
    "expected_welfare",
    "learn",
    "markov_game",
    "markov_potential",
    "markov_report",
    "nash_conv",
    "nash_gap",
    "optimal_policy",
    "payoffs",
    "potential_report",
    "pure_equilibria",
    "sampled_nash_conv",
    "sampled_report",
    "values",
    "write_nfg",
]
