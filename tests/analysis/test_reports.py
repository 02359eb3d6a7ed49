from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given

from example_games import (
    MATCHING_PENNIES,
    ORDINAL_ONLY,
    PRISONERS_COSTS,
    all_profiles,
    congestion,
    gains_around,
    random_payoffs,
    real_game,
    seeds,
)
from maetad_env import analysis
from maetad_env.game.ties import best_responses


def moves(payoffs):
    """Every (profile, profile, gain) of one agent's move, by plain loops."""
    for profile in all_profiles(*payoffs.shape[:2]):
        before = tuple(profile)
        for agent, action in product(*map(range, payoffs.shape[:2])):
            if action != before[agent]:
                after = (*before[:agent], action, *before[agent + 1 :])
                yield before, after, payoffs[agent][after] - payoffs[agent][before]


def test_a_congestion_game_has_rosenthals_potential():
    costs = np.array([[0, 1, 3, 6, 9], [0, 2, 3, 4, 5], [0, 1, 5, 7, 8]])
    report = analysis.potential_report(congestion(costs, 4))
    loads = [np.bincount(profile, minlength=3) for profile in all_profiles(4, 3)]
    rosenthal = np.array([-costs.cumsum(1)[range(3), load].sum() for load in loads])
    assert report.is_exact and report.four_cycle is None
    np.testing.assert_allclose(report.potential.ravel(), rosenthal - rosenthal.mean(), atol=1e-9)
    assert not report.has_improvement_cycle and report.is_weakly_acyclic


def test_matching_pennies_is_as_far_from_a_potential_as_a_game_can_be():
    report = analysis.potential_report(MATCHING_PENNIES)
    assert not report.is_exact and report.potential is None
    assert report.four_cycle.gain == 8
    assert report.projection.distance == pytest.approx(1)
    assert report.projection.largest_mismatch == pytest.approx(2)
    assert len(report.improvement.cycle) == 4 and not report.is_weakly_acyclic
    assert report.price_of_anarchy is report.price_of_stability is None
    assert report.truth_is_equilibrium is None


def test_an_ordinal_potential_rules_out_cycles_without_being_exact():
    report = analysis.potential_report(ORDINAL_ONLY)
    assert not report.is_exact and report.four_cycle.gain == 1
    assert not report.has_improvement_cycle
    assert report.equilibria.tolist() == [[1, 1]]


def test_prices_are_ratios_of_costs():
    dilemma = analysis.potential_report(PRISONERS_COSTS)
    assert dilemma.optimum.tolist() == [0, 0]
    assert dilemma.price_of_anarchy == dilemma.price_of_stability == 2
    two_conventions = analysis.potential_report([[[-1, -9], [-9, -3]]] * 2)
    assert (two_conventions.price_of_anarchy, two_conventions.price_of_stability) == (3, 1)
    assert analysis.potential_report(PRISONERS_COSTS + 5).price_of_anarchy is None


@pytest.mark.parametrize("payoffs", [np.zeros((2, 2, 2)), np.full((2, 3, 3), 0.1), [[1, 2, 2]]])
def test_indifferent_and_lone_agents_have_a_potential(payoffs):
    report = analysis.potential_report(payoffs)
    assert report.is_exact and report.projection.distance == pytest.approx(0)
    assert analysis.sampled_report(payoffs).four_cycle is None


@given(seeds)
def test_the_projection_is_the_least_squares_solution(seed):
    payoffs = random_payoffs(seed)
    before, after, gains = zip(*moves(payoffs), strict=True)
    indicators = np.eye(payoffs[0].size).reshape(*payoffs.shape[1:], -1)
    differences = indicators[*np.transpose(after)] - indicators[*np.transpose(before)]
    potential = np.linalg.lstsq(differences, gains)[0]
    mismatches = gains - differences @ potential
    projection = analysis.potential_report(payoffs).projection
    np.testing.assert_allclose(projection.potential.ravel(), potential, atol=1e-9)
    assert projection.distance == pytest.approx(np.linalg.norm(mismatches) / np.linalg.norm(gains))
    assert projection.largest_mismatch == pytest.approx(np.abs(mismatches).max())


