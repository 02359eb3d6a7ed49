"""Exact analysis with identical aggregators, unequal lines and overloads."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from example_games import all_profiles
from maetad_env import analysis
from support import started


def mixed_lines(seed, utility):
    """Two lines of one problem and one of another, of unequal sizes."""
    scenario = started(scenario="lookalike").scenario
    names = [scenario.problems[k] for k in (0, 0, 1)]
    scenario = scenario.with_rules(lines=names, aggregators=names, shuffle=True)
    return started(seed, scenario=scenario, agents_per_problem=[3, 1, 2], utility=utility).game


def twins(seed, utility):
    return started(seed, scenario="twins", agents_per_problem=2, utility=utility).game


def congested(seed, utility):
    game = started(seed, scenario="congested", agents_per_problem=[3, 2], utility=utility).game
    return game.with_overloaded([True, False, False, True])


@pytest.mark.parametrize("utility", ["own", "marginal", "team"])
@pytest.mark.parametrize("make", [mixed_lines, twins, congested])
def test_the_table_agrees_with_playing_each_profile(make, utility):
    game = make(1, utility)
    profiles = all_profiles(game.n_agents, game.n_aggregators)
    payoffs, report = analysis.payoffs(game), analysis.potential_report(game)
    paid = payoffs.reshape(game.n_agents, -1).T
    np.testing.assert_allclose(paid, game.utilities(profiles), atol=1e-4)
    stable = [each.tolist() for each in profiles if analysis.nash_conv(game, each) == 0]
    assert stable == report.equilibria.tolist() == analysis.pure_equilibria(game).tolist()
    assert stable == analysis.pure_equilibria(payoffs).tolist()
    assert report.grouped.tolist() == [adjusted_rand_score(game.line, each) == 1 for each in stable]
    assert report.is_exact == (utility != "own")


@pytest.mark.parametrize("seed", range(5))
def test_identical_aggregators_tie(seed):
    game = twins(seed, "marginal")
    found = analysis.pure_equilibria(game)
    for renaming in ([1, 0, 2], [1, 2, 0]):
        assert sorted(np.array(renaming)[found].tolist()) == found.tolist() != []
    assert analysis.nash_conv(game, np.full((6, 3), 1 / 3)) == 0
    assert analysis.potential_report(game).separation is None


def test_a_margin_compares_matching_aggregators_with_the_others():
    game = mixed_lines(0, "own")
    profiles = all_profiles(6, 3)
    paid = game.utilities(profiles)
    matched = np.array([game.matched(each) for each in profiles])
    margins = paid.min(0, where=matched, initial=0) - paid.max(0, where=~matched, initial=-np.inf)
    np.testing.assert_allclose(
        analysis.potential_report(game).separation.margins, margins, atol=1e-4
    )
