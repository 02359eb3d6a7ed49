"""Keeps a caller's global torch settings from changing rewards and scores."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch


@contextmanager
def own_modes(device: str) -> Iterator[None]:
    """Set aside the caller's autocast, inference mode and matrix precision."""
    no_autocast = torch.autocast(torch.device(device).type, enabled=False)
    with torch.inference_mode(False), torch.no_grad(), no_autocast, _full_precision():
        yield


@contextmanager
def _full_precision() -> Iterator[None]:
    """From torch 2.9 each back end has a setting too, and once one is used the getter raises."""
    backends: Any = torch.backends
    overall, each = "highest", []
    with suppress(RuntimeError):
        overall = torch.get_float32_matmul_precision()
    if hasattr(backends, "fp32_precision"):
        each = [(one, one.fp32_precision) for one in (backends.cuda.matmul, backends.mkldnn.matmul)]
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in each:
            backend.fp32_precision = precision
