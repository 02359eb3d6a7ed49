"""What is learned of one machine, and how its rows are scored.

Each sensor's reading goes through three checks, each of which is about 1 on normal rows:

- `transformer`: MAETAD's error in reconstructing it from the other sensors' readings;
- `own past`: its Mahalanobis distance among the sensor's own readings;
- `same row`: the error of the best linear guess at its newest value, from the rest of the row.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maetad_env import checks
from maetad_env.arrays import slices
from maetad_env.detector import DetectorBank, DetectorSettings
from maetad_env.tables import transformer
from maetad_env.tables.gaussian import Gaussian
from maetad_env.tables.series import Series, newest
from maetad_env.units import Units, strays

CHECKS = {"transformer": 0.4, "own past": 0.4, "same row": 0.2}
"""Their shares of a sensor's score. The last rests on one value, so it is the noisiest."""

# A constant that moves counts as this many standard deviations, and nothing as more than the other.
_CONSTANT_MOVE, _FARTHEST = 10, 1e6
# Past this, a check grows as the error and not as its square, so that no spike swamps a row.
_ROBUST_FROM = 10
_LOWEST_LIMIT, _PAST_LIMIT_GAIN = 3, 10
_SWAMPED = 10
_TRIAL_GAPS, _ROWS_WITH_TRIAL_GAPS, _HIGH_QUANTILE = (0, 0.25, 0.5, 0.75, 0.9), 5000, 0.98
_MOST_TRAINING_NUMBERS = 2**22
_NUMBERS_AT_ONCE = 2**18


def units_of(values: np.ndarray) -> Units:
    """The mean and standard deviation of [T, L] values, as [L, 1]. Both are 0 with no values."""
    present = np.ma.masked_invalid(values)
    spread = present.max(0) > present.min(0)
    mean, deviation = np.ma.where(spread, present.mean(0), present.max(0)), present.std(0) * spread
    return Units(mean.filled(0)[:, None], deviation.filled(0)[:, None])


def without_strays(values: np.ndarray) -> np.ndarray:
    """Turn a sensor's strays into gaps if they would swamp its other values, as -9999 does.

    Lesser spikes are part of what is normal, and so are the rare moves of a switch.
    """
    stray, present = strays(values), np.isfinite(values)
    kept = values[present & ~stray]
    swamped = stray.any() and np.ptp(kept) > 0 and values[present].std() > _SWAMPED * kept.std()
    return np.where(stray, np.nan, values) if swamped else values


