import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from maetad_env import MAETAD, DetectorSettings
from maetad_env.detector import DetectorBank, network
from maetad_env.detector.loss import hypersphere_loss
from maetad_env.scenarios import find_scenario
from support import toy_arrays


def random_bank(seed, count=1, **settings):
    shape = DetectorSettings(**settings)
    rng = np.random.default_rng(seed)
    each = [network.initial_weights(shape, 6, 2, rng) for _ in range(count)]
    return DetectorBank.from_weights(shape, {k: np.stack([w[k] for w in each]) for k in each[0]})


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3), st.sampled_from([1, 1e6]))
def test_no_weights_let_a_position_reach_its_own_reconstruction(seed, depth, heads, size):
    rng = np.random.default_rng(seed)
    detector = MAETAD.from_bank(random_bank(seed, depth=depth, heads=heads), 0)
    x, observed = rng.normal(size=(4, 6, 2)), rng.random((4, 6)) < 0.7
    position = seed % 6
    observed[:, position] = True
    noisy = x.copy()
    noisy[:, position] = size * rng.normal(size=(4, 2))
    before, after = (detector.reconstruct(one, observed)[:, position] for one in (x, noisy))
    np.testing.assert_array_equal(before, after)


def test_a_shipped_detector_ignores_noise_at_a_position_but_uses_it_elsewhere():
    scenario = find_scenario("digits")
    x = scenario.samples[scenario.labels == 1][:20]
    noisy = x.copy()
    noisy[:, 5] = np.random.default_rng(0).random((20, 4))
    change = scenario.detectors[1].reconstruct(noisy) - scenario.detectors[1].reconstruct(x)
    assert not change[:, 5].any()
    assert np.abs(change[:, 6]).mean() > 1e-3


def test_the_plain_autoencoder_copies_noise():
    noise = np.random.default_rng(0).normal(size=(300, 6, 2))
    errors = {}
    for kind in ("plain", "blind-spot"):
        output = MAETAD(architecture=kind, steps=200).fit(noise[:200]).reconstruct(noise[200:])
        errors[kind] = np.square(output - noise[200:]).sum(-1).mean()
    assert errors["plain"] < 0.4
    assert errors["blind-spot"] > 1.8


def test_the_forward_pass_is_attention_as_torch_computes_it():
    bank = random_bank(1, heads=2)
    w = {name: torch.tensor(weight[0]).squeeze(0) for name, weight in bank.weights.items()}
    x, observed = torch.randn(6, 2), torch.tensor([1, 1, 0, 1, 0, 1], dtype=torch.bool)
    tokens = torch.cat([torch.tanh(x @ w["embed"] + w["embed_bias"]), torch.zeros(1, 16)])
    allowed = torch.cat([observed & ~torch.eye(6, dtype=bool), torch.ones(6, 1, dtype=bool)], 1)
    heads = [
        torch.nn.functional.scaled_dot_product_attention(q, tokens, tokens, allowed, scale=1)
        for q in (w["queries"] @ w["0.query_key"]).chunk(2, -1)
    ]
    state = w["queries"] + torch.cat(heads, -1) @ w["0.value_out"]
    state = state + (state @ w["0.expand"] + w["0.expand_bias"]).relu() @ w["0.contract"]
    ours = MAETAD.from_bank(bank, 0).reconstruct(x[None], observed[None])[0]
    np.testing.assert_allclose(ours, state @ w["head"] + w["head_bias"], atol=1e-5)


@pytest.mark.parametrize(("count", "passes"), [(3, 2), (2, 900), (700, 1)])
def test_stacking_chunking_and_torch_change_nothing(count, passes):
    bank, rng = random_bank(2, count), np.random.default_rng(0)
    x = rng.normal(size=(count, passes, 6, 2)).astype(np.float32)
    observed = (rng.random((count, passes, 6, 1)) < 0.6).astype(np.float32)
    on_torch = bank.converted(torch.tensor)(torch.tensor(x), torch.tensor(observed))
    np.testing.assert_allclose(bank(x, observed), on_torch, atol=1e-5)
    alone = MAETAD.from_bank(bank, count - 1).reconstruct(x[-1], observed[-1, ..., 0])
    np.testing.assert_allclose(alone, on_torch[-1], atol=1e-5)


def test_the_loss_is_equation_1_and_stays_finite():
    errors = torch.tensor([0.01, 0.5, 3.0], dtype=torch.float64)
    torch.testing.assert_close(hypersphere_loss(errors, torch.zeros(3)), errors)
    expected = -torch.log(1 - torch.exp(-errors))
    torch.testing.assert_close(hypersphere_loss(errors, torch.ones(3)), expected)
    extreme = torch.tensor([0.0, 1e-30, 1e30] * 2, requires_grad=True)
    loss = hypersphere_loss(extreme, torch.tensor([0.0] * 3 + [1.0] * 3))
    loss.sum().backward()
    assert loss.isfinite().all() and extreme.grad.isfinite().all()


def test_labelled_anomalies_are_not_learned_as_normal():
    samples, _ = toy_arrays(classes=1, per_class=200)
    labels = np.zeros((200, 6), bool)
    labels[:100, 2] = True
    samples[labels] += 1.5
    told = MAETAD(steps=200).fit(samples, labels).score(samples)[:, 2]
    untold = MAETAD(steps=200).fit(samples).score(samples)[:, 2]
    assert told[:100].mean() > 10 * told[100:].mean()
    assert untold[:100].mean() < 3 * untold[100:].mean()


def test_unobserved_readings_are_ignored_and_get_no_score():
    samples, _ = toy_arrays(classes=1)
    observed = np.random.default_rng(0).random(samples.shape[:2]) < 0.7
    observed[0] = False
    gaps = np.where(observed[..., None], samples, np.nan)
    scores = [
        MAETAD(steps=20).fit(x, observed=observed).score(x, observed) for x in (samples, gaps)
    ]
    np.testing.assert_array_equal(*scores)
    np.testing.assert_array_equal(np.isfinite(scores[0]), observed)


def test_fitting_is_seeded_works_without_gradients_and_leaves_global_generators_alone():
    samples, _ = toy_arrays(classes=1)
    before = torch.get_rng_state()
    with torch.inference_mode():
        scores = [MAETAD(steps=5).fit(samples, seed=seed).score(samples) for seed in (0, 0, 1)]
    np.testing.assert_array_equal(scores[0], scores[1])
    assert not np.array_equal(scores[0], scores[2])
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MAETAD(widht=3), "widht.*width"),
        (lambda: MAETAD(architecture="copy"), "blind-spot"),
        (lambda: MAETAD(steps=0), "steps"),
        (lambda: MAETAD().score(np.ones((1, 2, 2))), "call fit"),
        (lambda: MAETAD().fit(np.ones((4, 2))), r"shape \[n, L, d\]"),
        (lambda: MAETAD().fit(np.full((4, 2, 2), np.nan)), "NaN"),
        (lambda: MAETAD().fit(np.ones((4, 2, 2)), labels=np.ones(4)), "labels"),
        (lambda: MAETAD().fit(np.ones((4, 2, 2)), labels=np.ones((4, 2))), "nothing to learn"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        call()
