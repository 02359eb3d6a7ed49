"""Chooses the prototypes of the `recall` architecture. No gradient is needed for them."""

import numpy as np
import torch
from torch import Tensor

from maetad_env.detector.objective import on_tensors
from maetad_env.images import recall
from maetad_env.images.settings import RecallSettings

_CANDIDATES = 2048
_SAMPLES_FOR_VARIATION = 48
_NEVER = 1e30


def memorise(
    settings: RecallSettings, samples: Tensor, usable: Tensor, origins: Tensor
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return one detector's memory of [n, L, d] samples, and its [n, L, views] errors.

    Prototypes come from the `usable` [n, L] positions. A sample is never recalled from those of its
    own origin, so these errors are those that new samples will get.
    """
    patches, owners = samples[usable], origins[:, None].expand_as(usable)[usable]
    centre = patches.mean(dim=0)
    variances, axes = _principal_axes(patches - centre)
    # Halfway to whitening, so that a few large components do not decide every look-up.
    to_key = (axes * variances**-0.25)[:, -recall.KEY_SIZE :]
    count = min(settings.prototypes, len(patches))
    picks = farthest_points(patches @ to_key, count, first=0)
    # Every detector has the same number of slots, so that they stack. Spare ones come last.
    slots = torch.arange(settings.prototypes, device=samples.device)
    picks = picks.to(samples.device)[slots % count]
    keys = (patches[picks] - centre) @ to_key
    key_bias = keys.square().sum(dim=1) + 2 * keys @ (centre @ to_key) + _NEVER * (slots >= count)
    memory = {
        "prototypes": patches[picks],
        "to_key": to_key,
        "keys": -2 * keys.T.contiguous(),
        "key_bias": key_bias[None],
    }
    owners = owners[picks]

    def residuals(row: int) -> Tensor:
        return on_tensors(recall.residuals)(settings, memory, samples[row], owners == origins[row])

    rows = usable.any(dim=1).nonzero()[:, 0].tolist()
    rows = rows[:: max(1, len(rows) // _SAMPLES_FOR_VARIATION)]
    usual = torch.cat([residuals(row)[usable[row]] for row in rows])
    views = recall.views(settings, samples.shape[-1])
    memory["unusual"] = torch.block_diag(*(_damping(usual[:, view]) for view in views))

    def errors_of(row: int) -> Tensor:
        squares = (residuals(row) @ memory["unusual"]).square()
        return torch.stack([squares[:, view].sum(-1) for view in views], dim=-1)

    errors = torch.stack([errors_of(row) for row in range(len(samples))]).numpy(force=True)
    return {name: array.numpy(force=True) for name, array in memory.items()}, errors


def _damping(residuals: Tensor) -> Tensor:
    """Normal patches often leave a residual along some directions, so less of those counts."""
    variances, axes = _principal_axes(residuals)
    return axes * (variances.mean() / variances).clamp_max(1).sqrt() @ axes.T


def _principal_axes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Mean squares, rising and all positive, and the axes that they lie along."""
    variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
    return variances.clamp_min(1e-4 * float(variances.mean()) + 1e-20), axes


def farthest_points(points: Tensor, count: int, first: int) -> Tensor:
    """The indices that greedy k-centre selection picks, in order.

    Distances to the selection only shrink, so the farthest few points can be picked among
    themselves until one outside them might be farther. All others are then updated in one product.
    """
    points = points - points.mean(dim=0)
    lengths = points.square().sum(dim=1)
    nearest = torch.full_like(lengths, torch.inf)
    chosen, fresh = [first], [first]
    while len(chosen) < count:
        centres = points[fresh]
        for rows, own, best in zip(
            *(a.split(4096) for a in (points, lengths, nearest)), strict=True
        ):
            distances = torch.addmm(lengths[fresh], rows, centres.T, alpha=-2).amin(dim=1) + own
            torch.minimum(best, distances, out=best)
        nearest[fresh] = -torch.inf
        gaps, candidates = nearest.topk(min(_CANDIDATES, len(points)))
        outsider, rows, own = float(gaps[-1]), points[candidates], lengths[candidates]
        fresh = []
        while len(chosen) < count and gaps[pick := int(gaps.argmax())] >= outsider:
            fresh.append(int(candidates[pick]))
            chosen.append(fresh[-1])
            gaps = torch.minimum(gaps, torch.addmv(own + own[pick], rows, rows[pick], alpha=-2))
            gaps[pick] = -torch.inf
    return torch.tensor(chosen)
