"""Synthetic local defects."""

from maetad_env.arrays import Array, arange, namespace
from maetad_env.draws import Draws


def add_defects(samples: Array, rate: float, draws: Draws) -> tuple[Array, Array]:
    """Give a share of [..., L, d] samples, in game units, uniform noise at one position.

    The noise stays within the normal range, so a threshold on the readings cannot find it.
    Returns the new samples and the [..., L] defective positions.
    """
    *batch, n_positions, n_features = samples.shape
    struck = draws.uniform((*batch, 1)) < rate
    position = draws.integers(0, n_positions, (*batch, 1))
    defective = struck & (position == arange(n_positions, position))
    noise = draws.uniform((*batch, 1, n_features), "float32")
    return namespace(samples).where(defective[..., None], noise, samples), defective
