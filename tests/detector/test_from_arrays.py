"""`Scenario.from_arrays` on data with strays, gaps, copies, far classes and given splits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from maetad_env import Scenario
from maetad_env.detector import training
from maetad_env.scenarios import SPLITS
from support import toy_arrays


def far_class(samples, labels):
    samples[labels == 2] -= 1e4


def far_in_one_feature(samples, labels):
    samples[labels == 2, :, 1] += 1e4


def one_small_position(samples, labels):
    samples[:, 3] *= 1e-3


def a_stray_in_each_class(samples, labels):
    samples[::40, 3, 1] = 9999


@pytest.mark.parametrize(
    "spoil", [far_class, far_in_one_feature, one_small_position, a_stray_in_each_class]
)
def test_every_classs_detector_finds_a_fault(spoil):
    samples, labels = toy_arrays()
    splits = np.tile(["train"] * 24 + ["test"] * 16, 3)
    faulty = (splits == "test") & (np.arange(120) % 2 == 0)
    samples[faulty, 3, 1] += 1
    spoil(samples, labels)
    scenario = Scenario.from_arrays(samples, labels, splits=splits, steps=150)
    for k, detector in enumerate(scenario.detectors):
        rows = (labels == k) & (splits == "test")
        assert roc_auc_score(faulty[rows], detector.score(scenario.samples[rows]).max(1)) > 0.95


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_copies_of_a_row_stay_in_one_split_even_under_another_label(seed):
    rng, (samples, labels) = np.random.default_rng(seed), toy_arrays(per_class=12)
    rows = rng.permutation(np.repeat(range(36), rng.integers(1, 6, 36)))
    labels = np.where(rng.random(len(rows)) < 0.05, 2, labels[rows])
    splits = Scenario.from_arrays(samples[rows], labels, steps=1, seed=seed).splits
    assert len(set(zip(rows, splits, strict=True))) == 36
    assert len(set(zip(labels, splits, strict=True))) == 9


def test_what_lies_in_a_gap_changes_nothing_and_gaps_are_saved(tmp_path):
    samples, labels = toy_arrays()
    observed = np.random.default_rng(0).random(samples.shape[:2]) < 0.7
    hidden = np.broadcast_to(~observed[..., None], samples.shape)
    plain = Scenario.from_arrays(
        np.where(hidden, np.nan, samples), labels, observed=observed, steps=100
    )
    Scenario.from_arrays(np.ma.array(samples, mask=hidden), labels, steps=100).save(tmp_path / "s")
    masked = Scenario.load(tmp_path / "s")
    assert masked.bank.same_as(plain.bank) and np.array_equal(masked.observed, observed)
    np.testing.assert_array_equal(masked.samples, plain.samples)
    assert np.abs(plain.units.from_game(plain.samples) - samples)[hidden].mean() < 0.15


def test_given_splits_are_kept_and_only_the_train_split_is_learned():
    samples, labels = toy_arrays()
    splits = np.tile(np.repeat(SPLITS, [20, 10, 10]), 3)
    first = Scenario.from_arrays(samples, labels, splits=splits, steps=5)
    samples[splits != "train"] *= 3
    assert Scenario.from_arrays(samples, labels, splits=splits, steps=5).bank.same_as(first.bank)
    np.testing.assert_array_equal(first.rows("val"), np.flatnonzero(splits == "val"))


def test_large_detectors_train_a_few_at_a_time_and_keep_their_order(monkeypatch):
    sizes, train = [], training.train_detectors
    monkeypatch.setattr(
        training,
        "train_detectors",
        lambda sets, *rest: sizes.append(len(sets)) or train(sets, *rest),
    )
    samples, labels = toy_arrays(classes=5, per_class=6, positions=256)
    scenario = Scenario.from_arrays(samples, labels, steps=1)
    assert sizes == [2, 2, 1]
    errors = [
        np.square(one.reconstruct(scenario.samples) - scenario.samples).sum((1, 2))
        for one in scenario.detectors
    ]
    np.testing.assert_array_equal(np.argmin(errors, 0), labels)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: {"splits": ["train"] * 119 + ["tset"]}, "unknown split 'tset'"),
        (lambda x, y: {"splits": ["train"]}, r"splits must have shape \[120\]"),
        (lambda x, y: {"splits": np.where(y == 1, "test", "train")}, "class 1 has no observed"),
        (lambda x, y: {"observed": np.ones((120, 5))}, r"observed must have shape \[120, 6\]"),
        (lambda x, y: {"labels": np.ma.masked_equal(y, 2)}, r"labels\[80\] is None"),
        (lambda x, y: {"samples": x[y * 40]}, "class 0 has 1 samples, not counting copies"),
        (lambda x, y: {"samples": x + 1e12 * (y == 2)[:, None, None]}, "class 2 lies so far"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    samples, labels = toy_arrays()
    with pytest.raises(ValueError, match=message):
        Scenario.from_arrays(**{"samples": samples, "labels": labels} | change(samples, labels))
