"""The few operations that NumPy and torch spell differently.

The network and the game are written once over these. A step on the CPU runs on NumPy, whose calls
cost less and which has no global mode to disturb; training and GPUs run on torch.
"""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""


def namespace(array: Array) -> Any:
    """Return the library that `array` belongs to."""
    if isinstance(array, np.ndarray):
        return np
    import torch

    return torch


def cast(array: Array, dtype: str) -> Array:
    """Return a copy of `array` with the named element type."""
    if isinstance(array, np.ndarray):
        return array.astype(dtype, order="C")
    return array.to(getattr(namespace(array), dtype), copy=True)


def copy(array: Array) -> Array:
    return array.copy() if isinstance(array, np.ndarray) else array.clone()


def at_least_(array: Array, floor: float) -> Array:
    """Raise the elements below `floor` to it, in place."""
    if isinstance(array, np.ndarray):
        return np.maximum(array, floor, out=array)
    return array.clamp_min_(floor)


def at_most_(array: Array, ceiling: float) -> Array:
    """Lower the elements above `ceiling` to it, in place."""
    if isinstance(array, np.ndarray):
        return np.minimum(array, ceiling, out=array)
    return array.clamp_max_(ceiling)


def dot(left: Array, right: Array) -> Array:
    """Inner products along the last axis, broadcast over the others."""
    if isinstance(left, np.ndarray):
        return np.vecdot(left, right)
    return namespace(left).linalg.vecdot(left, right)


def rows_of(table: Array, indices: Array) -> Array:
    """`table[indices]`, which torch does four times faster this way."""
    if isinstance(table, np.ndarray):
        return table[indices]
    return namespace(table).embedding(table, indices)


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
