"""Consensus beside Dawid–Skene: whole fits with default settings, from a shuffled frame."""

import pytest

import crowdfast as cf
from bench.timing import best_time, seconds

COPIES = {"leaders": {4: 3, 5: 3, 6: 3}, "copy_rate": 0.9}
CROWDS = {
    "1M votes, 2,000 workers, 2 classes": ((200_000, 2_000, 2, 5), {}),
    "1M votes, 2,000 workers, 8 classes": ((200_000, 2_000, 8, 5), {}),
    "1M votes, 200,000 workers, 2 classes": ((200_000, 200_000, 2, 5), {}),
    "1M votes, 20 judges on every task, 3 classes": ((50_000, 20, 3, 20), {}),
    "1M votes, 20 judges on every task, 3 of them copies": ((50_000, 20, 3, 20), COPIES),
    "1M votes, 100 workers, 200 classes": ((200_000, 100, 200, 5), {}),
    "10M votes, 2,000 workers, 2 classes": ((2_000_000, 2_000, 2, 5), {}),
}


@pytest.mark.parametrize("work", CROWDS)
def test_fit(report, work):
    shape, options = CROWDS[work]
    votes = cf.simulate(*shape, **options).votes
    plain = best_time(lambda: cf.DawidSkene().fit_predict(votes), budget=0.4)
    ours = best_time(lambda: cf.Consensus().fit_predict(votes), budget=0.6)
    figure = f"{seconds(ours)}, {ours / plain:.1f} times as long"
    most = 2 if work.startswith("10M") else 4
    peer = f"`DawidSkene`: {seconds(plain)}"
    report(work, figure, peer, f"{most} times", met=ours <= most * plain)
