"""Test whether your own algorithm converges: here, best response by a random half of the agents."""

import numpy as np

from maetad_baselines import Policy
from maetad_baselines.convergence import check_convergence


class HalfRespond(Policy):
    informed = True

    def act(self, env, observations):
        best = env.game.deviations(env.profile).argmax(1)
        chosen = np.where(self.rng.random(len(best)) < 0.5, best, env.profile)
        return dict(zip(env.agents, chosen, strict=True))


if __name__ == "__main__":
    for utility in ("own", "marginal"):
        result = check_convergence(HalfRespond, scenario="lookalike", utility=utility, runs=20)
        print(f"utility={utility}", result, sep="\n")