@given(seeds)
def test_the_witness_is_the_worst_four_cycle(seed):
    payoffs = random_payoffs(seed)
    n_agents, n_actions = payoffs.shape[:2]
    worst = 0
    for i, j in combinations(range(n_agents), 2):
        u, v = (np.moveaxis(payoffs[agent], (i, j), (0, 1)) for agent in (i, j))
        for a, b, c, d in product(range(n_actions), repeat=4):
            gain = u[b, c] - u[a, c] + v[b, d] - v[b, c] + u[a, d] - u[b, d] + v[a, c] - v[a, d]
            worst = max(worst, np.max(gain))
    witness = analysis.potential_report(payoffs).four_cycle
    assert (witness is None) == (worst == 0)
    if witness:
        assert witness.gain == pytest.approx(worst)
        around = gains_around(analysis.PayoffGame(payoffs), witness.profiles)
        assert around.sum() == pytest.approx(worst)


def test_paths_agree_with_a_transitive_closure():
    verdicts = set()
    for seed in range(100):
        payoffs = random_payoffs(seed)
        game, report = analysis.PayoffGame(payoffs), analysis.potential_report(payoffs)
        leads = np.zeros(payoffs.shape[1:] * 2)
        for before, after, gain in moves(payoffs):
            leads[*before, *after] = gain > 1e-5
        leads = leads.reshape(payoffs[0].size, -1)
        for _ in range(8):
            leads = np.sign(leads + leads @ leads)
        stable = ~leads.any(1)
        assert report.has_improvement_cycle == leads.diagonal().any()
        assert report.improvement.reaching_share == (stable | leads[:, stable].any(1)).mean()
        if report.has_improvement_cycle:
            assert (gains_around(game, report.improvement.cycle) > 0).all()
        verdicts.add((report.has_improvement_cycle, report.is_weakly_acyclic))
    assert len(verdicts) == 3


@given(seeds)
def test_algorithm_1_is_predicted_from_every_start(seed):
    game = analysis.PayoffGame(random_payoffs(seed))
    following = {
        tuple(start): tuple(best_responses(game.deviations(start), start, 0))
        for start in all_profiles(game.n_agents, game.n_aggregators)
    }
    ends = list(following)
    for _ in following:
        ends = [following[end] for end in ends]
    predicted = analysis.potential_report(game).algorithm_1
    assert predicted.settling_share == np.mean([following[end] == end for end in ends])
    if predicted.settling_share < 1:
        after = [following[tuple(profile)] for profile in predicted.cycle]
        np.testing.assert_array_equal(after, np.roll(predicted.cycle, -1, 0))


@pytest.mark.parametrize("seed", range(3))
def test_a_real_games_report_holds_when_it_is_played(seed):
    game = real_game(seed)
    report = analysis.potential_report(game)
    around = gains_around(game, report.four_cycle.profiles)
    assert around.sum() == pytest.approx(report.four_cycle.gain, rel=1e-4)
    best = game.welfare(all_profiles(6, 3)).max()
    assert [report.optimal_welfare, game.welfare(report.optimum)] == pytest.approx([best] * 2, 1e-5)
    np.testing.assert_array_equal(report.equilibria, analysis.pure_equilibria(game))
    worst = game.welfare(report.equilibria).min()
    assert report.price_of_anarchy == pytest.approx(worst / best, rel=1e-5)
    assert report.truth_is_equilibrium == (analysis.nash_conv(game, game.truth) == 0)
    assert "exact potential game: no" in str(report)


@pytest.mark.parametrize("utility", ["own", "marginal", "team"])
def test_a_sampled_report_finds_only_what_is_there_and_claims_no_proof(utility):
    game = real_game(utility=utility)
    exact, sampled = analysis.potential_report(game), analysis.sampled_report(game)
    assert (sampled.four_cycle is None) == exact.is_exact
    if sampled.four_cycle:
        around = gains_around(game, sampled.four_cycle.profiles)
        assert around.sum() == pytest.approx(sampled.four_cycle.gain, rel=1e-4)
    assert len(sampled.equilibria) > 0
    assert all(found in exact.equilibria.tolist() for found in sampled.equilibria.tolist())
    assert "not a proof" in str(sampled) and not hasattr(sampled, "is_exact")


def test_a_sampled_report_finds_the_cycle_of_matching_pennies():
    game = analysis.PayoffGame(MATCHING_PENNIES)
    sampled = analysis.sampled_report(game)
    assert gains_around(game, sampled.improvement_cycle).tolist() == [2, 2, 2, 2]
    assert sampled.reaching_share == 0 and sampled.facts()["welfare of the best one found"] is None


def test_sampled_nash_conv_is_near_the_exact_one():
    game, mixed = real_game(), np.random.default_rng(0).dirichlet(np.ones(3), 6)
    sampled = analysis.sampled_nash_conv(game, mixed, samples=1000)
    exact = analysis.nash_conv(game, mixed)
    assert abs(sampled.estimate - exact) < 4 * sampled.standard_error < 0.1 * exact
