"""Learning dynamics from game theory. docs/theory.md says what each one promises."""

import math
from typing import Any

import numpy as np

from maetad_baselines.policies.base import Observations, Policy, by_agent, stack, unwrapped
from maetad_baselines.policies.informed import InformedDynamic
from maetad_env import checks
from maetad_env.analysis.sampled import draw_profile
from maetad_env.game.responses import best_responses


class LogLinear(InformedDynamic):
    """One random agent a step redraws its aggregator, with odds `exp(utility / temperature)`.

    With no `temperature`, an episode's is 2% of the mean spread of the agents' first deviations.
    """

    def __init__(self, seed: int = 0, temperature: float | None = None) -> None:
        if temperature is not None:
            temperature = checks.number("temperature", temperature, 1e-12, math.inf)
        self._given_temperature = temperature
        super().__init__(seed)

    def reset(self) -> None:
        self.temperature = self._given_temperature

    def choose(self, deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
        self.temperature = self.temperature or 0.02 * float(np.ptp(deviations, axis=1).mean())
        agent = self.rng.integers(len(profile))
        # Adding Gumbel noise and taking the largest draws from the softmax, with no overflow.
        noise = self.rng.gumbel(size=deviations.shape[1])
        choice = (deviations[agent] + (self.temperature or 1) * noise).argmax()
        return np.where(np.arange(len(profile)) == agent, choice, profile)


class RegretMatching(InformedDynamic):
    """Each agent draws an aggregator in proportion to its regret for not always choosing it."""

    def reset(self) -> None:
        self._regrets: Any = 0.0

    def choose(self, deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
        self._regrets += deviations - np.take_along_axis(deviations, profile[:, None], 1)
        weights = self._regrets.clip(0)
        return np.where(weights.any(1), draw_profile(weights, self.rng), profile)


class JointFictitiousPlay(InformedDynamic):
    """Each agent answers the history of the others' joint choices, or stays, by `inertia`."""

    def __init__(self, seed: int = 0, inertia: float = 0.5) -> None:
        self.inertia = checks.number("inertia", inertia)
        super().__init__(seed)

    def reset(self) -> None:
        self._totals: Any = 0.0

    def choose(self, deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
        self._totals += deviations
        stays = self.rng.random(len(profile)) < self.inertia
        return np.where(stays, profile, best_responses(self._totals, profile))


class PolicyGradient(InformedDynamic):
    """Each agent ascends its own expected utility, and projects back onto the simplex.

    Its deviations against the others' draws are an unbiased estimate of the gradient. `step_size`
    is in units of the widest spread that it has seen among them.
    """

    def __init__(self, seed: int = 0, step_size: float = 0.5) -> None:
        self.step_size = checks.number("step_size", step_size, 0, 1e6)
        super().__init__(seed)

    def reset(self) -> None:
        self.strategies: Any = None
        """[N, M], from the first step on."""
        self._spreads: Any = 0.0

    def choose(self, deviations: np.ndarray, profile: np.ndarray) -> np.ndarray:
        shortfalls = deviations - deviations.max(1, keepdims=True)
        self._spreads = np.maximum(self._spreads, -shortfalls.min(1, keepdims=True))
        self.strategies = _ascend(self.strategies, self.step_size * shortfalls, self._spreads)
        return draw_profile(self.strategies, self.rng)


class BanditPolicyGradient(Policy):
    """The same ascent from an agent's own rewards alone.

    The gradient is REINFORCE's, with each aggregator's running mean reward as a control variate.
    `step_size` is in units of the rewards' root mean square distance from those means. Agents
    explore with a chance that halves every `half_life` steps.
    """

    def __init__(self, seed: int = 0, step_size: float = 0.1, half_life: float = 15) -> None:
        super().__init__(seed)
        self.step_size = checks.number("step_size", step_size, 0, 1e6)
        self.half_life = checks.number("half_life", half_life, 1, math.inf)
        self.reset()

    def reset(self) -> None:
        self.strategies: Any = None
        """[N, M], from the first step on. They leave out the exploration."""
        self._steps = 0

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        seen, layout = (
            stack(env, observations).astype(np.float64),
            unwrapped(env).observation_layout,
        )
        chosen = seen[:, layout["connection"]]
        rewards = np.vecdot(seen[:, layout["utility"]], chosen)[:, None]
        if not self._steps:
            self._means = rewards.repeat(chosen.shape[1], 1)
            self._squares, self._chances = np.zeros_like(rewards), np.ones_like(chosen)
        self._steps += 1
        surprises = chosen * (rewards - self._means)
        # Capping the importance weight keeps one rare, lucky draw from undoing all learning.
        gradients = self._means + surprises / self._chances.clip(0.2)
        self._means += surprises / 2
        self._squares += (surprises.sum(1, keepdims=True) ** 2 - self._squares) / self._steps
        self.strategies = _ascend(self.strategies, self.step_size * gradients, self._squares**0.5)
        exploration = 0.5 ** (self._steps / self.half_life)
        self._chances = (1 - exploration) * self.strategies + exploration / chosen.shape[1]
        return by_agent(env, draw_profile(self._chances, self.rng))


def project_onto_simplex(points: np.ndarray) -> np.ndarray:
    """Return the probabilities nearest to each row."""
    points = points - points.max(1, keepdims=True)
    excess = np.sort(points)[:, ::-1].cumsum(1) - 1
    return (points - (excess / np.arange(1, points.shape[1] + 1)).max(1, keepdims=True)).clip(0)


def _ascend(strategies: np.ndarray | None, steps: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Take a projected step, from uniform strategies if there are none yet."""
    start = 1 / steps.shape[1] if strategies is None else strategies
    return project_onto_simplex(start + steps / np.where(units > 0, units, 1))


DYNAMICS: dict[str, type[Policy]] = {
    "log-linear": LogLinear,
    "regret-matching": RegretMatching,
    "fictitious-play": JointFictitiousPlay,
    "policy-gradient": PolicyGradient,
    "policy-gradient-bandit": BanditPolicyGradient,
}
