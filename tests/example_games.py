"""Textbook games, and real ones by seed."""

from itertools import product

import numpy as np
from hypothesis import strategies

from maetad_env import analysis
from support import started

MATCHING_PENNIES = np.array([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])
COORDINATION = np.array([np.eye(2), np.eye(2)])
ORDINAL_ONLY = np.array([[[0, 0], [1, 1]], [[0, 1], [0, 2]]])
"""Each agent prefers action 1, but only the second cares what the other does."""
PRISONERS_COSTS = -np.array([[[1, 3], [0, 2]], [[1, 0], [3, 2]]])
ROCK_PAPER_SCISSORS = np.array([1, -1])[:, None, None] * [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]

RULES = list(product(("own", "marginal", "team", 0.3), ("sum", "mean")))

seeds = strategies.integers(0, 2**32 - 1)


def all_profiles(n_agents, n_actions):
    return np.array(list(product(range(n_actions), repeat=n_agents)))


def from_rule(n_agents, n_actions, paid):
    """The payoff array of `paid(profile) -> [N]`."""
    rows = np.array([paid(profile) for profile in all_profiles(n_agents, n_actions)], float)
    return rows.T.reshape(n_agents, *[n_actions] * n_agents)


def congestion(costs, n_agents):
    """`costs[k][n]` is what each of n users of road k pays."""
    return from_rule(
        n_agents, len(costs), lambda roads: [-costs[k][(roads == k).sum()] for k in roads]
    )


def random_payoffs(seed):
    """Two to four agents and actions. Every other game has few distinct payoffs, so many ties."""
    rng = np.random.default_rng(seed)
    n_agents, n_actions = rng.integers(2, 5, size=2)
    shape = n_agents, *[n_actions] * n_agents
    return rng.integers(3, size=shape).astype(float) if seed % 2 else rng.normal(size=shape)


def random_markov_game(seed):
    """One to three states and agents. Every other game has sure transitions and many ties."""
    rng = np.random.default_rng(seed)
    n_states, n_agents, n_actions = *rng.integers(1, 4, size=2), rng.integers(2, 4)
    shape = (n_actions,) * n_agents
    rewards = rng.normal(size=(n_states, n_agents, *shape))
    transitions = rng.dirichlet(np.ones(n_states), (n_states, *shape))
    if seed % 2:
        rewards, transitions = (9 * rewards).round(), np.eye(n_states)[transitions.argmax(-1)]
    return analysis.MarkovGame(rewards, transitions, rng.choice([0, 0.5, 0.9, 0.99]))


def random_policy(game, seed):
    return np.random.default_rng(seed).dirichlet(np.ones(game.n_actions), game.policy_shape[:2])


def real_game(seed=0, scenario="lookalike", agents_per_problem=2, **rules):
    rules |= {"scenario": scenario, "agents_per_problem": agents_per_problem}
    return started(seed, split="val", **rules).game


def gains_around(game, cycle):
    """Each mover's gain round a cycle of profiles, in which one agent moves at a time."""
    found = []
    for before, after in zip(cycle, np.roll(cycle, -1, 0), strict=True):
        (mover,) = np.flatnonzero(before != after)
        found.append(game.utilities(after)[mover] - game.utilities(before)[mover])
    return np.array(found)
