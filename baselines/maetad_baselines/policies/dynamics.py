"""Learning dynamics from game theory. docs/theory.md says what each one promises.

Where overloads change the game, each answers the game of the current step.
"""

import math
from collections.abc import Callable

import numpy as np

from maetad_baselines.policies.base import BatchedPolicy, RandomNumbers, last_rewards, table_shape
from maetad_baselines.policies.views import Env
from maetad_env import checks
from maetad_env.analysis import updates
from maetad_env.analysis.strategies import draw_profile
from maetad_env.analysis.updates import Feedback
from maetad_env.game import ties


class _Dynamic(BatchedPolicy):
    informed = True

    def start(self, env: Env) -> None:
        super().start(env)
        self._uniform = RandomNumbers(self.rng.random, env)
        self._totals = np.zeros(table_shape(env))

    def _shortfalls(self) -> np.ndarray:
        """[B, N, M]: how much less than its best each aggregator would pay an agent."""
        deviations = self.env.deviations()
        return ties.shortfalls(deviations, self.env.deviation_errors(deviations))


class LogLinear(_Dynamic):
    """One random agent a step redraws its aggregator, with odds `exp(utility / temperature)`.

    With no `temperature`, an episode's is 2% of the mean spread of the agents' first deviations.
    """

    def __init__(self, seed: int = 0, temperature: float | None = None) -> None:
        super().__init__(seed)
        if temperature is not None:
            temperature = checks.number("temperature", temperature, 1e-12, math.inf)
        self.temperature = temperature

    def start(self, env: Env) -> None:
        super().start(env)
        self._temperatures = np.full((env.num_envs, 1, 1), self.temperature or 0.0)

    def choose(self, observations: np.ndarray) -> np.ndarray:
        shortfalls, profile, known = self._shortfalls(), self.env.profile, self._temperatures
        spreads = shortfalls.max(2, keepdims=True).mean(1, keepdims=True)
        self._temperatures = np.where(known > 0, known, 0.02 * spreads)
        odds = np.exp(-_in_units(shortfalls, self._temperatures))
        # One random number gives both the agent, in its whole part, and that agent's draw.
        mover, uniform = np.divmod(next(self._uniform)[:, :1] * profile.shape[1], 1)
        return np.where(np.arange(profile.shape[1]) == mover, draw_profile(odds, uniform), profile)


class RegretMatching(_Dynamic):
    """Each agent draws an aggregator in proportion to its regret for not always choosing it."""

    def choose(self, observations: np.ndarray) -> np.ndarray:
        shortfalls, profile = self._shortfalls(), self.env.profile
        self._totals += np.take_along_axis(shortfalls, profile[..., None], -1) - shortfalls
        weights = self._totals.clip(0)
        return np.where(weights.any(-1), draw_profile(weights, next(self._uniform)), profile)


class JointFictitiousPlay(_Dynamic):
    """Each agent answers the history of the others' joint choices, or stays, by `inertia`."""

    def __init__(self, seed: int = 0, inertia: float = 0.5) -> None:
        super().__init__(seed)
        self.inertia = checks.number("inertia", inertia)

    def start(self, env: Env) -> None:
        super().start(env)
        self._errors = np.zeros_like(self._totals)

    def choose(self, observations: np.ndarray) -> np.ndarray:
        deviations, profile = self.env.deviations(), self.env.profile
        self._totals += deviations
        self._errors += self.env.deviation_errors(deviations)
        best = ties.best_responses(self._totals, profile, self._errors)
        return np.where(next(self._uniform) < self.inertia, profile, best)


