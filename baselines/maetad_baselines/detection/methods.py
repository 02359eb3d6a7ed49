"""The rows of the table. Each method is fitted once per product, and only if a cell needs it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image

from maetad_baselines.detection.metrics import Metrics, ap_and_auroc, measure
from maetad_baselines.detection.search import NearestNeighbours
from maetad_baselines.detection.trial import Prediction, Trial, observed_pixels
from maetad_env import MAETAD
from maetad_env.detector.recall import tile_of_position
from maetad_env.images.backbone import IMAGENET_MEAN
from maetad_env.images.learning import Learner
from maetad_env.images.maps import error_map, image_score
from maetad_env.images.reading import read_image
from maetad_env.images.settings import GRID, TILES
from maetad_env.images.tiles import cut_tiles

if TYPE_CHECKING:
    from maetad_baselines.detection.peers import Peer

GAP_TREATMENTS = ("mean", "blank")


class TileMethods:
    """MAETAD, MAETAD on each tile alone, and the control: all on the same tile features.

    A tile's features do not depend on the other tiles, so a missing tile is simply left out.
    """

    def __init__(self, trial: Trial, learner: Learner) -> None:
        self._trial, self._learner = trial, learner
        self._name = trial.product.name

    def settings(self, method: str) -> dict[str, Any]:
        learner = self._learner
        weights = dict.fromkeys(("backbone", "detail_backbone"), learner.backbone.fingerprint)
        settings = asdict(learner.images) | weights
        return settings if method == "nearest" else settings | asdict(learner.detector)

    def metrics(self, method: str, tiles: np.ndarray) -> Metrics:
        observed = tiles[:, self._tile]
        errors: Mapping[str, Callable[[], np.ndarray]] = {
            "maetad": lambda: self._detector.score(self._test, observed),
            "alone": lambda: self._errors_alone,
            "nearest": lambda: self._nearest_distances,
        }
        seen = np.where(observed, errors[method](), np.nan)
        images = map(Image.fromarray, self._trial.test)
        maps = np.stack([*map(error_map, seen, images, observed_pixels(tiles))])
        return measure(self._trial, tiles, Prediction(maps, _scores(seen)))

    def sharing(self) -> Metrics:
        """What the other tiles are worth, on the good test images."""
        good = ~self._trial.defective
        if not good.any():
            return dict.fromkeys(("error_drop", "misplaced_auroc", "misplaced_auroc_alone"))
        samples, rng = self._test[good], np.random.default_rng(self._learner.seed)
        misplaced = samples.copy()
        for sample in misplaced:
            target, source = rng.choice(TILES, 2, replace=False)
            sample[self._tile == target] = sample[self._tile == source]
        shared = np.concatenate([self._detector.score(part) for part in (samples, misplaced)])
        alone = np.concatenate([self._errors_alone[good], self._score_alone(misplaced)])
        labels = np.arange(len(shared)) >= len(samples)
        return {
            "error_drop": 100 * float(1 - shared[~labels].mean() / alone[~labels].mean()),
            "misplaced_auroc": ap_and_auroc(_scores(shared), labels)[1],
            "misplaced_auroc_alone": ap_and_auroc(_scores(alone), labels)[1],
        }

    @cached_property
    def _test(self) -> np.ndarray:
        return self._learner.samples(
            self._name, self._cut(image.path for image in self._trial.product.test)
        )

    @cached_property
    def _good_tiles(self) -> np.ndarray:
        return self._cut(self._trial.product.good)

    @cached_property
    def _tile(self) -> np.ndarray:
        return tile_of_position(GRID, self._test.shape[1])

    @cached_property
    def _detector(self) -> MAETAD:
        return MAETAD.from_bank(self._learner.learn(self._name, self._good_tiles), 0)

    @cached_property
    def _errors_alone(self) -> np.ndarray:
        return self._score_alone(self._test)

    @cached_property
    def _nearest_distances(self) -> np.ndarray:
        """Squared, to the nearest of all the patches of all the good images."""
        good = self._learner.samples(self._name, self._good_tiles)
        bank, examples = (torch.from_numpy(x).flatten(0, 1) for x in (good, self._test[:4]))
        search = NearestNeighbours(bank, examples)
        return np.stack([search(torch.from_numpy(x))[0].square().numpy() for x in self._test])

    def _score_alone(self, samples: np.ndarray) -> np.ndarray:
        errors = np.empty(samples.shape[:2], np.float32)
        for tile in range(TILES):
            own = np.broadcast_to(self._tile == tile, errors.shape)
            errors[own] = self._detector.score(samples, own)[own]
        return errors

    def _cut(self, paths: Iterable[Path]) -> np.ndarray:
        resolution = self._learner.images.resolution
        return np.stack([cut_tiles(read_image(path), resolution) for path in paths])


@dataclass
class PeerMethod:
    """One of anomalib's detectors."""

    name: str
    trial: Trial
    seed: int
    fastflow_steps: int

    def settings(self) -> dict[str, Any]:
        budget = {"steps": self.fastflow_steps} if self.name == "fastflow" else {}
        return budget | {"anomalib": version("anomalib")}

    def metrics(self, gaps: str | None, tiles: np.ndarray) -> Metrics:
        """With gaps filled by the `mean` training image, or `blank`: zero to the network."""
        filler = self.trial.good.mean(0) if gaps == "mean" else 255 * np.array(IMAGENET_MEAN)
        prediction = self._peer.predict(self.trial.test, tiles, filler.round().astype(np.uint8))
        return measure(self.trial, tiles, prediction)

    @cached_property
    def _peer(self) -> "Peer":
        from maetad_baselines.detection.peers import Fastflow, Padim, Patchcore

        makers: Mapping[str, Callable[[], Peer]] = {
            "fastflow": lambda: Fastflow(self.fastflow_steps),
            "padim": Padim,
            "patchcore": Patchcore,
        }
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            peer = makers[self.name]()
            peer.fit(self.trial.good)
        return peer


def _scores(errors: np.ndarray) -> np.ndarray:
    return np.array([image_score(image) for image in errors], np.float32)
