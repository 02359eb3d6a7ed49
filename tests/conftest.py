import os

# Test processes run side by side, and the arrays are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# The RLlib example must fail rather than start Ray.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """Importing quantecon changes torch's thread count, and with it the rounding of sums."""
    torch.set_num_threads(1)
