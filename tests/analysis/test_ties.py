"""Answers do not depend on the payoffs' units, and ties are judged by rounding alone."""

import numpy as np
import pytest
from hypothesis import given

import maetad_env
from example_games import MATCHING_PENNIES, all_profiles, random_payoffs, real_game, seeds
from maetad_env import analysis
from maetad_env.analysis.payoff_game import deviations_and_errors
from maetad_env.detector import network
from maetad_env.game import ties
from support import started

DILEMMA = np.array([[3, 0], [5, 1]])
UTILITIES = ["own", "marginal", "team", 0.5]


def verdicts(payoffs):
    report = analysis.potential_report(payoffs)
    n_agents, n_actions = report.optimum.size, len(payoffs[0])
    profiles = all_profiles(n_agents, n_actions)[:30]
    return (
        analysis.pure_equilibria(payoffs).tolist(),
        report.equilibria.tolist(),
        report.improvement.reaching_share,
        report.has_improvement_cycle,
        report.algorithm_1.settling_share,
        analysis.sampled_report(payoffs, samples=1, starts=3).equilibria.tolist(),
        [analysis.nash_conv(payoffs, profile) == 0 for profile in profiles],
        [analysis.nash_conv(payoffs, np.eye(n_actions)[profile]) == 0 for profile in profiles],
    )


def potential_game(seed, whole=False):
    """Each agent gets a common potential, and a term that its own action cannot change."""
    rng = np.random.default_rng(seed)
    terms = rng.integers(-9, 9, (4, 3, 3, 3)) if whole else rng.normal(size=(4, 3, 3, 3))
    return np.array([terms[3] + terms[i].take([0], i) for i in range(3)])


@given(seeds)
def test_a_positive_affine_change_of_one_agents_payoffs_changes_no_verdict(seed):
    payoffs, rng = random_payoffs(seed).round(2), np.random.default_rng(seed)
    scale = 10.0 ** rng.uniform(-30, 30)
    changed = payoffs.copy()
    agent = rng.integers(len(payoffs))
    changed[agent] = scale * payoffs[agent] + scale * rng.choice([-1e12, 0, 0.3, 1e6])
    assert verdicts(changed) == verdicts(payoffs)


@given(seeds)
def test_a_forbidden_action_changes_no_equilibrium(seed):
    payoffs = random_payoffs(seed).astype([np.float32, np.float64][seed % 3 == 0])
    widened = np.pad(payoffs, [(0, 0)] + [(0, 1)] * len(payoffs), "edge")
    for agent, paid in enumerate(widened):
        np.moveaxis(paid, agent, 0)[-1] = -1e30
    assert analysis.pure_equilibria(widened).tolist() == analysis.pure_equilibria(payoffs).tolist()
    mixed = np.random.default_rng(seed).dirichlet(np.ones(payoffs.shape[1]), len(payoffs))
    expected = analysis.nash_conv(payoffs, mixed)
    assert analysis.nash_conv(widened, np.pad(mixed, [(0, 0), (0, 1)])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("offset", "dtype"),
    [(10**6, "float32"), (10**14, "float64"), (2**53 - 8, "int64"), (100, "uint8")],
)
def test_an_offset_changes_nothing_that_the_number_type_resolves(offset, dtype):
    dilemma, pennies = (
        (np.array(game) + offset).astype(dtype) for game in ([DILEMMA, DILEMMA.T], MATCHING_PENNIES)
    )
    assert analysis.pure_equilibria(dilemma).tolist() == [[1, 1]]
    assert analysis.potential_report(dilemma).is_exact
    report = analysis.potential_report(pennies)
    assert report.four_cycle.gain == analysis.sampled_report(pennies).four_cycle.gain == 8
    assert report.projection.distance == pytest.approx(1)
    assert analysis.nash_conv(pennies, [[0.5, 0.5], [0.8, 0.2]]) == pytest.approx(0.6)
    assert analysis.sampled_nash_conv(pennies, [[1, 0], [1, 0]]).estimate == 2


@given(seeds)
def test_rounding_does_not_disprove_a_potential(seed):
    payoffs = potential_game(seed)
    for game in (
        payoffs,
        1e-20 * payoffs,
        payoffs + 1e9,
        (payoffs + 1000).astype(np.float32),
        [payoffs[0].astype(np.float32), payoffs[1], payoffs[2].astype(np.float16)],
    ):
        report = analysis.potential_report(game)
        assert report.is_exact and report.projection.distance == 0
        assert analysis.sampled_report(game, samples=20, starts=1).four_cycle is None


@given(seeds)
def test_the_smallest_flaw_disproves_it_beside_huge_payoffs(seed):
    for payoffs, flaw in (
        (potential_game(seed, whole=True) * 10**13, 1),
        (potential_game(seed), 1e-9),
    ):
        assert analysis.potential_report(payoffs).is_exact
        payoffs[0, 2] -= 10**14
        payoffs[1, 0, 0, 0] += flaw
        assert analysis.potential_report(payoffs).four_cycle.gain == pytest.approx(flaw, rel=1e-3)


