"""Training under Eq. (1) with random masks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from maetad_env.arrays import check_device, to_device, to_numpy
from maetad_env.detector import network, recall
from maetad_env.detector.bank import DetectorBank, architecture
from maetad_env.detector.loss import hypersphere_loss
from maetad_env.detector.memory import memorise
from maetad_env.detector.settings import DetectorSettings

_WARM_UP_SHARE = 0.05
_OUTLIER_GAIN = 7
# The units in which Eq. (1) sees a recall: at half doubt, a normal position has this error.
_TYPICAL_ERROR = 0.05


@dataclass(frozen=True)
class TrainingSet:
    """What one detector learns from."""

    samples: np.ndarray
    """[n, L, d], finite."""
    observed: np.ndarray
    """[n, L] bool: the positions that hold a reading."""
    labels: np.ndarray
    """[n, L]: the positions that are anomalous, or the share of each that is."""
    origins: np.ndarray | None = None
    """[n]: equal for samples that are altered copies of each other. By default none are."""

    @classmethod
    def of(
        cls,
        samples: np.ndarray,
        observed: np.ndarray | None = None,
        labels: np.ndarray | None = None,
    ) -> "TrainingSet":
        """Default to samples that are whole and normal."""
        whole = np.ones(samples.shape[:2], bool)
        return cls(
            samples, whole if observed is None else observed, ~whole if labels is None else labels
        )

    @property
    def normal(self) -> np.ndarray:
        """[n, L] bool."""
        return self.observed & (self.labels == 0)

    def units(self) -> tuple[np.ndarray, float]:
        """The mean [L, d] of the normal readings, and their spread around it."""
        normal = self.normal[..., None]
        counts = normal.sum(0)
        centre = self.samples.sum(0, np.float64, where=normal) / np.maximum(counts, 1)
        squares = np.square(self.samples - centre).sum(where=normal)
        spread = math.sqrt(squares / max(counts.sum() * centre.shape[1], 1))
        return centre, spread or 1.0


def train_detectors(
    sets: Sequence[TrainingSet],
    settings: DetectorSettings,
    seed: int | Sequence[int] = 0,
    device: str = "cpu",
    on_step: Callable[[float], object] | None = None,
) -> DetectorBank:
    """Train one detector per set, side by side. `on_step` gets each step's loss."""
    device = check_device(device)
    rng = np.random.default_rng(seed)
    n_positions, n_features = sets[0].samples.shape[1:]
    centres, spreads = zip(*(one.units() for one in sets), strict=True)
    standard = [
        ((one.samples - centre) / spread).astype(np.float32)
        for one, centre, spread in zip(sets, centres, spreads, strict=True)
    ]
    sizes = np.array([[len(one.samples)] for one in sets])
    starts = sizes.cumsum(0) - sizes
    recalling = settings.architecture == "recall"
    design = architecture(settings)
    predict = recall.context if recalling else network.forward
    masked_together = np.arange(n_positions)
    memories: dict[str, np.ndarray] = {}
    if recalling:
        masked_together = recall.tile_of_position(settings.tiles, n_positions)
        memories, recall_errors = _memories(sets, spreads, settings, device)
    initial = [design.initial_weights(settings, n_positions, n_features, rng) for _ in sets]

    with torch.inference_mode(False), torch.enable_grad():
        samples = to_device(np.concatenate(standard), device)
        observed = to_device(np.concatenate([one.observed for one in sets]), device).float()
        labels = to_device(np.concatenate([one.labels for one in sets]), device).float()
        visible = to_device(design.visibility(settings, n_positions), device)
        weights = {
            name: to_device(np.stack([one[name] for one in initial]), device).requires_grad_()
            for name in initial[0]
        }
        optimiser = torch.optim.AdamW(
            weights.values(), weight_decay=settings.weight_decay, fused=True
        )
        for step in range(settings.steps):
            optimiser.param_groups[0]["lr"] = _learning_rate(settings, step)
            rows = to_device(
                starts + rng.integers(sizes, size=(len(sets), settings.batch_size)), device
            )
            target, known = samples[rows], observed[rows]
            masked_share = rng.uniform(0, settings.max_masked, (*rows.shape, 1))
            kept = rng.random(known.shape)[..., masked_together] >= masked_share
            shown = known * to_device(kept, device)
            noisy = target
            if settings.noise and settings.architecture != "plain":
                noisy = target + to_device(_noise(settings, target.shape, rng), device)
            output = predict(settings, weights, visible, noisy, shown[..., None])
            errors = (output - target).square().sum(-1)
            loss = (hypersphere_loss(errors, labels[rows]) * known).sum() / settings.batch_size
            if recalling:
                recalled = recall_errors[rows]
                both = torch.stack([recalled, errors.detach() / n_features], dim=-1)
                doubts = recall.doubt(weights, visible, noisy, shown[..., None], both)[..., 0]
                errors = _TYPICAL_ERROR * recalled * torch.exp(recall.FULL_DOUBT * (doubts - 0.5))
                loss += (hypersphere_loss(errors, labels[rows]) * shown).sum() / settings.batch_size
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            if on_step is not None:
                on_step(loss.item() / len(sets))

    trained = {name: to_numpy(weight) for name, weight in weights.items()}
    scale = np.reshape(spreads, (-1, 1, 1, 1))
    return DetectorBank.from_weights(
        settings, network.in_units(trained, np.stack(centres)[:, None], scale) | memories
    )


def _noise(
    settings: DetectorSettings, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Heavy-tailed, so that the detector learns to discount readings that do not fit the rest."""
    noise = settings.noise * rng.standard_normal(shape, np.float32)
    outlier_share = rng.uniform(0, settings.max_outliers, (*shape[:2], 1))
    noise[rng.random(shape[:3]) < outlier_share] *= _OUTLIER_GAIN
    return noise


def _memories(
    sets: Sequence[TrainingSet], spreads: Sequence[float], settings: DetectorSettings, device: str
) -> tuple[dict[str, np.ndarray], torch.Tensor]:
    """The `recall` weights that need no gradient, and all samples' errors in typical units."""
    memories, relative_errors = [], []
    for one, spread in zip(sets, spreads, strict=True):
        origins = np.arange(len(one.samples)) if one.origins is None else one.origins
        arrays = one.samples.astype(np.float32, copy=False), one.observed, one.normal, origins
        memory, errors = memorise(settings, *(to_device(array, device) for array in arrays))
        variance = spread**2 * one.samples.shape[-1]
        typical = max(float(errors[one.normal].mean()), 1e-9 * variance)
        memories.append(memory | {"typical_errors": np.array([[[typical, variance]]], np.float32)})
        relative_errors.append(errors / typical)
    stacked = {name: np.stack([memory[name] for memory in memories]) for name in memories[0]}
    return stacked, to_device(np.concatenate(relative_errors), device)


def _learning_rate(settings: DetectorSettings, step: int) -> float:
    """A linear warm-up, under a cosine decay."""
    warm_up = min(1.0, (step + 1) / (_WARM_UP_SHARE * settings.steps))
    return settings.learning_rate * warm_up * (1 + math.cos(math.pi * step / settings.steps)) / 2
