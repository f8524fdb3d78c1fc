import numpy as np
import pytest

import crowdfast as cf
from crowdfast._estimators.aggregator import Aggregator

OWN_TESTS = "KOS", "GoldMajorityVote", "Ordinal"  # they need two classes, gold, or an order
EXPORTS = [getattr(cf, name) for name in cf.__all__ if name not in OWN_TESTS]
MODELS = [each for each in EXPORTS if isinstance(each, type) and issubclass(each, Aggregator)]


@pytest.fixture(params=MODELS)
def model(request):
    """Each aggregator of unordered classes in turn."""
    return request.param


@pytest.fixture(scope="session")
def panel():
    """Each word is a task, each character a worker's answer, and a dot is no vote."""
    return lambda words: [[None if c == "." else c for c in word] for word in words.split()]


@pytest.fixture(scope="session")
def mixed():
    """Worker 0 guesses, worker 1 is usually wrong, and ten others are good."""
    return cf.simulate(1500, 12, 2, 5, accuracy=[0.5, 0.2, *np.linspace(0.7, 0.92, 10)], seed=1)


@pytest.fixture(scope="session")
def copied():
    """Three 85% judges, and a 65% judge who is entered under four names."""
    accuracy, leaders = [0.85] * 3 + [0.65] * 4, {4: 3, 5: 3, 6: 3}
    return cf.simulate(1000, 7, 2, 7, accuracy=accuracy, leaders=leaders, copy_rate=1)
