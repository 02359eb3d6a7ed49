"""The first groups, found from the dependence between agents' pieces.

The game alone does not find them, because a detector learns whichever agents it is given.
"""

from contextlib import suppress
from statistics import NormalDist

import numpy as np

from maetad_env.grouping.aggregators import UNPLACED
from maetad_env.grouping.dependence import evidence
from maetad_env.grouping.rounds import Rounds

# The chance of seeing a link among agents that are all unrelated.
_FALSE_LINK_RATE = 0.001


class NoSignalError(ValueError):
    """The data does not tell which agents belong together."""


def starting_profile(
    rounds: Rounds, n_aggregators: int, examples: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """[N]: each agent's first aggregator, or `UNPLACED`. `examples` are [M, n, L, d]."""
    profile = np.full(rounds.n_agents, UNPLACED)
    if examples is None:
        for k, group in enumerate(seed_groups(rounds, n_aggregators, rng)):
            profile[group] = k
        return profile

    from scipy.optimize import linear_sum_assignment

    counts = rounds.positions.sum(0)[..., None]
    means = rounds.data.sum(0) / np.maximum(counts, 1)
    distances = np.transpose(
        [(counts * np.square(means - one.mean(0))).sum((1, 2)) for one in examples]
    )
    profile = distances.argmin(1)
    # Without a signal, each agent starts at the examples that are nearest to its own data.
    with suppress(NoSignalError):
        groups = seed_groups(rounds, n_aggregators, rng)
        costs = np.array([distances[group].sum(0) for group in groups])
        for index, k in zip(*linear_sum_assignment(costs), strict=True):
            profile[groups[index]] = k
    return profile


def seed_groups(rounds: Rounds, most: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Merge agents by average linkage, for as long as the evidence links them.

    Returns up to `most` groups, largest first. An agent with no link may be in none of them.
    """
    found = evidence(rounds, rng)
    held = rounds.positions.swapaxes(0, 1).reshape(rounds.n_agents, -1).astype(np.float32)
    sizes = held.sum(1)
    overlap = held @ held.T / np.maximum(np.minimum.outer(sizes, sizes), 1)
    # Teammates hold different positions, so an overlap counts against a link.
    links = found - overlap * np.abs(found)
    pairs = max(1, rounds.n_agents * (rounds.n_agents - 1) // 2)
    threshold = NormalDist().inv_cdf(1 - _FALSE_LINK_RATE / pairs)

    member = np.eye(rounds.n_agents)
    while len(member) > 1:
        counts = np.outer(member.sum(1), member.sum(1))
        total = member @ links @ member.T
        # Two groups that would collide are not one problem while there is an aggregator for each.
        apart = (member @ overlap @ member.T >= 0.5) & (len(member) <= most)
        linked = (total / np.sqrt(counts) > threshold) & ~apart
        np.fill_diagonal(linked, False)
        if not linked.any():
            break
        best = np.where(linked, total / counts, -np.inf).argmax()
        first, second = sorted(np.unravel_index(best, linked.shape))
        member[first] += member[second]
        member = np.delete(member, second, axis=0)

    groups = sorted((np.flatnonzero(row) for row in member), key=len, reverse=True)
    teams = [group for group in groups if len(group) > 1]
    linked_agents = sum(map(len, teams))
    if 2 * linked_agents <= rounds.n_agents:
        raise NoSignalError(
            f"the data holds no signal for the groups: only {linked_agents} of {rounds.n_agents} "
            f"agents depend on a teammate, over {len(rounds)} rounds. Teammates "
            "must see the same sample in a round. Give more rounds, or examples of each problem"
        )

    def collides(group: np.ndarray, others: list[np.ndarray]) -> bool:
        return all(overlap[group][:, other].sum() >= len(group) / 2 for other in others)

    if any(collides(team, teams[:most]) for team in teams[most:]):
        raise ValueError(
            f"the agents form {len(teams)} groups, but n_aggregators is {most}: raise it"
        )
    # An agent with no link gets an aggregator of its own only if it would collide in every group.
    return [group for group in groups if len(group) > 1 or collides(group, teams)][:most]
