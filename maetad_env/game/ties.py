"""The one tie rule: a move gains only if it gains more than rounding could explain.

Every utility comes with a bound on its own rounding error. One choice *beats* another if it still
pays more when both errors count against it. No error is pooled over agents or over choices, so a
change of units, an offset, or one very bad choice leaves the other comparisons alone.
"""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from maetad_env.game.utility import Utility, marginal_share

# The rounding of a float32 forward pass, as a share of Eq. (2). A test holds it against float64.
_DETECTOR_PRECISION = 2.0**-16
SUM_PRECISION = 2.0**-44
"""The rounding of a float64 sum or average of many terms, as a share of their size."""


def is_beaten(utilities: np.ndarray, errors: ArrayLike, axis: int = -1) -> np.ndarray:
    """Return whether each choice is beaten by another along `axis`."""
    return utilities + errors < (utilities - errors).max(axis, keepdims=True)


def shortfalls(utilities: np.ndarray, errors: ArrayLike, axis: int = -1) -> np.ndarray:
    """Return how much less than the best each choice pays, or 0 if nothing beats it."""
    best = utilities.max(axis, keepdims=True)
    return np.where(is_beaten(utilities, errors, axis), best - utilities, 0.0)


def gains(deviations: np.ndarray, profile: np.ndarray, errors: ArrayLike) -> np.ndarray:
    """Return [..., N]: each agent's best gain from moving alone, from [..., N, M] deviations."""
    return _chosen(shortfalls(deviations, errors), profile)[..., 0]


def best_responses(deviations: np.ndarray, profile: np.ndarray, errors: ArrayLike) -> np.ndarray:
    """Return [..., N]: an agent stays unless that is beaten, and then takes the first best."""
    improves = deviations - errors > _chosen(deviations + errors, profile)
    best = improves & ~is_beaten(deviations, errors)
    return np.where(best.any(-1), best.argmax(-1), profile)


def below_best(
    utilities: np.ndarray, errors: np.ndarray, axis: int = -1
) -> tuple[np.ndarray, np.ndarray]:
    """Return utilities less their best along `axis`, and errors that allow for adding them up.

    No choice depends on the part that is taken off, and it could round the rest away in a sum.
    """
    relative = utilities - utilities.max(axis, keepdims=True)
    return relative, errors - SUM_PRECISION * relative


def precision(dtype: DTypeLike) -> float:
    """Return the error of a stored number, as a share of its size: 0 for whole-number types."""
    return 2 * float(np.finfo(dtype).eps) if np.issubdtype(dtype, np.floating) else 0.0


def reading_sizes(data: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Return [..., N]: the size of each agent's largest reading, from [..., N, L, d] data.

    A blank piece is still reconstructed from numbers as large as the rest of its sample. So a size
    is at least the median one on the agent's [..., N] `line`, which no stray reading can raise.
    """
    sizes = np.abs(data).max((-2, -1)).astype(np.float64)
    counts = (line[..., None] == np.arange(line.max() + 1)).sum(-2)
    middles = np.take_along_axis(counts.cumsum(-1) - counts // 2 - 1, line, -1)
    in_order = np.take_along_axis(sizes, np.lexsort((sizes, line)), -1)
    return np.maximum(sizes, np.take_along_axis(in_order, middles, -1))


def detector_error(utility: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the error of Eq. (2), or of a group's sum of it, on readings of this size.

    A reconstruction is off by a share of the readings' size, and squaring the residual multiplies
    that by the residual's own length.
    """
    residual = np.sqrt(np.abs(utility), dtype=np.float64)
    return _DETECTOR_PRECISION * residual * (residual + size / 8)


def deviation_errors(
    deviations: np.ndarray,
    profile: np.ndarray,
    sizes: np.ndarray,
    utility: Utility,
    own: np.ndarray | None = None,
) -> np.ndarray:
    """Return the errors of [..., N, M] deviations in a game of detectors.

    `sizes` are the agents' `reading_sizes`. `own` [..., N] is their Eq. (2) at the profile, which
    every utility but "own" needs: those also depend on the others at the same aggregator.
    """
    errors = detector_error(deviations, sizes[..., None])
    if utility in ("own", 0):
        return errors
    if own is None:
        raise TypeError(f"utility {utility!r} needs `own`, the agents' Eq. (2) at the profile")
    n_agents, n_aggregators = deviations.shape[-2:]
    members = profile[..., None] == np.arange(n_aggregators)
    welfare = (members * np.abs(own)[..., None]).sum(-2, keepdims=True)
    sizes = np.maximum(sizes[..., None], (members * sizes[..., None]).max(-2, keepdims=True))
    if utility == "team":
        # The aggregators that a move leaves alone add the same to both sides of a comparison.
        changes = n_agents * np.abs(deviations - _chosen(deviations, profile))
        stored = precision(deviations.dtype) * np.abs(deviations)
        return 2 * detector_error(welfare + changes, sizes) / n_agents + stored
    marginal = 2 * detector_error(welfare + np.abs(deviations), sizes)
    return errors + marginal_share(utility) * (marginal - errors)


def _chosen(table: np.ndarray, profile: np.ndarray) -> np.ndarray:
    return np.take_along_axis(table, profile[..., None], -1)
