"""Runs the cells of the table: a product, a method and a missing share. Each is cached."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from maetad_baselines.detection.methods import GAP_TREATMENTS, PeerMethod, TileMethods
from maetad_baselines.detection.metrics import Metrics
from maetad_baselines.detection.results import MISSING, PEERS, Cell, Results
from maetad_baselines.detection.trial import Trial
from maetad_baselines.progress import track
from maetad_env import storage
from maetad_env.images.folders import Product
from maetad_env.images.learning import Learner

# Raise a number when the same settings would give other results.
_PEERS_REVISION, _TILES_REVISION = 1, 2


@dataclass(frozen=True)
class Experiment:
    methods: Sequence[str]
    seed: int
    fastflow_steps: int
    patchcore_missing: Sequence[float]
    cache: Path
    learner: Learner

    def run(self, products: Sequence[Product]) -> Results:
        # Every file is read once first, so that a bad one does not stop the run after an hour.
        for product in track(products, "checking", len(products)):
            Trial.read(product)
        results = Results([], {})
        for product in products:
            trial = Trial.read(product)
            ours = TileMethods(trial, self.learner)
            for method in self.methods:
                peer = method in PEERS
                cells = (
                    self._peer_cells(trial, method) if peer else self._cells(trial, ours, method)
                )
                total = len(self._conditions(method)) if peer else len(MISSING)
                results.cells.extend(track(cells, f"{product.name}: {method}", total))
            if "maetad" in self.methods and "alone" in self.methods:
                key = ["sharing", _TILES_REVISION, ours.settings("maetad")]
                results.sharing[product.name] = self._cached(trial, key, ours.sharing)
        return results

    def _cell_path(self, trial: Trial, key: Sequence[Any]) -> Path:
        text = json.dumps([trial.fingerprint, self.seed, *key], sort_keys=True)
        return self.cache / "detection" / f"{hashlib.sha256(text.encode()).hexdigest()}.json"

    def _cells(self, trial: Trial, ours: TileMethods, method: str) -> Iterator[Cell]:
        for missing in MISSING:
            key = [method, _TILES_REVISION, ours.settings(method), missing]
            work = partial(ours.metrics, method, trial.observed_tiles(missing, self.seed))
            yield Cell(trial.product.name, method, missing, None, self._cached(trial, key, work))

    def _peer_cells(self, trial: Trial, method: str) -> Iterator[Cell]:
        peer = PeerMethod(method, trial, self.seed, self.fastflow_steps)
        for missing, gaps in self._conditions(method):
            key = [method, _PEERS_REVISION, peer.settings(), missing, gaps]
            work = partial(peer.metrics, gaps, trial.observed_tiles(missing, self.seed))
            yield Cell(trial.product.name, method, missing, gaps, self._cached(trial, key, work))

    def _conditions(self, peer: str) -> list[tuple[float, str | None]]:
        """A peer's missing shares, each with the treatments of its gaps."""
        shares = self.patchcore_missing if peer == "patchcore" else MISSING
        return [(share, gaps) for share in shares for gaps in (GAP_TREATMENTS if share else [None])]

    def _cached(self, trial: Trial, key: Sequence[Any], work: Callable[[], Metrics]) -> Metrics:
        path = self._cell_path(trial, key)
        if not path.exists():
            storage.write_result(path, work())
        return storage.read_result(path)
