"""Learning dynamics from game theory."""

from maetad_baselines.policies.base import Policy

DYNAMICS: dict[str, type[Policy]] = {}
