"""Independent learning: each agent updates its own policy, from what it alone can measure.

An update rule is any `rule(policy, feedback) -> policy`. Rows are updated independently, so the
first axis may run over a Markov game's states or over a batch of one-shot games.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from maetad_env import checks
from maetad_env.analysis.markov import AgentMDPs

# By then the step has grown a millionfold. Much more would magnify the values' rounding.
_GROWING_STEPS = 500


@dataclass(frozen=True, eq=False)
class Feedback:
    """What the agents know of the current policy: exactly, or from their own samples."""

    action_values: np.ndarray
    """[S, N, M]."""
    seen: np.ndarray | bool = True
    """[S, N, M] bool: whether a sample tried the action. If not, it has the state's mean value."""
    visits: np.ndarray | float = 1.0
    """[S, N, 1]: the discounted share of time in each state."""
    mdps: AgentMDPs | None = None
    """The rewards and transitions behind the values. None says that there is no future."""

    @property
    def gamma(self) -> float:
        return self.mdps.gamma if self.mdps else 0.0


UpdateRule: TypeAlias = Callable[[np.ndarray, Feedback], np.ndarray]


class _Ascent:
    """With no `step_size`, a step is measured against the widest spread of slopes seen so far."""

    def __init__(self, step_size: float | None = None) -> None:
        if step_size is not None:
            step_size = checks.number("step_size", step_size, 0, checks.LARGEST_VALUE)
        self.step_size = step_size
        self._steps, self._spread = 0, 0.0
        self._totals: np.ndarray | float = 0.0

    def _step(self, slopes: np.ndarray, relative_step: float) -> np.ndarray:
        self._steps += 1
        slopes = slopes - slopes.max(-1, keepdims=True)
        if self.step_size is not None:
            return self.step_size * slopes
        self._spread = max(self._spread, -slopes.min())
        return relative_step * slopes / (self._spread or 1)


class PolicyGradient(_Ascent):
    """Projected gradient ascent on the probabilities themselves."""

    def __call__(self, policy: np.ndarray, feedback: Feedback) -> np.ndarray:
        gradient = feedback.visits * feedback.action_values / (1 - feedback.gamma)
        return project_onto_simplex(policy + self._step(gradient, 4))


class NaturalPolicyGradient(_Ascent):
    """The natural gradient of a softmax policy: `policy * exp(step_size * Q / (1 - gamma))`.

    With no `step_size`, the step grows by 3% an iteration. At a constant step, an action that
    looked bad early on takes thousands of iterations to come back once it is slightly better.
    """

    def __call__(self, policy: np.ndarray, feedback: Feedback) -> np.ndarray:
        # The logits are kept, because a probability that has underflowed could never recover.
        logits = self._totals if self._steps else _log(policy)
        growth = 1.03 ** min(self._steps, _GROWING_STEPS)
        self._totals = logits + self._step(
            feedback.action_values / (1 - feedback.gamma), 2 * growth
        )
        return softmax(self._totals)


class Hedge(_Ascent):
    """Exponential weights on the sum of all action values so far, at `step_size / sqrt(t)`."""

    def __call__(self, policy: np.ndarray, feedback: Feedback) -> np.ndarray:
        if not self._steps:
            self._prior = _log(policy)
        self._totals += self._step(feedback.action_values, 50)
        return softmax(self._prior + self._totals / math.sqrt(self._steps))


class QLearning:
    """Each agent learns action values as if it were alone, and plays the best of them.

    It explores with a chance that halves every `half_life` updates.
    """

    def __init__(self, step_size: float = 0.2, half_life: float = 15) -> None:
        self.step_size = checks.number("step_size", step_size)
        self.half_life = checks.number("half_life", half_life, 1, math.inf)
        self._steps = 0

    def __call__(self, policy: np.ndarray, feedback: Feedback) -> np.ndarray:
        targets = feedback.action_values
        if not self._steps:
            self._values = np.array(targets, np.float64)
        self._steps += 1
        if feedback.mdps:
            targets = feedback.mdps.backup(self._values.max(-1))
        self._values += self.step_size * feedback.seen * (targets - self._values)
        best = self._values == self._values.max(-1, keepdims=True)
        return explore(best / best.sum(-1, keepdims=True), 0.5 ** (self._steps / self.half_life))


RULES: dict[str, Callable[..., UpdateRule]] = {
    "policy-gradient": PolicyGradient,
    "natural-policy-gradient": NaturalPolicyGradient,
    "hedge": Hedge,
    "q-learning": QLearning,
}


def explore(policy: np.ndarray, chance: float) -> np.ndarray:
    """Mix in a uniformly drawn action."""
    return (1 - chance) * policy + chance / policy.shape[-1]


def project_onto_simplex(points: np.ndarray) -> np.ndarray:
    """Return the probabilities nearest to each row."""
    points = points - points.max(-1, keepdims=True)
    excess = np.sort(points)[..., ::-1].cumsum(-1) - 1
    return (points - (excess / np.arange(1, points.shape[-1] + 1)).max(-1, keepdims=True)).clip(0)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _log(policy: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(policy, np.finfo(np.float64).tiny))
