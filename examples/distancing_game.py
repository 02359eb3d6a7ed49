"""The distancing game of Leonardos, Overman, Panageas and Piliouras (ICLR 2022), as plain arrays.

Eight agents each choose one of four facilities, and like company there. A crowd spreads a disease,
which costs everyone until the agents keep their distance. docs/markov.md has the sources.
"""

import numpy as np

from maetad_env import analysis

N_AGENTS = 8
WEIGHTS = np.array([1, 2, 4, 6])
"""What each agent at a facility is worth to everyone there."""
SPREAD_COST = 100
LARGEST_CROWD = np.array([N_AGENTS // 2, N_AGENTS // 4])
"""In the safe and the spread state: the most at one facility that make the next state safe."""


def distancing_game(gamma=0.99):
    choices = np.indices([len(WEIGHTS)] * N_AGENTS)
    company = (choices[:, None] == choices).sum(1)
    safe_rewards = WEIGHTS[choices] * company
    spreads = np.array([company.max(0) > largest for largest in LARGEST_CROWD])
    transitions = np.stack([~spreads, spreads], -1)
    return analysis.MarkovGame([safe_rewards, safe_rewards - SPREAD_COST], transitions, gamma)


if __name__ == "__main__":
    game = distancing_game()
    rule = analysis.PolicyGradient(step_size=1e-4)
    starts = {f"random start {seed}": {"seed": seed} for seed in range(5)}
    starts["uniform start"] = {"start": np.full(game.policy_shape, 1 / len(WEIGHTS))}
    for name, start in starts.items():
        curves = analysis.learn(game, rule, iterations=300, **start)
        safe, spread = curves.policy.sum(1).round(1)
        gap, welfare = curves.nash_gap[-1], curves.welfare[-1]
        print(f"{name}: safe {safe}, spread {spread}, Nash gap {gap:.2f}, welfare {welfare:,.0f}")
    print("best policy: safe {}, spread {}".format(*analysis.optimal_policy(game).sum(1)))
    print(analysis.markov_potential(game))
