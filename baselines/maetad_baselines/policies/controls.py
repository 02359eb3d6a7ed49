"""The floor, the reference and the simplest explorer."""

from typing import Any

import numpy as np

from maetad_baselines.policies.base import Observations, Policy, by_agent, stack, unwrapped


class Random(Policy):
    """Each agent picks an aggregator afresh at every step. It scores 0."""

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        agents = env.possible_agents
        return by_agent(env, self.rng.integers(env.action_space(agents[0]).n, size=len(agents)))


class Truth(Policy):
    """Each agent connects to the aggregator that serves its problem. It scores 1."""

    informed = True

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        return by_agent(env, unwrapped(env).game.truth)


class Probe(Policy):
    """Each agent tries every aggregator in turn, then takes the one that last paid it best."""

    def act(self, env: Any, observations: Observations) -> dict[str, int]:
        seen, layout = stack(env, observations), unwrapped(env).observation_layout
        tried = seen[:, layout["tried"]]
        following = (seen[:, layout["connection"]].argmax(-1) + 1) % tried.shape[1]
        best = seen[:, layout["utility"]].argmax(-1)
        return by_agent(env, np.where(tried.all(-1), best, following))
