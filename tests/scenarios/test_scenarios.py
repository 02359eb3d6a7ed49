import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

import maetad_env
from maetad_baselines import compare
from maetad_env import Scenario
from maetad_env.scenarios import BUILT_IN, SPLITS, find_scenario
from support import started, toy_arrays


@pytest.fixture(scope="module")
def toy():
    return Scenario.from_arrays(*toy_arrays(), steps=150).with_rules(shuffle=True)


@pytest.mark.parametrize("name", BUILT_IN)
def test_splits_share_no_sample_and_games_draw_from_their_own(name):
    scenario = find_scenario(name)
    contents = [{row.tobytes() for row in scenario.samples[scenario.rows(s)]} for s in SPLITS]
    assert len(set.union(*contents)) == sum(map(len, contents))
    for split in SPLITS:
        env = maetad_env.vector_env(50, name, split=split)
        env.reset(seed=0)
        assert np.isin([game.sample_ids for game in env.games], scenario.rows(split)).all()


def test_the_built_in_samples_are_scikit_learns_digits():
    scenario, digits = find_scenario("large"), load_digits()
    np.testing.assert_array_equal(scenario.labels, digits.target)
    np.testing.assert_array_equal(
        16 * scenario.samples[:, 1], digits.images[:, :2, 2:4].reshape(-1, 4)
    )


def test_any_units_and_labels_give_the_same_game(toy):
    samples, labels = toy_arrays()
    odd = samples * [1e-4, 300] + [0.5, -1e6]
    scenario = Scenario.from_arrays(odd.tolist(), np.array(["a", "b", "é"])[labels], steps=150)
    assert scenario.problems == ("a", "b", "é")
    np.testing.assert_allclose(scenario.samples, toy.samples, atol=1e-5)
    np.testing.assert_allclose(scenario.units.from_game(scenario.samples)[..., 1], odd[..., 1])
    result = compare("best-response", scenario=scenario, agents_per_problem=2, episodes=20)
    assert result.estimate("best-response", "matched").value > 0.95


def test_positions_in_different_units_all_count():
    samples, labels = toy_arrays(features=1)
    sensors = samples * [[1e4], [1], [1], [0.01], [1], [1]] + [[1e7], [0], [0], [0], [-300], [0]]
    scenario = Scenario.from_arrays(sensors, labels, steps=1)
    assert (scenario.samples.std(0) > 0.15).all()
    np.testing.assert_allclose(scenario.units.from_game(scenario.samples), sensors, 1e-5, 1e-5)


def test_splits_follow_the_seed():
    splits = [Scenario.from_arrays(*toy_arrays(), steps=1, seed=s).splits for s in (0, 0, 1)]
    assert np.array_equal(splits[0], splits[1]) and not np.array_equal(splits[0], splits[2])


def test_a_detector_that_can_copy_breaks_the_game():
    from maetad_env.scenarios.rebuild import digit_patches

    plain = Scenario.from_arrays(*digit_patches((0, 1, 2)), architecture="plain", steps=500)
    matched = [
        compare("best-response", scenario=one, episodes=30).estimate("best-response", "matched")
        for one in (plain, "digits")
    ]
    assert matched[0].high < matched[1].low - 0.1


def test_a_saved_scenario_plays_the_same(toy, tmp_path):
    folder = tmp_path / "my scénario"
    find_scenario("digits").save(folder)
    toy.save(folder)
    assert len(list(folder.iterdir())) == 2
    loaded = Scenario.load(folder)
    assert (loaded.name, loaded.problems, loaded.rules) == (toy.name, toy.problems, toy.rules)
    assert loaded.origin == toy.origin and loaded.origin["seed"] == 0
    envs = [started(scenario=one, split="test") for one in (toy, folder, str(folder))]
    for env in envs:
        np.testing.assert_array_equal(
            env.game.deviations(env.profile), envs[0].game.deviations(env.profile)
        )


@pytest.mark.parametrize("failing_write", [0, 1])
def test_a_failed_save_keeps_the_earlier_scenario(toy, tmp_path, monkeypatch, failing_write):
    toy.save(tmp_path)
    writes = iter(range(2))

    def full_disk(descriptor):
        if next(writes) == failing_write:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        find_scenario("digits").save(tmp_path)
    assert Scenario.load(tmp_path).name == toy.name
    assert not list(tmp_path.glob(".*"))


@given(
    pattern=st.sampled_from(["*.json", "*.safetensors"]),
    where=st.floats(0, 0.99),
    cut=st.booleans(),
)
def test_a_truncated_or_altered_file_is_refused_by_name(toy, tmp_path_factory, pattern, where, cut):
    folder = tmp_path_factory.mktemp("damaged")
    toy.save(folder)
    (path,) = folder.glob(pattern)
    content = bytearray(path.read_bytes())
    index = int(where * len(content))
    content[index] ^= 0x41
    path.write_bytes(content[:index] if cut else content)
    with pytest.raises(ValueError, match=f"{folder.name}.* is damaged"):
        Scenario.load(folder)


def test_a_newer_format_a_missing_file_and_a_huge_claim_are_refused(toy, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no scenario\.json"):
        Scenario.load(tmp_path)
    toy.save(tmp_path)
    (arrays,) = tmp_path.glob("*.safetensors")
    claim = json.dumps({"x": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}})
    arrays.write_bytes(len(claim).to_bytes(8, "little") + claim.encode())
    with pytest.raises(ValueError, match="damaged"):
        Scenario.load(tmp_path)
    arrays.unlink()
    with pytest.raises(ValueError, match="safetensors is missing"):
        Scenario.load(tmp_path)
    (tmp_path / "scenario.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        Scenario.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (np.where(x > 1, np.nan, x), y), r"samples\[\d+, \d+, \d+\] is nan"),
        (lambda x, y: (x[..., 0], y), r"shape \[n, L, d\]"),
        (lambda x, y: (x[:, :1], y), "number of positions"),
        (lambda x, y: (x.astype(str), y), "real numbers"),
        (lambda x, y: (x, y[1:]), r"labels must have shape \[120\]"),
        (lambda x, y: (x, 0 * y), "one class"),
        (lambda x, y: (x, np.where(y, y, np.nan)), "needs a label"),
        (lambda x, y: (x[38:], y[38:]), "class 0 has 2 samples"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        Scenario.from_arrays(*change(*toy_arrays()))
