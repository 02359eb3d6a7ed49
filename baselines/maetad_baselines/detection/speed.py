"""Images per second of MAETAD and of anomalib's unchanged models, from file to anomaly map."""

from typing import Any

import numpy as np
import torch
from anomalib.models.image.padim.torch_model import PadimModel
from anomalib.models.image.patchcore.torch_model import PatchcoreModel

from maetad_baselines.detection.peers import CORESET_SHARE
from maetad_baselines.detection.trial import SIDE
from maetad_baselines.timing import Workload, rates
from maetad_env.images.backbone import normalised
from maetad_env.images.folders import Product
from maetad_env.images.inspection import Inspector
from maetad_env.images.reading import read_image, square_pixels

_IMAGES, _ROUNDS = 8, 5


@torch.no_grad()
def images_per_second(product: Product, inspector: Inspector) -> dict[str, float]:
    """Medians of interleaved rounds. Only the size of a peer's memory affects its speed, so
    the peers fill theirs from a few images."""
    paths = product.good[:_IMAGES]

    def run(model: Any) -> Any:
        images = np.stack([square_pixels(read_image(path), SIDE) for path in paths])
        return model(normalised(images).contiguous())

    padim, patchcore = PadimModel(), PatchcoreModel(layers=("layer2", "layer3"))
    run(padim)
    padim.fit()
    patches = run(patchcore)
    size = int(CORESET_SHARE * len(product.good) * len(patches) / len(paths))
    patchcore.memory_bank = patches[torch.arange(size) % len(patches)]
    jobs: dict[str, Workload] = {
        "maetad": lambda: len(inspector.anomaly_maps(product.name, paths, None)),
        "padim": lambda: len(run(padim.eval()).anomaly_map),
        "patchcore": lambda: len(run(patchcore.eval()).anomaly_map),
    }
    return dict(zip(jobs, rates(list(jobs.values()), 0, _ROUNDS), strict=True))
