"""Drawn products and a tiny backbone, for the tests of photographs."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import save_file

from maetad_env import Scenario
from support import FIXTURES

DATA = Path(__file__).parents[2] / "shared" / "data" / "industrial"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"no inspection images in {DATA}")

SIDE = 56
QUICK = {"resolution": SIDE, "steps": 40, "synthetic_images": 12, "prototypes": 256, "cache": None}
BACKBONE, RESNET = FIXTURES / "tiny-backbone", FIXTURES / "tiny-resnet"
TINY_OPTIONS = "--backbone", str(BACKBONE), "--detail-backbone", str(RESNET)
SPOT = np.s_[8:20, 36:48]


def tiny_backbone(folder, seed=0):
    """An untrained DINOv2: random features still tell colours and patterns apart."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 7}
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = transformers.Dinov2Model(transformers.Dinov2Config(image_size=14, **sizes))
    model.save_pretrained(folder)
    return folder


def tiny_resnet(folder, seed=0):
    """An untrained ResNet's first two stages, named as timm names them."""
    rng, weights = np.random.default_rng(seed), {}
    layers = [
        ("conv1", "bn1", 4, 3, 7),
        ("layer2.0.downsample.0", "layer2.0.downsample.1", 8, 4, 1),
    ]
    for block, inputs, outputs in [("layer1.0", 4, 4), ("layer2.0", 4, 8)]:
        layers.append((f"{block}.conv1", f"{block}.bn1", outputs, inputs, 3))
        layers.append((f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3))
    for name, norm, outputs, inputs, size in layers:
        weights[f"{name}.weight"] = rng.normal(0, 1 / size, (outputs, inputs, size, size))
        for part in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{part}"] = rng.uniform(0.5, 1.5, outputs)
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: w.astype("f4") for name, w in weights.items()}, folder / "model.safetensors")
    return folder


def picture(product, seed, defective=False):
    """[SIDE, SIDE, 3]: stripes in the product's own colour and direction, with a little noise."""
    rows, columns = np.indices((SIDE, SIDE))
    along, colour = {
        "red": (rows, (190, 70, 60)),
        "blue": (columns, (50, 80, 200)),
        "green": (rows + columns, (40, 190, 70)),
    }[product]
    noise = np.random.default_rng(seed).normal(0, 3, (SIDE, SIDE, 3))
    pixels = (colour + 25 * np.sin(along / 3)[..., None] + noise).astype(np.uint8)
    if defective:
        pixels[SPOT] = (255, 255, 200)
    return pixels


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def spot_mask():
    mask = np.zeros((SIDE, SIDE), np.uint8)
    mask[SPOT] = 255
    return mask


def write_good(folder, product="red", count=12, start=0):
    return [save(folder / f"{n:03}.png", picture(product, start + n)) for n in range(count)]


def write_mvtec(folder, product="red", good=12):
    write_good(folder / "train" / "good", product, good)
    write_good(folder / "test" / "good", product, 4, start=1000)
    for n in range(4):
        save(folder / "test" / "spot" / f"{n:03}.png", picture(product, 2000 + n, defective=True))
        save(folder / "ground_truth" / "spot" / f"{n:03}_mask.png", spot_mask())
    return folder


def quick_fit(root, **settings):
    pytest.importorskip("transformers")
    tiny = {"backbone": BACKBONE, "detail_backbone": RESNET}
    return Scenario.from_folder(root, **QUICK | tiny | settings)
