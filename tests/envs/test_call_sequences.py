"""Any order of good and bad calls leaves the environment as the good calls alone would."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from support import actions_of, started

profiles = st.lists(st.integers(0, 2), min_size=6, max_size=6)
junk = st.one_of(
    st.integers().filter(lambda value: not 0 <= value <= 2),
    st.floats().filter(lambda value: value not in (0, 1, 2)),
    st.text(max_size=2),
    st.none(),
    st.lists(st.integers(0, 2), min_size=2, max_size=3),
)


class Calls(RuleBasedStateMachine):
    @initialize(scenario=st.sampled_from(["digits", "shuffled", "stream"]))
    def make(self, scenario):
        arguments = {"scenario": scenario, "agents_per_problem": 2, "max_cycles": 3}
        self.env, self.spared = started(**arguments), started(**arguments)

    @rule(seed=st.none() | st.integers(0, 9), profile=st.none() | profiles, replay=st.booleans())
    def reset(self, seed, profile, replay):
        options = {"profile": profile, "game": self.env.game if replay else None}
        np.testing.assert_equal(self.env.reset(seed, options), self.spared.reset(seed, options))

    @rule(profile=profiles)
    def step(self, profile):
        actions = actions_of(self.env, profile)
        if self.spared.agents:
            np.testing.assert_equal(self.env.step(actions), self.spared.step(actions))
        else:
            with pytest.raises(RuntimeError, match="ended"):
                self.env.step(actions)

    @precondition(lambda self: self.env.agents)
    @rule(profile=profiles, agent=st.integers(0, 5), action=junk)
    def step_badly(self, profile, agent, action):
        with pytest.raises(ValueError, match=f"agent_{agent}"):
            self.env.step(actions_of(self.env, profile) | {f"agent_{agent}": action})

    @rule(entry=junk)
    def reset_badly(self, entry):
        with pytest.raises(ValueError, match="profile"):
            self.env.reset(seed=1, options={"profile": [0] * 5 + [entry]})

    @rule(profile=profiles)
    def query(self, profile):
        assert np.isfinite(self.env.game.deviations(profile)).all()

    @rule(deep=st.booleans())
    def continue_in_a_copy(self, deep):
        self.env = copy.deepcopy(self.env) if deep else pickle.loads(pickle.dumps(self.env))

    @invariant()
    def both_are_in_one_state(self):
        np.testing.assert_array_equal(self.env.state(), self.spared.state())


TestCalls = Calls.TestCase
TestCalls.settings = settings(settings.default, stateful_step_count=20)
