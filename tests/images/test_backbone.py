"""Tile features against the libraries' own models, and the made-up defects."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from scipy import ndimage
from torch.nn import functional

from image_support import BACKBONE, RESNET, picture
from maetad_env.data_kind import join_cells
from maetad_env.images.backbone import Backbone, normalised
from maetad_env.images.detail import DetailNetwork
from maetad_env.images.synthetic import spoil
from maetad_env.images.tiles import split_tiles

transformers = pytest.importorskip("transformers")
TILES = np.random.default_rng(0).integers(256, size=(5, 28, 28, 3), dtype=np.uint8)


@pytest.mark.parametrize("canvas", [1, 4])
@torch.no_grad()
def test_a_tile_is_embedded_as_the_middle_of_its_canvas(canvas):
    model = transformers.AutoModel.from_pretrained(BACKBONE).eval()
    margin = 2 * (canvas - 1)
    tokens = model.embeddings(functional.pad(normalised(TILES), [7 * margin] * 4))
    middle = 1 + np.arange((4 * canvas) ** 2).reshape(4 * canvas, -1)[margin:, margin:][:4, :4]
    hidden = model.encoder.layer[0](tokens[:, [0, *middle.ravel()]])[:, 1:]
    expected = functional.normalize(hidden - hidden.mean(-1, keepdim=True), dim=-1)
    found = Backbone(BACKBONE, 1, None, canvas=canvas).embed(TILES)
    np.testing.assert_allclose(found.reshape(5, 16, -1), expected, atol=5e-3)


@torch.no_grad()
def test_the_detail_network_equals_transformers_resnet():
    sizes = {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1], "layer_type": "basic"}
    model = transformers.ResNetModel(transformers.ResNetConfig(**sizes)).eval()
    parts = {
        "conv1": model.embedder.embedder.convolution,
        "bn1": model.embedder.embedder.normalization,
    }
    blocks = [stage.layers[0] for stage in model.encoder.stages]
    for stage, block in enumerate(blocks, 1):
        for n, layer in enumerate(block.layer, 1):
            parts[f"layer{stage}.0.conv{n}"] = layer.convolution
            parts[f"layer{stage}.0.bn{n}"] = layer.normalization
    parts["layer2.0.downsample.0"] = blocks[1].shortcut.convolution
    parts["layer2.0.downsample.1"] = blocks[1].shortcut.normalization
    for key, weight in load_file(RESNET / "model.safetensors").items():
        layer, _, name = key.rpartition(".")
        getattr(parts[layer], name).copy_(weight)
    pixels = normalised(TILES.repeat(2, 1).repeat(2, 2)[:, :32, :32])
    stages = model(pixels, output_hidden_states=True).hidden_states[1:]
    pooled = [functional.normalize(functional.adaptive_avg_pool2d(s, 2), dim=1) for s in stages]
    expected = torch.cat(pooled, 1).flatten(2).mT / 2**0.5
    np.testing.assert_allclose(DetailNetwork(str(RESNET))(pixels, 2), expected, atol=1e-4)


def test_no_tile_changes_the_features_of_another():
    backbone = Backbone(BACKBONE, 2, RESNET)
    together = backbone.embed(TILES)
    np.testing.assert_allclose(backbone.embed(TILES[2:3])[0], together[2], atol=1e-5)
    assert np.linalg.norm(together, axis=-1).max() <= 1 + 1e-5


@given(st.integers(0, 999))
def test_made_up_defects_are_marked_where_the_pixels_changed(seed):
    good = split_tiles(picture("red", seed).repeat(2, 0).repeat(2, 1))
    spoiled, masks = spoil(good, np.random.default_rng(seed))
    change, mask = (
        join_cells(np.abs(spoiled - good.astype(int)).mean(-1)[None])[0],
        join_cells(masks[None])[0],
    )
    assert mask[change > 60].all() or mask[change > 60].mean() > 0.95
    assert ndimage.maximum_filter(change > 0, 7)[mask].mean() > 0.95