def standardised(units: Units, columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """[T, L] float32, from each sensor's values in its own units."""
    values = np.empty((n_rows, len(units.scale)), np.float32)
    for sensor, column in enumerate(columns):
        own = Units(units.offset[sensor], units.scale[sensor])
        converted = own.to_game(column) * (1 if own.scale else _CONSTANT_MOVE)
        values[:, sensor] = converted.clip(-_FARTHEST, _FARTHEST)
    return values


@dataclass(frozen=True, eq=False, repr=False)
class Monitor:
    """It takes standardised values."""

    detector: DetectorBank
    """A bank of one, as `transformer` describes."""
    cycle: int
    known: np.ndarray
    """[L] bool: the sensors that had a value in the training rows. The others are never scored."""
    own_past: Gaussian
    """[L, d] and [L, d, d]: one for each sensor."""
    same_row: Gaussian
    weights: np.ndarray
    """One for each of `CHECKS`. A check that does worse on held-out rows counts for less."""
    limits: np.ndarray
    """[L]: see `row_scores`."""
    gap_inflation: np.ndarray
    """[L + 1]: how much higher normal rows score with only so many sensors. It is divided out."""

    def __post_init__(self) -> None:
        n_sensors, size = self.detector.sample_shape[0], self.window + 1
        checks.whole_number("cycle", self.cycle, 0, 2**40)
        checks.stored("known", self.known, "bool", n_sensors)
        checks.stored("weights", self.weights, "float64", len(CHECKS))
        checks.stored("limits", self.limits, "float64", n_sensors)
        checks.stored("gap_inflation", self.gap_inflation, "float64", n_sensors + 1)
        for gaussian, shape in ((self.own_past, (n_sensors, size)), (self.same_row, (n_sensors,))):
            checks.stored("a mean", gaussian.mean, "float64", *shape)
            checks.stored("a covariance", gaussian.covariance, "float64", *shape, shape[-1])
            np.linalg.cholesky(gaussian.covariance)

    @property
    def window(self) -> int:
        return self.detector.sample_shape[1] - 2

    @classmethod
    def fit(
        cls,
        train: Series,
        held_out: Series,
        window: int,
        cycle: int,
        settings: DetectorSettings,
        seed: int = 0,
        device: str = "cpu",
    ) -> "Monitor":
        from maetad_env.tables.learning import train_transformer

        def some_readings(series: Series) -> np.ndarray:
            most = _MOST_TRAINING_NUMBERS // (series.values.shape[1] * (window + 1))
            rows = np.random.default_rng(seed).permutation(len(series.ticks))[:most]
            return series.readings(np.sort(rows), window, cycle)

        readings = some_readings(train)
        each = [Gaussian.fit(own) for own in readings.swapaxes(0, 1)]
        monitor = cls(
            train_transformer(readings, settings, seed, device),
            cycle,
            np.isfinite(newest(readings)).any(0),
            Gaussian(*map(np.stack, zip(*each, strict=True))),
            Gaussian.fit(newest(readings)),
            np.ones(len(CHECKS)),
            np.ones(len(each)),
            np.ones(len(each) + 1),
        )
        errors = monitor.errors(some_readings(held_out))
        typical = np.ma.median(np.ma.masked_invalid(errors).mean(-1), axis=1).filled(1)
        weights = [*CHECKS.values()] / np.maximum(typical, 1)
        limits = sensor_limits(np.tensordot(weights, errors, 1))
        monitor = replace(monitor, weights=weights, limits=limits)
        return replace(monitor, gap_inflation=monitor._measure_inflation(held_out, seed))

    def _measure_inflation(self, held_out: Series, seed: int) -> np.ndarray:
        """Hide more and more of the held-out rows, and follow a high quantile of their scores."""
        values, ticks = held_out.take(slice(-_ROWS_WITH_TRIAL_GAPS, None))
        stretch = np.arange(len(ticks)) // (2 * self.window)
        draws = np.random.default_rng(seed).random(values.shape)[stretch]
        counts, highs = [], []
        for share in _TRIAL_GAPS:
            rows, sensors = self.score(Series(np.where(draws < share, np.nan, values), ticks))
            if (scored := np.isfinite(rows)).any():
                counts.append(np.isfinite(sensors[scored]).sum(1).mean())
                highs.append(np.quantile(rows[scored], _HIGH_QUANTILE))
        if not (highs and highs[0] > 0):
            return self.gap_inflation
        inflation = np.maximum(np.divide(highs, highs[0]), 1)
        return np.interp(np.arange(len(self.gap_inflation)), counts[::-1], inflation[::-1])

    def of_sensors(self, order: np.ndarray) -> "Monitor":
        """The same monitor, for a table whose column i is this one's column `order[i]`."""
        weights = {
            name: weight[:, :, order] if weight.ndim == 4 else weight
            for name, weight in self.detector.weights.items()
        }
        mean, covariance = self.same_row
        return replace(
            self,
            detector=DetectorBank.from_weights(self.detector.settings, weights),
            known=self.known[order],
            limits=self.limits[order],
            own_past=Gaussian(*(part[order] for part in self.own_past)),
            same_row=Gaussian(mean[order], covariance[np.ix_(order, order)]),
        )

    def errors(self, readings: np.ndarray) -> np.ndarray:
        """[3, n, L]: each of `CHECKS` on [n, L, d] readings; NaN at gaps."""
        readings = np.where(self.known[:, None], readings, np.nan)
        own_past = [
            Gaussian(*own).distances(readings[:, sensor])
            for sensor, own in enumerate(zip(*self.own_past, strict=True))
        ]
        squares = [
            transformer.scaled_errors(self._folded, readings),
            np.stack(own_past, 1),
            self.same_row.conditional_errors(newest(readings)),
        ]
        return robust(np.stack(squares))

    def score(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows' scores [T] and the sensors' [T, L]."""
        rows, sensors = np.empty(len(series.ticks)), np.empty_like(series.values)
        for part in slices(len(rows), _NUMBERS_AT_ONCE // (len(self.known) * self.window)):
            errors = self.errors(series.readings(part, self.window, self.cycle))
            sensors[part] = (errors * self.weights[:, None, None]).sum(0)
            inflation = self.gap_inflation[np.isfinite(sensors[part]).sum(1)]
            rows[part] = row_scores(sensors[part], self.limits, int(self.known.sum())) / inflation
        return rows, sensors

    @cached_property
    def _folded(self) -> DetectorBank:
        return self.detector.folded()


def robust(squares: np.ndarray) -> np.ndarray:
    """The pseudo-Huber form of squared errors."""
    return 2 * _ROBUST_FROM * (np.sqrt(1 + squares / _ROBUST_FROM) - 1)


def sensor_limits(normal: np.ndarray) -> np.ndarray:
    """[L]: twice the 95th percentile of each sensor's [T, L] scores on normal rows."""
    present = (own[np.isfinite(own)] for own in normal.T)
    highs = [np.quantile(own, 0.95) if len(own) else 0.0 for own in present]
    return np.maximum(2 * np.array(highs, np.float64), _LOWEST_LIMIT)


def row_scores(sensors: np.ndarray, limits: np.ndarray, n_sensors: int) -> np.ndarray:
    """[T]: the mean of [T, L] scores, or NaN if there are none.

    What lies past a sensor's limit counts more, or one fault would be lost among many sensors.
    The mean of fewer sensors varies more. Its distance from 1 is scaled back to what all
    `n_sensors` would give, if they were independent.
    """
    count = np.isfinite(sensors).sum(1)
    excess = np.nansum(sensors - 1 + _PAST_LIMIT_GAIN * np.maximum(sensors - limits, 0), 1)
    return 1 + excess / np.sqrt(np.where(count > 0, count, np.nan) * n_sensors)
