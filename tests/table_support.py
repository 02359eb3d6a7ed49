"""A small simulated plant, for the tests of tables."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SENSORS = ["flow", "pressure", "temp", "speed", "level", "valve"]


def plant(n_rows=1500, seed=0, mixing=0, dated=True):
    """Five sensors follow two slow causes, in their own units. `valve` is constant."""
    rng = np.random.default_rng(seed)
    causes = lfilter([0.44], [1, -0.9], rng.normal(size=(n_rows, 2)), axis=0)
    values = causes @ np.random.default_rng(mixing).normal(size=(2, 5))
    values += 0.1 * rng.normal(size=values.shape)
    values = values * [1, 300, 0.05, 20, 2] + [10, 1e5, 1, 1500, -4]
    table = pd.DataFrame(values.round(4), columns=SENSORS[:5]).assign(valve=0.3)
    if dated:
        table.insert(0, "time", pd.date_range("2024-03-11", periods=n_rows, freq="5min"))
    return table


def with_gaps(table, share, seed=0, length=12):
    draws = np.random.default_rng(seed).random((len(table) // length + 1, len(SENSORS)))
    hidden = draws.repeat(length, 0)[: len(table)] < share
    return table.assign(**table[SENSORS].mask(hidden))
