"""Images per second of MAETAD and of anomalib's unchanged models, from file to anomaly map."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import torch
from anomalib.models.image.padim.torch_model import PadimModel
from anomalib.models.image.patchcore.torch_model import PatchcoreModel

from maetad_baselines.detection.peers import CORESET_SHARE, batches
from maetad_baselines.detection.trial import SIDE
from maetad_baselines.progress import track
from maetad_env.images.folders import Product
from maetad_env.images.inspection import Inspector
from maetad_env.images.reading import read_image, square_pixels

_IMAGES, _ROUNDS = 8, 5


@torch.no_grad()
def images_per_second(product: Product, inspector: Inspector) -> dict[str, float]:
    """Medians of interleaved rounds. Only the size of a peer's memory affects its speed, so
    the peers fill theirs from a few images."""
    paths = product.good[:_IMAGES]

    def run(model: Any) -> list[Any]:
        images = np.stack([square_pixels(read_image(path), SIDE) for path in paths])
        return [model(batch.contiguous()) for batch in batches(images, _IMAGES)]

    padim, patchcore = PadimModel(), PatchcoreModel(layers=("layer2", "layer3"))
    run(padim)
    padim.fit()
    patches = torch.cat(run(patchcore))
    size = int(CORESET_SHARE * len(product.good) * len(patches) / len(paths))
    patchcore.memory_bank = patches[torch.arange(size) % len(patches)]
    jobs: dict[str, Callable[[], object]] = {
        "maetad": lambda: inspector.anomaly_maps(product.name, paths, None),
        "padim": lambda: run(padim.eval()),
        "patchcore": lambda: run(patchcore.eval()),
    }
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in track(range(_ROUNDS), "timing", _ROUNDS):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    return {name: len(paths) / median(times) for name, times in seconds.items()}
