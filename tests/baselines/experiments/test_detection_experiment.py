"""Table 1: its metrics, its cells, and that the peers' speed-ups change nothing."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from image_support import TINY_OPTIONS, quick_fit, write_mvtec
from maetad_baselines.cli import main
from maetad_baselines.experiments.detection import METHODS, _methods, comparison, speed
from maetad_baselines.experiments.detection._search import NearestNeighbours
from maetad_baselines.experiments.detection._trial import (
    Prediction,
    Trial,
    ap_and_auroc,
    observed_pixels,
)
from maetad_env.images.folders import find_products
from maetad_env.images.memory import farthest_points
from support import run_json


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Trial.read(find_products(write_mvtec(tmp_path_factory.mktemp("red"), good=3))[0])


@pytest.fixture
def peers():
    pytest.importorskip("anomalib", reason='the peers need pip install ".[peers]"')
    from maetad_baselines.experiments.detection import _peers

    return _peers


@given(st.integers(0, 999), st.sampled_from([2, 10, 10_000]))
def test_metrics_equal_scikit_learns_ties_included(seed, levels):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(200) < rng.integers(1, 200)
    scores = (rng.integers(levels, size=200) + labels * (levels // 3)).astype(np.float32)
    expected = average_precision_score(labels, scores), roc_auc_score(labels, scores)
    assert ap_and_auroc(scores, labels) == pytest.approx(100 * np.array(expected))


def test_masks_are_seeded_exact_and_nested(trial):
    half, quarter = trial.observed_tiles(0.5, 0), trial.observed_tiles(0.75, 0)
    assert set(half.sum(1)) == {8}
    assert set(quarter.sum(1)) == {4}
    assert (half >= quarter).all()
    assert len(np.unique(half, axis=0)) == len(half)
    assert np.array_equal(half, trial.observed_tiles(0.5, 0))
    assert not np.array_equal(half, trial.observed_tiles(0.5, 1))


def test_only_what_is_observed_is_scored(trial):
    tiles = trial.observed_tiles(0.75, 0)
    tiles[-1, :8], tiles[-2] = False, True  # one defect is hidden, and one is not
    maps = np.where(observed_pixels(tiles), trial.defects, np.nan).astype(np.float32)
    metrics = trial.measure(tiles, Prediction(maps, np.nanmax(maps, axis=(1, 2))))
    assert set(metrics.values()) == {100}


def test_a_peer_counts_its_better_treatment_and_means_skip_what_is_undefined():
    cells = [("a", "mean", 10), ("a", "blank", 30), ("wood", "mean", 50), ("screw", "mean", None)]
    label = {"method": "padim", "missing": 0.5}
    cells = [label | {"product": p, "gaps": gaps, "metrics": {"ap": ap}} for p, gaps, ap in cells]
    mean = partial(comparison.mean, cells, method="padim", missing=0.5, metric="ap")
    means = {group: mean(names) for group, names in comparison.groups(cells).items()}
    assert means == {"textures": 50, "objects": 30, "not tuned on": 40, "all": 40}
    assert mean(["screw"]) is None


@given(st.integers(0, 999), st.sampled_from([1, 40, 600]))
def test_the_pruned_search_equals_brute_force(seed, size):
    rng = np.random.default_rng(seed)
    rows = torch.tensor(3 + rng.normal(size=(size + 70, 24)) / np.arange(1, 25)).float()
    bank, queries = rows[:size], torch.cat([rows[size:], rows[:1], 5 * rows[-3:]])
    distances, indices = NearestNeighbours(bank, queries[:5])(queries)
    expected = torch.cdist(queries.double(), bank.double()).min(dim=1)
    assert torch.equal(indices, expected.indices)
    np.testing.assert_allclose(distances, expected.values, rtol=1e-4, atol=3e-3)


def test_the_command_caches_cells_and_shows_what_is_undefined(tmp_path, capsys, monkeypatch):
    pytest.importorskip("transformers")
    quick = replace(_methods.IMAGE_DETECTOR, steps=10, prototypes=128)
    monkeypatch.setattr(_methods, "IMAGE_DETECTOR", quick)
    data = tmp_path / "data"
    shutil.rmtree(write_mvtec(data / "carpet", "blue") / "ground_truth")
    shutil.rmtree(write_mvtec(data / "nut") / "test" / "good")
    arguments = ["experiment", "detection", data, "--methods", "maetad", "alone", "nearest"]
    arguments += [
        *TINY_OPTIONS,
        "--resolution",
        56,
        "--synthetic-images",
        4,
        "--out",
        tmp_path / "runs",
    ]
    arguments = [*map(str, arguments), "--cache", str(tmp_path / "cache")]
    assert main([*arguments, "--json", "--plot", str(tmp_path / "ap.png")]) == 0
    cells = json.loads(capsys.readouterr().out)["comparison"]["cells"]
    assert len(cells) == 2 * 3 * 4
    whole = {(c["product"], c["method"]): c["metrics"] for c in cells if c["missing"] == 0}
    assert whole["carpet", "maetad"] == {"pixel_ap": None, "pixel_auroc": None, "image_auroc": 100}
    assert whole["nut", "maetad"]["image_auroc"] is None
    assert min(whole["nut", method]["pixel_auroc"] for method in ("maetad", "nearest")) > 95
    assert (tmp_path / "ap.png").stat().st_size

    assert main(arguments) == 0
    text = capsys.readouterr().out
    assert "n/a / n/a / 100.0" in text and "mean: textures (1)" in text and "Ran 0 jobs" in text
    shutil.copy(data / "nut/train/good/000.png", data / "nut/train/good/001.png")
    assert main(arguments) == 0
    assert "Ran 2 jobs" in capsys.readouterr().out


def test_the_coreset_is_anomalibs(peers):
    from anomalib.models.components import KCenterGreedy

    points = torch.tensor(np.random.default_rng(0).normal(size=(3000, 200))).float()
    sampler = KCenterGreedy(points, 0.1)
    expected = sampler.select_coreset_idxs()
    assert farthest_points(sampler.features, len(expected), expected[0]).tolist() == expected


@pytest.mark.parametrize("name", ["Padim", "Patchcore"])
@pytest.mark.parametrize("missing", [0, 0.5])
def test_a_sped_up_peer_equals_anomalibs_own_model(peers, trial, name, missing):
    peer = getattr(peers, name)()
    peer.fit(trial.good[:2])
    images, tiles = trial.test[-2:], trial.observed_tiles(missing, 0)[-2:]
    ours, observed = peer.predict(images, tiles, np.zeros(3, np.uint8)), observed_pixels(tiles)
    with torch.no_grad():
        theirs = peer.model(peers.normalised(images * observed[..., None]))
    np.testing.assert_allclose(ours.maps[observed], theirs.anomaly_map[:, 0][observed], rtol=1e-3)
    if not missing:
        np.testing.assert_allclose(ours.scores, theirs.pred_score.flatten(), rtol=1e-3)


def test_the_command_runs_every_peer_and_times_them(peers, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(_methods, "IMAGE_DETECTOR", replace(_methods.IMAGE_DETECTOR, steps=2))
    monkeypatch.setattr(_methods, "MISSING", (0.0, 0.5))
    monkeypatch.setattr(speed, "rates", lambda jobs, *_: [job() for job in jobs])
    root = write_mvtec(tmp_path / "red", good=10)
    options = ["experiment", "detection", root, *TINY_OPTIONS, "--out", tmp_path / "runs"]
    options += ["--resolution", 56, "--synthetic-images", 4, "--cache", tmp_path / "cache"]
    cells = run_json(capsys, *options, "--fastflow-steps", 1)["comparison"]["cells"]
    assert {cell["method"] for cell in cells} == {*METHODS}
    found = partial(comparison.mean, cells, ["red"], missing=0.5, metric="pixel_auroc")
    assert min(found("padim"), found("patchcore")) > 80
    quick_fit(root).save(tmp_path / "fitted")
    timed = run_json(capsys, *options, "--speed", tmp_path / "fitted")["speed"]
    assert timed == dict.fromkeys(["maetad", "padim", "patchcore"], 8)
