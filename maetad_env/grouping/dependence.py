"""How strongly two agents' pieces depend on each other within a round.

Each agent's pieces are reduced to a few whitened components. A pair's statistic is the squared size
of their cross-correlation. Its *evidence* is that statistic's distance, in standard deviations,
from the values that it takes when one agent's rounds are shifted in time. A shift breaks the
pairing as a shuffle would, but keeps each agent's slow trends, which would pass for dependence.
"""

import numpy as np

from maetad_env.grouping.rounds import Rounds

_MOST_COMPONENTS = 8
_ROUNDS_PER_COMPONENT = 5
_SHIFTS = 48
_MOST_SHARED_FACTORS = 3
# A factor is shared if this share of the agents each follow it this many deviations above chance.
_NEARLY_ALL, _SHARED_EVIDENCE = 0.9, 4.0


def evidence(rounds: Rounds, rng: np.random.Generator) -> np.ndarray:
    """[N, N], symmetric, about standard normal for unrelated agents, and 0 on the diagonal."""
    count = min(_MOST_COMPONENTS, len(rounds) // _ROUNDS_PER_COMPONENT)
    agents = range(rounds.n_agents)
    components = [_whitened(rounds.centred(agent), count) for agent in agents]
    flat = _without_shared_factors(np.stack(components, 1)).reshape(len(rounds), -1)

    def statistic(shift: int) -> np.ndarray:
        correlations = flat.T @ np.roll(flat, shift, axis=0)
        squares = np.square(correlations).reshape(len(agents), count, len(agents), count)
        # The cube root makes a sum of squares nearly normal.
        return np.cbrt(squares.sum((1, 3)))

    margin = len(rounds) // 10
    shifts = rng.permutation(np.arange(margin, len(rounds) // 2))[:_SHIFTS]
    chance = np.array([statistic(shift) for shift in shifts])
    chance = np.concatenate([chance, chance.mT])
    found = (statistic(0) - chance.mean(0)) / np.maximum(chance.std(0), 1e-6)
    np.fill_diagonal(found, 0)
    return found


def _whitened(centred: np.ndarray, count: int) -> np.ndarray:
    """[T, count]: one agent's leading components, orthonormal, with zeros for any it lacks."""
    basis, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    kept = basis[:, sizes > 1e-5 * np.sqrt(centred.size)][:, :count]
    return np.pad(kept, [(0, 0), (0, count - kept.shape[1])])


def _without_shared_factors(components: np.ndarray) -> np.ndarray:
    """Drop what nearly all agents follow, such as a drift in brightness: it marks no group."""
    n_rounds, n_agents, count = components.shape
    expected = count / n_rounds
    threshold = expected + _SHARED_EVIDENCE * np.sqrt(2 * count) / n_rounds
    for _ in range(_MOST_SHARED_FACTORS):
        factor = np.linalg.svd(components.reshape(n_rounds, -1), full_matrices=False)[0][:, 0]
        views = np.einsum("tnc,nc->tn", components, np.einsum("t,tnc->nc", factor, components))
        # Each agent is held against the others' estimate, which it had little part in.
        others = _unit(views.sum(1, keepdims=True) - views, axis=0)
        loadings = np.einsum("tn,tnc->nc", others, components)
        if (np.square(loadings).sum(-1) > threshold).sum() < max(3, _NEARLY_ALL * n_agents):
            break
        direction = _unit(loadings, axis=1)
        along = np.einsum("tnc,nc->tn", components, direction)
        components = components - along[..., None] * direction
    return components


def _unit(vectors: np.ndarray, axis: int) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=axis, keepdims=True), 1e-12)
