import numpy as np
import pytest
import torch
from pettingzoo.utils import aec_to_parallel

import maetad_env
from maetad_baselines import Policy, compare, policy
from maetad_baselines.evaluation.episodes import Player
from maetad_baselines.policies.controls import Probe
from maetad_baselines.policies.learned import LearnedPolicy
from maetad_baselines.policies.networks import Scorer
from maetad_baselines.policies.registry import LEARNED, SCRIPTED, SHIPPED
from maetad_env import storage
from maetad_env.scenarios import BUILT_IN
from support import rows, started


def play(name, seed=0, **settings):
    return Player(policy(name, seed), maetad_env.parallel_env(**settings)).play(seed)


def moves(episode):
    """Each step's deviations, and the profiles before and after it."""
    pairs = zip(episode.games, episode.profiles, episode.profiles[1:], strict=False)
    return [(game.deviations(before), before, after) for game, before, after in pairs]


@pytest.mark.parametrize("seed", range(3))
def test_algorithm_1_moves_everyone_at_once(seed):
    for deviations, _, after in moves(play("best-response", seed, scenario="lookalike")):
        np.testing.assert_array_equal(after, deviations.argmax(-1))


@pytest.mark.parametrize("seed", range(3))
def test_sequential_best_response_moves_the_next_agent_that_can_improve(seed):
    turn = 0
    for deviations, before, after in moves(play("best-response-sequential", seed)):
        expected = before.copy()
        for agent in [*range(turn, 12), *range(turn)]:
            if deviations[agent].argmax() != before[agent]:
                expected[agent], turn = deviations[agent].argmax(), agent + 1
                break
        np.testing.assert_array_equal(after, expected)


def test_inertia_holds_back_half_of_the_movers():
    moved = []
    for seed in range(40):
        ((deviations, before, after),) = moves(play("best-response-inertia", seed, max_cycles=1))
        best = deviations.argmax(-1)
        assert ((after == best) | (after == before)).all()
        moved += list((after == best)[best != before])
    assert np.mean(moved) == pytest.approx(0.5, abs=0.1)


def test_probe_tries_each_aggregator_then_takes_the_best():
    episode = play("probe", max_cycles=3)
    tried = episode.profiles[:3]
    assert (np.sort(tried, axis=0).T == [0, 1, 2]).all()
    best = episode.games[0].utilities(tried).argmax(0)
    np.testing.assert_array_equal(episode.profiles[3], tried[best, range(12)])


@pytest.mark.parametrize("name", [*SCRIPTED, *LEARNED])
def test_every_name_plays_and_repeats_with_its_seed(name):
    first, second = (play(name, max_cycles=4).profiles for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("secret", ["game", "profile", "state", "unwrapped", "scenario", "_core"])
def test_an_uninformed_policy_cannot_read_the_game(secret):
    class Peeker(Policy):
        def act(self, env, observations):
            getattr(env, secret)
            return dict.fromkeys(env.agents, 0)

    with pytest.raises(AttributeError, match=f"env.{secret}"):
        play(Peeker)
    Peeker.informed = True
    assert not play(Peeker, max_cycles=1).profiles[-1].any()


@pytest.mark.parametrize("scenario", BUILT_IN)
def test_shipped_weights_reproduce_their_published_results(scenario):
    published = storage.read_json(SHIPPED / scenario / "results.json")["runs"]
    played = compare(LEARNED, scenario=scenario, episodes=4).runs
    for name in LEARNED:
        assert len(published[name]) == 5
        # Rounding can flip a near tie on another processor, and so change an episode.
        close = np.isclose(
            played[name][0].episodes["welfare"], published[name][0]["episodes"]["welfare"][:4], 1e-3
        )
        assert close.sum() >= 3


def test_without_its_prior_the_scorer_treats_aggregators_alike():
    env = started()
    layout, observations = env.observation_layout, torch.tensor(rows(env.reset(seed=0)[0]))
    scorer = Scorer(layout, 32)
    for parameter in scorer.reader.layers[-1].parameters():
        parameter.data[:3] = 0
    order, permuted = [2, 0, 1], observations.clone()
    for name in ("connection", "utility", "tried", "loads"):
        permuted[:, layout[name]] = observations[:, layout[name]][:, order]
    torch.testing.assert_close(scorer(permuted), scorer(observations)[:, order])
    torch.testing.assert_close(scorer(observations[:1]), scorer(observations)[:1])


def test_a_policy_that_does_not_fit_says_why():
    with pytest.raises(ValueError, match=r"does not fit.*'0', '1', '2'.*'3', '8', '9'"):
        play(SHIPPED / "digits" / "ppo", scenario="lookalike")
    with pytest.raises(ValueError, match="unknown policy 'best'; choose from random"):
        policy("best")
    with pytest.raises(TypeError, match="not a policy"):
        policy(3)


def test_a_folder_with_a_built_in_name_is_not_passed_over(tmp_path, monkeypatch):
    policy(SHIPPED / "digits" / "dqn").save(tmp_path / "ppo")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"write \./ppo"):
        policy("ppo")
    assert policy("./ppo").record["training"]["algorithm"] == "dqn"


def test_policies_play_through_wrappers_that_keep_the_observations():
    supersuit = pytest.importorskip("supersuit")
    for name in ("probe", "truth", "best-response"):
        plain, wrapped = maetad_env.parallel_env(), aec_to_parallel(maetad_env.env())
        chosen = [policy(name).act(env, env.reset(seed=0)[0]) for env in (plain, wrapped)]
        assert chosen[0] == chosen[1]
    stacked = supersuit.frame_stack_v1(maetad_env.parallel_env(), 2)
    with pytest.raises(ValueError, match="a wrapper has changed them"):
        policy("probe").act(stacked, stacked.reset()[0])


def test_a_policy_that_claims_a_huge_network_allocates_nothing(tmp_path):
    description, weights = storage.load_folder(SHIPPED / "digits" / "ppo", "policy", 1)
    description["blueprint"]["width"] = 10**6
    storage.save_folder(tmp_path, "policy", 1, description, weights)
    with pytest.raises(ValueError, match="damaged"):
        LearnedPolicy.load(tmp_path)


@pytest.mark.parametrize(
    ("factory", "expected"),
    [
        (lambda epsilon=0.1: Probe(int(10 * epsilon)), 1),
        (lambda epsilon=0.1, seed=0: Probe(seed + int(10 * epsilon)), 8),
        (lambda run: Probe(run), 7),
        (lambda *, seed: Probe(seed), 7),
        (lambda **settings: Probe(**settings), 7),
    ],
)
def test_the_seed_never_replaces_another_argument(factory, expected):
    assert policy(factory, seed=7).rng.random() == Probe(expected).rng.random()


def test_a_policy_file_that_does_not_parse_is_named(tmp_path, monkeypatch):
    (tmp_path / "unparsed.py").write_text("class P(:")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=r"unparsed\.py, line 1"):
        policy("unparsed:P")
