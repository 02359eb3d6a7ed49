"""What an agent is paid, in terms of Eq. (2).

- `own`: its Eq. (2).
- `marginal`: its aggregator's welfare with it, less that without it.
- `team`: the welfare of all agents, divided by their number.
- a number t from 0 to 1: `(1 - t) * own + t * marginal`.
"""

from typing import Any, TypeAlias

from maetad_env import checks
from maetad_env.arrays import Array

Utility: TypeAlias = str | float

UTILITIES = ("own", "marginal", "team")


def check_utility(utility: object) -> Utility:
    if not isinstance(utility, str):
        return checks.number("utility", utility)
    if utility not in UTILITIES:
        raise ValueError(
            f"unknown utility {utility!r}; choose from {', '.join(UTILITIES)} "
            "or a number from 0 to 1"
        )
    return utility


def marginal_share(utility: Utility) -> float:
    return float(utility == "marginal") if isinstance(utility, str) else utility


def pay(utility: Utility, own: Array, marginal: Any, team: Any) -> Array:
    """Combine the three measures. One that `utility` does not use may be None."""
    if utility == "team":
        return team
    share = marginal_share(utility)
    return own + share * (marginal - own) if share else own
