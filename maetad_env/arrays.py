"""The few operations that NumPy, torch and JAX spell differently.

The network and the game are written once over these. NumPy and JAX agree on nearly everything, so
most functions only set torch apart. array-api-compat would do the same at a cost of several
microseconds a call, which is more than the arithmetic of one game.
"""

import sys
from types import ModuleType
from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
"""An array of any back end. It is typed as NumPy's, whose operators and methods they all share."""


def namespace(array: Array) -> ModuleType:
    """Return the library that `array` belongs to."""
    if isinstance(array, np.ndarray):
        return np
    return sys.modules["torch" if _is_tensor(array) else "jax.numpy"]


def _is_tensor(array: object) -> bool:
    return hasattr(array, "requires_grad")


def cast(array: Array, dtype: str) -> Array:
    """Return a copy of `array` with the named element type."""
    if _is_tensor(array):
        return namespace(array).asarray(array, dtype=getattr(namespace(array), dtype), copy=True)
    return array.astype(dtype)


def at_least(array: Array, floor: float) -> Array:
    return array.clip(min=floor) if _is_tensor(array) else namespace(array).maximum(array, floor)


def at_most(array: Array, ceiling: float) -> Array:
    if _is_tensor(array):
        return array.clip(max=ceiling)
    return namespace(array).minimum(array, ceiling)


at_least_, at_most_ = at_least, at_most  # TEMPORARY, for referee.py


def dot(left: Array, right: Array) -> Array:
    """Inner products along the last axis, broadcast over the others."""
    if isinstance(left, np.ndarray):
        return np.vecdot(left, right)
    return (left * right).sum(-1)


def arange(count: int, like: Array) -> Array:
    """0 to `count` - 1, where `like` is."""
    return namespace(like).arange(count, device=like.device if _is_tensor(like) else None)


def one_hot(indices: Array, count: int) -> Array:
    """[...] to float32 [..., count]."""
    return cast(indices[..., None] == arange(count, indices), "float32")


def in_each_game(table: Array, indices: Array) -> Array:
    """`table[b, indices[b, i]]`: [B, K, ...] and [B, N] to [B, N, ...]."""
    return table[arange(len(indices), indices)[:, None], indices]


def rows_of(table: Array, indices: Array) -> Array:
    """`table[indices]`, which torch does four times faster this way."""
    return namespace(table).embedding(table, indices) if _is_tensor(table) else table[indices]


def to_numpy(array: Array) -> np.ndarray:
    return array.detach().cpu().numpy() if hasattr(array, "detach") else np.asarray(array)


def to_device(array: np.ndarray, device: str | None) -> Array:
    """Copy `array` into a tensor on `device`. With no device it stays a NumPy array."""
    if device is None:
        return array
    import torch

    return torch.tensor(array, device=device)


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def check_device(device: object) -> str:
    """Return the name of a CPU or CUDA device, if this machine has it."""
    name = str(device)
    if name == "cpu":
        return name
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    import torch

    if int(index or 0) >= (found := torch.cuda.device_count()):
        raise ValueError(f"device {name!r} is not available: torch finds {found} CUDA devices")
    return name