class _MixedDynamic(_Dynamic):
    """Each agent keeps a mixed strategy, at first uniform, and updates it by a rule.

    Its deviations against the others' draws are an unbiased estimate of its action values.
    `step_size` is in units of the widest spread that it has seen among them.
    """

    strategies: np.ndarray
    rule: Callable[[float], updates.UpdateRule]
    step_size: float

    def __init__(self, seed: int = 0, step_size: float | None = None) -> None:
        super().__init__(seed)
        if step_size is not None:
            self.step_size = checks.number("step_size", step_size, 0, 1e6)

    def start(self, env: Env) -> None:
        super().start(env)
        self.strategies = np.full_like(self._totals, 1 / self._totals.shape[-1])
        self._update = self.rule(self.step_size)
        self._spreads = np.zeros_like(self._totals[..., :1])

    def choose(self, observations: np.ndarray) -> np.ndarray:
        self.strategies = self._update(self.strategies, self._feedback(observations))
        return draw_profile(self._chances(), next(self._uniform))

    def _feedback(self, observations: np.ndarray) -> Feedback:
        shortfalls = self._shortfalls()
        self._spreads = np.maximum(self._spreads, shortfalls.max(-1, keepdims=True))
        return Feedback(-_in_units(shortfalls, self._spreads))

    def _chances(self) -> np.ndarray:
        return self.strategies


class PolicyGradient(_MixedDynamic):
    """Each agent ascends its own expected utility, and projects back onto the simplex."""

    rule, step_size = updates.PolicyGradient, 0.5


class NaturalPolicyGradient(_MixedDynamic):
    """Each agent multiplies its probabilities by `exp(step_size * utility)`, and normalises."""

    rule, step_size = updates.NaturalPolicyGradient, 1.0


class Hedge(_MixedDynamic):
    """Each agent weighs the aggregators by all their utilities so far, at `step_size / sqrt(t)`."""

    rule, step_size = updates.Hedge, 2.0


class _BanditDynamic(_MixedDynamic):
    """It sees only its own rewards, and explores with a chance that halves every `half_life`."""

    informed = False

    def __init__(
        self, seed: int = 0, step_size: float | None = None, half_life: float = 15
    ) -> None:
        super().__init__(seed, step_size)
        self.half_life = checks.number("half_life", half_life, 1, math.inf)

    def _outcome(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The [B, N, M] one-hot connections, and the [B, N, 1] rewards that they brought."""
        chosen = observations[..., self.env.observation_layout["connection"]]
        return chosen, last_rewards(self.env, observations)[..., None].astype(np.float64)


class QLearning(_BanditDynamic):
    """Each agent keeps a running mean of each aggregator's rewards, and mostly takes the best."""

    step_size = 0.2

    def rule(self, step_size: float) -> updates.UpdateRule:
        return updates.QLearning(step_size, self.half_life)

    def _feedback(self, observations: np.ndarray) -> Feedback:
        chosen, rewards = self._outcome(observations)
        return Feedback(np.broadcast_to(rewards, chosen.shape), seen=chosen > 0)


class BanditPolicyGradient(_BanditDynamic):
    """Projected ascent from an agent's own rewards alone. `strategies` leave out the exploration.

    The gradient is REINFORCE's, with each aggregator's running mean reward as a control variate.
    `step_size` is in units of the rewards' root mean square distance from those means.
    """

    rule, step_size = updates.PolicyGradient, 0.1

    def start(self, env: Env) -> None:
        super().start(env)
        self._steps, self._squares = 0, np.zeros_like(self._spreads)

    def _feedback(self, observations: np.ndarray) -> Feedback:
        chosen, rewards = self._outcome(observations)
        if not self._steps:
            self._means = rewards.repeat(chosen.shape[-1], -1)
        surprises = chosen * (rewards - self._means)
        # Capping the importance weight keeps one rare, lucky draw from undoing all learning.
        gradients = self._means + surprises / self._chances().clip(0.2)
        self._means += surprises / 2
        self._steps += 1
        self._squares += (surprises.sum(-1, keepdims=True) ** 2 - self._squares) / self._steps
        return Feedback(_in_units(gradients, self._squares**0.5))

    def _chances(self) -> np.ndarray:
        return updates.explore(self.strategies, 0.5 ** (self._steps / self.half_life))


def _in_units(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    return values / np.where(units > 0, units, 1)


DYNAMICS: dict[str, type[BatchedPolicy]] = {
    "log-linear": LogLinear,
    "regret-matching": RegretMatching,
    "fictitious-play": JointFictitiousPlay,
    "policy-gradient": PolicyGradient,
    "natural-policy-gradient": NaturalPolicyGradient,
    "hedge": Hedge,
    "policy-gradient-bandit": BanditPolicyGradient,
    "q-learning": QLearning,
}
