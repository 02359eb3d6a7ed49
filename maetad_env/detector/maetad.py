"""One detector on its own."""

from dataclasses import asdict, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from maetad_env import checks
from maetad_env.detector.bank import DetectorBank
from maetad_env.detector.settings import DetectorSettings
from maetad_env.detector.training_set import TrainingSet
from maetad_env.units import Units


class MAETAD:
    """A masked-autoencoding transformer that scores each position of a sample.

    Keywords are the fields of `DetectorSettings`. Samples are [n, L, d] in any units, and
    `observed` is [n, L]; whatever lies at an unobserved position, NaN included, is ignored.
    """

    def __init__(self, **settings: Any) -> None:
        checks.known_keywords(settings, [field.name for field in fields(DetectorSettings)])
        self.settings = DetectorSettings(**settings)
        self._bank: DetectorBank | None = None
        self._units: Units | None = None

    @classmethod
    def from_bank(cls, bank: DetectorBank, index: int, units: Units | None = None) -> Self:
        """One of a bank's detectors. With `units`, it converts samples to the bank's and back."""
        detector = cls(**asdict(bank.settings))
        detector._bank = bank.take(slice(index, index + 1))
        detector._units = units
        return detector

    def fit(
        self,
        samples: ArrayLike,
        labels: ArrayLike | None = None,
        observed: ArrayLike | None = None,
        *,
        seed: int = 0,
        device: str = "cpu",
    ) -> Self:
        """Train afresh. `labels` [n, L] marks anomalous positions, for Eq. (1)'s second term."""
        from maetad_env.detector.training import train_detectors

        readings, known = _readings(samples, observed, ("L", "d"))
        anomalous = None if labels is None else checks.mask("labels", labels, *known.shape)
        training_set = TrainingSet.of(readings, known, anomalous)
        if not training_set.normal.any():
            raise ValueError("no position is both observed and normal: there is nothing to learn")
        seed = checks.whole_number("seed", seed, 0)
        # Centred in float64 first: the network's float32 would lose readings with a large offset.
        units = Units(training_set.units()[0], np.ones(1))
        centred = replace(training_set, samples=units.to_game(readings))
        self._bank = train_detectors([centred], self.settings, seed, device)
        self._units = units
        return self

    def reconstruct(self, samples: ArrayLike, observed: ArrayLike | None = None) -> np.ndarray:
        """Return all L positions, [n, L, d], as predicted from the observed ones."""
        return self._run(samples, observed)[0]

    def score(self, samples: ArrayLike, observed: ArrayLike | None = None) -> np.ndarray:
        """Return the squared error at each position, [n, L]; NaN where it is unobserved."""
        reconstruction, readings, known = self._run(samples, observed)
        return np.where(known, np.square(reconstruction - readings).sum(-1), np.nan)

    def _run(
        self, samples: ArrayLike, observed: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self._bank is None:
            raise RuntimeError("this detector is not trained: call fit first")
        readings, known = _readings(samples, observed, self._bank.sample_shape)
        shown = known[None, ..., None].astype(np.float32)
        if self._units is None:
            return self._bank(readings[None].astype(np.float32), shown)[0], readings, known
        output = self._bank(self._units.to_game(readings[None]) * shown, shown)[0]
        return self._units.from_game(output), readings, known


def _readings(
    samples: ArrayLike, observed: ArrayLike | None, sample_shape: tuple[int | str, int | str]
) -> tuple[np.ndarray, np.ndarray]:
    readings = checks.shaped("samples", samples, "n", *sample_shape)
    shape = readings.shape[:2]
    known = np.ones(shape, bool) if observed is None else checks.mask("observed", observed, *shape)
    return checks.finite("samples", readings, known), known
