"""A detector does not depend on units, stray readings or how gaps are written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from maetad_env import MAETAD, Scenario
from maetad_env.scenarios import find_scenario
from maetad_env.scenarios.rebuild import CLASSES, digit_patches
from maetad_env.units import Units, strays

seeds = st.integers(0, 10**6)


def machine(rows, seed=0):
    rng = np.random.default_rng(seed)
    mean, loading = rng.normal(size=(8, 3)), 0.4 * rng.normal(size=(8, 3))
    return mean + rng.normal(size=(rows, 1, 1)) * loading + 0.2 * rng.normal(size=(rows, 8, 3))


def auroc(train, test, shift=2.5):
    test = test.copy()
    test[::2, 3, 1] += shift
    scores = MAETAD(steps=150).fit(train).score(test).max(1)
    return roc_auc_score(np.arange(len(test)) % 2 == 0, scores)


@settings(max_examples=10)
@given(seeds, st.sampled_from([(3,), (8, 1), (8, 3)]))
def test_scores_are_the_same_in_any_units(seed, shape):
    rng, samples = np.random.default_rng(seed), machine(60, seed)
    samples[:, 0, 0], samples[50:, 0, 0] = 2, 3
    scale = 10 ** rng.uniform(-9, 6, shape)
    offset = scale * 10 ** rng.uniform(0, 6, shape)
    plain, other = (MAETAD(steps=10).fit(x[:50]) for x in (samples, samples * scale + offset))
    np.testing.assert_allclose(other.score(samples * scale + offset), plain.score(samples), 0.01)
    converted = (other.reconstruct(samples * scale + offset) - offset) / scale
    np.testing.assert_allclose(converted, plain.reconstruct(samples), atol=1e-3)


@given(seeds, st.sampled_from([8, 20, 60, 2000]), st.sampled_from([9999, -1e12]), st.booleans())
def test_a_stray_reading_changes_the_units_as_a_gap_would(seed, rows, value, constant):
    samples = machine(rows, seed)
    if constant:
        samples[:, 2, 1] = 7
    clean = Units.of(samples[1:])
    samples[0, 2, 1] = value
    units = Units.of(samples)
    assert strays(samples)[0, 2, 1]
    assert units.scale[2, 1] <= 2 * np.ptp(samples[1:, 2, 1])
    assert (units.scale[2, 1] <= 0) == (clean.scale[2, 1] == 0) == constant


@pytest.mark.parametrize(("rows", "count"), [(30, 1), (30, 3), (300, 1), (300, 45), (3000, 20)])
@pytest.mark.parametrize("position", [2, 3])
def test_stray_readings_do_not_blind_the_detector(rows, count, position):
    samples = machine(rows + 100)
    samples[:count, position, 1] = 9999
    assert auroc(samples[:rows], samples[rows:]) > 0.97


@pytest.mark.parametrize("rows", [40, 100, 1000])
def test_strays_need_not_repeat_a_value(rows):
    samples = machine(rows + 100)
    samples[: rows // 20, 3, 1] = np.random.default_rng(0).uniform(1e3, 1e5, rows // 20)
    assert auroc(samples[:rows], samples[rows:]) > 0.97


def test_a_rare_mode_of_operation_is_not_stray():
    rng = np.random.default_rng(0)
    running = rng.random(1000) < 0.1
    speed, valve = np.where(running, 3000, 0) + rng.normal(size=1000), 1.0 * running
    assert not strays(np.stack([speed, valve], 1)).any()


@pytest.mark.parametrize(("level", "move"), [(0, 1e-9), (5, 1), (1e4, -1)])
@pytest.mark.parametrize("stray", [False, True])
def test_a_constant_that_moves_is_an_anomaly(level, move, stray):
    samples = machine(200)
    samples[:, 3, 1] = level
    samples[0, 3, 1] += 9999 * stray
    assert auroc(samples[:100], samples[100:], move) > 0.99


@given(seeds, st.sampled_from([0, -3, 1e4]), st.booleans())
def test_rare_events_convert_back(seed, level, stray):
    rng, samples = np.random.default_rng(seed), machine(300, seed)
    samples[:, :4] = level + (rng.random((300, 4, 3)) < 0.01) * rng.integers(-5, 9, (300, 4, 3))
    samples[0, 0, 0] += 9999 * stray
    units = Units.of(samples)
    np.testing.assert_allclose(units.from_game(units.to_game(samples)), samples, 1e-6, 1e-3)


def test_a_scenario_keeps_events_that_its_train_split_lacks(tmp_path):
    samples = machine(60)
    samples[:, 0] = 0
    samples[[3, 50], 0, 0], samples[[40, 50], 0, 1] = (1, 4), (2, 7)
    splits = np.repeat(["train", "val", "test"], [40, 10, 10])
    Scenario.from_arrays(samples, np.arange(60) % 2, splits=splits, steps=1).save(tmp_path / "s")
    scenario = Scenario.load(tmp_path / "s")
    np.testing.assert_allclose(scenario.units.from_game(scenario.samples), samples, atol=1e-4)


def test_a_burst_scores_above_the_usual_rare_event():
    samples = machine(400)
    samples[:, 3, 1] = np.arange(400) % 80 == 0
    detector = MAETAD(steps=50).fit(samples)
    samples[:3, 3, 1] = 0, 1, 200
    rest, event, burst = detector.score(samples[:3])[:, 3]
    assert 100 * rest < 100 * event < burst


def test_normal_data_scores_about_one_at_every_position():
    samples = machine(1500)
    samples[:, 0] = np.random.default_rng(1).normal(size=(1500, 3))
    samples[:, 1:3] = samples[:, 3:4] * 1000
    detector = MAETAD(steps=300).fit(samples[:1000])
    assert detector.usual_errors.max() > 10 * detector.usual_errors.min()
    np.testing.assert_allclose(detector.score(samples[1000:]).mean(0), 1, atol=0.5)


@pytest.mark.parametrize("hidden", [-9999, np.nan])
@pytest.mark.parametrize("container", [np.ma.array, list])
def test_a_masked_array_is_the_same_as_observed(hidden, container):
    samples = machine(40)
    mask = np.random.default_rng(0).random(samples.shape) < 0.2
    masked, observed = (
        container(np.ma.array(np.where(mask, hidden, samples), mask=mask)),
        ~mask.any(-1),
    )
    expected = MAETAD(steps=5).fit(samples, observed=observed).score(samples, observed)
    np.testing.assert_array_equal(MAETAD(steps=5).fit(masked).score(masked), expected)


@pytest.mark.parametrize("name", CLASSES)
def test_the_pixels_of_the_shipped_scenarios_keep_one_scale(name):
    (samples, labels), shipped = digit_patches(CLASSES[name]), find_scenario(name)
    train = shipped.rows("train")
    samples[train[0], 0, 0] = 9999
    units = Units.of(samples[train], classes=labels[train])
    np.testing.assert_array_equal([units.offset, units.scale], [[0] * 4, [16] * 4])
