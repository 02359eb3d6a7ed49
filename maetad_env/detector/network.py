"""MAETAD's weights and its one forward pass, for M detectors side by side.

The encoder turns each position into a token on its own. The decoder starts from a learned query per
position; each block attends to the tokens of the *other* observed positions, then applies a
feed-forward layer. Tokens never attend to tokens, nor queries to queries, so no path leads from a
position to its own reconstruction.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from maetad_env.arrays import Array, at_least, at_most, namespace, weighted_sums
from maetad_env.detector.settings import DetectorSettings

Weights: TypeAlias = Mapping[str, Array]
"""Named arrays whose first axis runs over detectors."""

# Capping the logits keeps exp finite. Subtracting their maximum would let a hidden token matter.
_LARGEST_LOGIT = 30.0


def weight_shapes(
    settings: DetectorSettings, n_positions: int, n_features: int
) -> dict[str, tuple[int, ...]]:
    """One detector's shapes: matrices are [in, out], and per-position terms are [1, L, out]."""
    width, hidden = settings.width, settings.hidden
    shapes: dict[str, tuple[int, ...]] = {
        "embed": (n_features, width),
        "embed_bias": (1, n_positions, width),
        "queries": (1, n_positions, width),
        "head": (width, n_features),
        "head_bias": (1, n_positions, n_features),
    }
    for block in range(settings.depth):
        shapes[f"{block}.query_key"] = (width, settings.heads * width)
        shapes[f"{block}.value_out"] = (settings.heads * width, width)
        shapes[f"{block}.expand"] = (width, hidden)
        shapes[f"{block}.expand_bias"] = (1, n_positions, hidden)
        shapes[f"{block}.contract"] = (hidden, width)
    return shapes


def initial_weights(
    settings: DetectorSettings, n_positions: int, n_features: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw one detector's weights."""
    return {
        name: rng.normal(0, 0.5 * shape[0] ** -0.5, shape).astype(np.float32)
        for name, shape in weight_shapes(settings, n_positions, n_features).items()
    }


def visibility(settings: DetectorSettings, n_positions: int) -> np.ndarray:
    """[L * heads, L]: 1 where a position's query may attend to a token."""
    visible = np.ones((n_positions, n_positions), np.float32)
    if not settings.can_copy:
        np.fill_diagonal(visible, 0)
    return visible.repeat(settings.heads, axis=0)


def forward(
    settings: DetectorSettings, weights: Weights, visible: Array, x: Array, observed: Array
) -> Array:
    """Reconstruct x [M, P, L, d] from the positions where `observed` [M, P, L, 1] is 1."""
    xp = namespace(x)
    tokens = linear(x, weights["embed"])
    tokens += weights["embed_bias"]
    # Bounded, so that one wild reading, such as a collision, cannot swamp the other positions.
    tokens = xp.tanh(tokens) * observed
    if "folded.queries" in weights:
        logits = at_most(linear(tokens, weights["folded.queries"]), visible)
        mixed = mix(xp.exp(logits), tokens, observed)
        hidden = at_least(linear(mixed, weights["folded.expand"]), weights["folded.floor"])
        return linear(hidden, weights["folded.head"]) + weights["head_bias"]
    state = weights["queries"] + tokens if settings.can_copy else weights["queries"]
    for block in range(settings.depth):
        # Each head's query and key projections are learned as one matrix, as are value and output.
        queries = linear(state, weights[f"{block}.query_key"])
        queries = queries.reshape(*state.shape[:2], -1, settings.width)
        attention = xp.exp(at_most(queries @ tokens.mT, _LARGEST_LOGIT)) * visible
        mixed = mix(attention.mT, tokens, observed)
        state = state + linear(mixed, weights[f"{block}.value_out"])
        hidden = linear(state, weights[f"{block}.expand"])
        hidden += weights[f"{block}.expand_bias"]
        state = state + linear(at_least(hidden, 0), weights[f"{block}.contract"])
    return linear(state, weights["head"]) + weights["head_bias"]


def mix(attention: Array, tokens: Array, observed: Array) -> Array:
    """[M, P, L, heads * width]: the means of the observed tokens, by [M, P, L, queries] weights."""
    # The 1 is a null token, which takes the attention when nothing else is observed.
    mixed = weighted_sums(attention, tokens) / (weighted_sums(attention, observed) + 1)
    return mixed.reshape(*tokens.shape[:3], -1)


def folded(settings: DetectorSettings, weights: Weights, visible: Array) -> tuple[Weights, Array]:
    """The same detectors, with the products that do not depend on the input computed once.

    With one block, the queries are constants, and the linear maps on each side of its ReLU merge.
    The residual path passes the ReLU as d more units, whose floor is minus infinity. In place of
    `visible` comes the largest logit of each pair of positions: minus infinity for a hidden one.
    """
    count, _, n_positions, n_features = weights["head_bias"].shape
    only_ours = weights.keys() == weight_shapes(settings, n_positions, n_features).keys()
    if not only_ours or settings.depth > 1 or settings.can_copy or n_features > settings.hidden:
        return weights, visible
    exact = {name: weight.astype(np.float64) for name, weight in weights.items()}
    queries, expand, head = exact["queries"], exact["0.expand"], exact["head"]
    # relu(z + bias) is max(z, -bias) + bias, and that last term joins the head's bias.
    bias = linear(queries, expand) + exact["0.expand_bias"]
    hidden_head = exact["0.contract"] @ head
    identity = np.broadcast_to(np.eye(n_features), (count, n_features, n_features))
    merged = {
        "embed": exact["embed"],
        "embed_bias": exact["embed_bias"],
        "folded.queries": linear(queries, exact["0.query_key"])
        .reshape(count, -1, settings.width)
        .mT,
        "folded.expand": exact["0.value_out"] @ np.concatenate([expand, head], -1),
        "folded.floor": np.concatenate([-bias, np.full_like(exact["head_bias"], -np.inf)], -1),
        "folded.head": np.concatenate([hidden_head, identity], 1),
        "head_bias": exact["head_bias"] + linear(queries, head) + linear(bias, hidden_head),
    }
    ceiling = np.where(visible.T, _LARGEST_LOGIT, -np.inf).astype(np.float32, order="C")
    return {name: w.astype(np.float32, order="C") for name, w in merged.items()}, ceiling


def in_units(weights: Weights, centre: np.ndarray, scale: np.ndarray) -> dict[str, np.ndarray]:
    """Turn weights trained on `(x - centre) / scale` into weights that take and return x.

    `centre` is [M, 1, L, d] and `scale` is [M, 1, 1, 1].
    """
    folded = {
        **weights,
        "head": weights["head"] * scale[:, 0],
        "head_bias": weights["head_bias"] * scale + centre,
    }
    for name in (name for name in weights if name.endswith("embed")):
        folded[name] = weights[name] / scale[:, 0]
        folded[f"{name}_bias"] = weights[f"{name}_bias"] - linear(centre / scale, weights[name])
    return {name: weight.astype(np.float32) for name, weight in folded.items()}


def linear(x: Array, matrix: Array) -> Array:
    """[M, P, L, in] by [M, in, out], as one product per detector."""
    detectors, passes, positions, features = x.shape
    return (x.reshape(detectors, -1, features) @ matrix).reshape(detectors, passes, positions, -1)
