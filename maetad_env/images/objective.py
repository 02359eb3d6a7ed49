"""What the `recall` architecture minimises in one step of training."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from maetad_env.detector import network
from maetad_env.detector.bank import DetectorBank
from maetad_env.detector.objective import Batch, Objective, Parameters, on_tensors
from maetad_env.detector.training_set import TrainingSet
from maetad_env.images import recall
from maetad_env.images.memory import memorise
from maetad_env.images.settings import RecallSettings

# The units in which Eq. (1) sees a recall: with the gate half open, a normal position's error.
_TYPICAL_ERROR = 0.05
_FEATURE_GAIN = 0.15
_WITHIN_CONTEXT = 0.95
_MOST_SAMPLES = 400

_linear, _context = on_tensors(network.linear), on_tensors(recall.context)
_gate, _agreed = on_tensors(recall.gate), on_tensors(recall.agreed)
_around = on_tensors(recall.around)


class RecallObjective(Objective):
    """Eq. (1) on the context's prediction and on the gated recall, with whole tiles masked."""

    settings: RecallSettings

    def __init__(
        self,
        settings: RecallSettings,
        sets: Sequence[TrainingSet],
        centres: np.ndarray,
        spreads: np.ndarray,
        device: str,
    ) -> None:
        _, n_positions, n_features = sets[0].samples.shape
        super().__init__(settings, n_positions)
        self.masked_together = recall.tile_of_position(settings.tiles, n_positions)
        self._sets = sets
        tensor = partial(torch.tensor, device=device)
        memories, relative_errors, gains = [], [], []
        for one, spread in zip(sets, spreads.ravel(), strict=True):
            origins = np.arange(len(one.samples)) if one.origins is None else one.origins
            arrays = one.samples.astype(np.float32, copy=False), one.exemplary, origins
            memory, errors = memorise(settings, *map(tensor, arrays))
            variance = spread**2 * n_features
            typical = np.maximum(errors[one.normal].mean(0), 1e-9 * variance, dtype=np.float32)
            units = np.array([[[*typical, variance]]], np.float32)
            memories.append(memory | {"typical_errors": units})
            relative_errors.append(errors / typical)
            # On a grainy surface all errors are alike, and small differences must be learned from.
            variation = np.log(relative_errors[-1][one.normal] + recall.FLOOR).std(0)
            gains.append([*(1 / variation.clip(0.05, 1)), 0])
        self.fixed_weights = {name: np.stack([m[name] for m in memories]) for name in memories[0]}
        self._recall_errors = tensor(np.concatenate(relative_errors))
        self._gains = tensor(np.array(gains, np.float32)[..., None])
        offsets = (centres - centres.mean(2, keepdims=True)) / spreads
        self._offsets = tensor(offsets.astype(np.float32))

    def tied(self, parameters: Parameters) -> Parameters:
        """The gate sees a patch's features only faintly, and not its place or the context's error.

        Given more, it learns what sets made-up defects apart, which real ones do not share.
        """
        embed = _FEATURE_GAIN * parameters["gate.embed"]
        bias = parameters["gate.embed_bias"][:, :, :1] + _linear(self._offsets, embed)
        tied = {**parameters, "gate.embed": embed, "gate.embed_bias": bias}
        for name in ("gate.errors", "gate.expand"):
            others = parameters[name].shape[1] - self._gains.shape[1]
            tied[name] = parameters[name] * functional.pad(self._gains, (0, 0, 0, others), value=1)
        return tied

    def loss(self, weights: Parameters, visible: Tensor, batch: Batch) -> Tensor:
        shown = batch.shown[..., None]
        output = _context(self.settings, weights, visible, batch.inputs, shown)
        missed = (output - batch.targets).square().sum(-1)
        recalled = self._recall_errors[batch.rows]
        errors = functional.pad(recalled, (0, 1))
        opening = _gate(weights, visible, batch.inputs, shown, errors)
        gated = _agreed(recalled) * torch.exp(recall.OPEN_GATE * (opening - 0.5))
        # Large defects have most of the anomalous positions, so those of small ones count more.
        extent = _around(visible, batch.labels[..., None], batch.known[..., None])[..., -1]
        emphasis = (4 * extent + 0.5 * batch.labels + 0.1) ** -0.7
        gate_loss = batch.loss(_TYPICAL_ERROR * gated[..., 0], batch.shown, emphasis)
        return batch.loss(missed, batch.known) + gate_loss

    def completed(self, bank: DetectorBank) -> DetectorBank:
        """Set the limit of the context's error, so that few normal samples pass it anywhere."""
        typical = bank.weights["typical_errors"].copy()
        for m, one in enumerate(self._sets):
            limit = np.quantile(
                self._worst_context_errors(bank.take(np.array([m])), one), _WITHIN_CONTEXT
            )
            typical[m, ..., -1] = max(limit / recall.OUT_OF_PLACE, 1e-3 * typical[m, 0, 0, -1])
        return DetectorBank.from_weights(bank.settings, {**bank.weights, "typical_errors": typical})

    def _worst_context_errors(self, bank: DetectorBank, one: TrainingSet) -> np.ndarray:
        """Of each sample, with some of its tiles hidden."""
        rng, worst = np.random.default_rng(0), []
        usable = one.exemplary
        for row in np.flatnonzero(usable.any(1))[:_MOST_SAMPLES]:
            kept = rng.random(self.settings.tiles**2) >= rng.uniform(0, self.settings.max_masked)
            shown = one.observed[row] & kept[self.masked_together]
            x, seen = (a.astype(np.float32)[None, None] for a in (one.samples[row], shown[:, None]))
            gaps = recall.context(self.settings, bank.weights, bank.visible, x, seen) - x
            worst.append(np.square(gaps[0, 0]).sum(-1).max(where=usable[row] & shown, initial=0))
        return np.array(worst)