def test_each_agent_is_judged_in_its_own_number_type():
    nearly = np.array([[1, 1], [1 + 1e-7, 1 + 1e-7]])
    equilibria = analysis.pure_equilibria([nearly.astype(np.float32), nearly.T])
    assert equilibria.tolist() == [[0, 1], [1, 1]]
    assert len(analysis.pure_equilibria([[0.1 + 0.2, 0.3]])) == 2


def test_whole_numbers_that_float64_cannot_hold_are_refused():
    with pytest.raises(ValueError, match=r"payoffs\[0\]\[0, 0\].*common offset"):
        analysis.pure_equilibria([DILEMMA + 10**18, DILEMMA.T])
    assert analysis.pure_equilibria([[np.iinfo(np.int64).min, 0, 1]]).tolist() == [[2]]


def test_payoffs_that_cancel_give_no_price_of_anarchy():
    payoffs = np.array([np.full((2, 2), 0.3), np.full((2, 2), -0.1 - 0.2)])
    assert analysis.potential_report(payoffs).price_of_anarchy is None


def test_the_export_keeps_every_digit(tmp_path):
    analysis.write_nfg([[2**60, 3]], tmp_path / "game.nfg")
    assert (tmp_path / "game.nfg").read_text().split()[-2:] == [str(2**60), "3"]


def test_a_tied_agent_stays_and_a_beaten_one_takes_the_first_best():
    deviations = np.array([[1, 1 - 1e-9, 0], [0, 1 - 1e-9, 1], [0, 1, 2]])
    profiles = np.array([[1, 0, 1], [2, 2, 2]])
    batch = np.array([deviations] * 2)
    assert ties.best_responses(batch, profiles, 1e-8).tolist() == [[1, 1, 2], [0, 2, 2]]
    assert ties.gains(batch, profiles, 1e-8).tolist() == [[0, 1, 1], [1, 0, 0]]


def test_a_size_is_raised_to_its_lines_median_but_not_by_a_stray_reading():
    data = np.array([[0, 9999, -2, 1, 3, 7], [5, 4, 3, 2, 1, 0]])[..., None, None]
    line = np.array([[0, 1, 0, 1, 0, 2], [1, 1, 1, 0, 0, 0]])
    assert ties.reading_sizes(data, line).tolist() == [[2, 9999, 2, 1, 3, 7], [5, 4, 4, 2, 1, 1]]


@pytest.mark.parametrize("agents_per_problem", [2, 4, 16])
def test_the_bound_holds_against_a_float64_detector(agents_per_problem):
    for seed in range(10):
        env = started(seed, agents_per_problem=agents_per_problem)
        game, bank = env.game, env.scenario.bank
        profile = env.profile if seed % 2 else game.truth
        x, observed = game.inputs(profile)
        weights = {name: w[game.problem_served].astype(float) for name, w in bank.weights.items()}
        arguments = x[:, None].astype(float), observed[:, None, :, None].astype(float)
        output = network.forward(bank.settings, weights, bank.visible, *arguments)[profile, 0]
        exact = -(np.square(output - game.data).sum(-1) * game.positions).sum(-1)
        errors = ties.detector_error(exact, ties.reading_sizes(game.data, game.line))
        assert np.median(errors / -exact) < 1e-4
        agents = range(game.n_agents)
        for paid in (
            game.utilities(profile),
            game.deviations(profile)[agents, profile],
            game.group_utilities(profile == profile[:, None])[agents, profile, agents],
        ):
            assert (np.abs(paid - exact) <= errors).all()


@pytest.mark.parametrize("utility", UTILITIES)
def test_two_ways_to_compute_a_gain_differ_by_less_than_its_error(utility):
    game = real_game(utility=utility)
    table = analysis.PayoffGame(analysis.payoffs(game))
    for profile in all_profiles(6, 3)[::37]:
        deviations, errors = deviations_and_errors(game, profile)
        gap = deviations - table.deviations(profile)
        here = range(6), profile
        assert (np.abs(gap - gap[here][:, None]) <= errors + errors[here][:, None]).all()


@pytest.fixture(scope="module")
def one_class_far_away():
    rng, labels = np.random.default_rng(0), np.repeat(range(3), 60)
    samples = rng.normal(size=(3, 8, 3))[labels] + 0.2 * rng.normal(size=(180, 8, 3))
    samples[labels == 2] += 1000
    return maetad_env.Scenario.from_arrays(samples, labels, steps=100)


@pytest.mark.parametrize("utility", UTILITIES)
def test_a_far_class_hides_no_other_agents_gain(one_class_far_away, utility):
    game = started(0, scenario=one_class_far_away, agents_per_problem=2, utility=utility).game
    report = analysis.potential_report(game)
    found = analysis.pure_equilibria(game).tolist()
    assert (
        found
        == report.equilibria.tolist()
        == analysis.pure_equilibria(analysis.payoffs(game)).tolist()
    )
    assert found == [
        each.tolist() for each in all_profiles(6, 3) if not analysis.nash_conv(game, each)
    ]
    assert report.is_exact == (utility in ("marginal", "team"))
    assert not report.influence.is_symmetric
