"""A frozen DINOv2 model that embeds each tile alone, so that no tile leaks into another."""

import hashlib
import os
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from safetensors import SafetensorError
from torch.nn import functional

from maetad_env import checks, storage
from maetad_env.arrays import check_device, to_device, to_numpy
from maetad_env.images.settings import GRID

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
MAX_PATCHES_A_SIDE = 32

_MODEL_TYPES = ("dinov2", "dinov2_with_registers")


def normalised(pixels: np.ndarray, device: str = "cpu") -> torch.Tensor:
    """[n, H, W, 3] bytes as the [n, 3, H, W] input of a model that was trained on ImageNet."""
    scaled = to_device(pixels, device) / 255
    standard = (scaled - scaled.new_tensor(IMAGENET_MEAN)) / scaled.new_tensor(IMAGENET_STD)
    return standard.permute(0, 3, 1, 2)


class Backbone:
    """The first `blocks` blocks of the model with this hub name, or in this folder."""

    def __init__(self, name: storage.PathLike, blocks: int, device: str = "cpu") -> None:
        checks.installed("transformers", "images")
        from transformers import AutoConfig, AutoModel

        self.device = check_device(device)
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else os.fspath(name)
        try:
            config = AutoConfig.from_pretrained(self.name, trust_remote_code=False)
            if config.model_type not in _MODEL_TYPES:
                raise ValueError(f"it is a {config.model_type} model, not DINOv2")
            model = AutoModel.from_pretrained(self.name, use_safetensors=True, dtype=torch.float32)
        except (OSError, ValueError, SafetensorError) as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"cannot load the backbone {self.name!r}: {cause}") from error
        self.patch: int = config.patch_size
        self._layers = torch.nn.ModuleList([model.embeddings, *model.encoder.layer[:blocks]]).eval()
        # Values alone, in any order: releases of transformers rename and reorder the weights.
        digests = sorted(
            hashlib.sha256(to_numpy(w).data).digest() for w in self._layers.parameters()
        )
        self.fingerprint = hashlib.sha256(b"".join(digests)).hexdigest()
        self._layers.to(self.device)

    def check_resolution(self, resolution: int) -> None:
        step = GRID * self.patch
        checks.whole_number("resolution", resolution, step, MAX_PATCHES_A_SIDE * self.patch)
        if resolution % step:
            lower = resolution - resolution % step
            raise ValueError(
                f"resolution must be a multiple of {step}, such as {lower} or {lower + step}, "
                f"not {resolution}"
            )

    @torch.inference_mode()
    def embed(self, tiles: np.ndarray) -> np.ndarray:
        """[n, t, t, 3] bytes to [n, p, p, d]: the mean of the blocks' outputs at unit length."""
        side = tiles.shape[1] // self.patch
        embeddings, *blocks = self._layers
        hidden = embeddings(normalised(tiles, self.device))
        total = torch.zeros_like(hidden)
        for block in blocks:
            hidden = block(hidden)
            total += functional.layer_norm(hidden, hidden.shape[-1:])
        patches = total[:, -(side**2) :] / (len(blocks) * hidden.shape[-1] ** 0.5)
        return to_numpy(patches).reshape(len(tiles), side, side, -1)

    def embed_cached(self, tiles: np.ndarray, cache: storage.PathLike | None) -> np.ndarray:
        """`embed`, through a file named after the pixels and weights."""
        if cache is None:
            return self.embed(tiles)
        digest = hashlib.sha256(f"{self.fingerprint}{tiles.shape}".encode() + tiles.tobytes())
        path = Path(cache).expanduser() / "features-1" / f"{digest.hexdigest()}.safetensors"
        try:
            return safetensors.numpy.load(path.read_bytes())["features"]
        except (FileNotFoundError, SafetensorError):
            features = self.embed(tiles)
            storage.write_bytes(path, safetensors.numpy.save({"features": features}))
            return features
