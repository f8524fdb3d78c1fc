"""Rankings beside evalica, crowd-kit and NumPy: whole calls, from a frame with text ids."""

import pytest
from crowdkit.aggregation import NoisyBradleyTerry

import crowdfast as cf
from bench import numpy_rankings
from bench.timing import best_time, peak_bytes, seconds
from bench.tournaments import Tournament

TARGETS = {100: 50, 10_000: 150}  # times evalica's speed, by the number of items


@pytest.fixture(scope="module", params=TARGETS)
def million(request):
    tournament = Tournament(request.param, 1_000_000, 1000, 5000, skills=0.3, sides=0.3)
    return tournament.play()[0], request.param


def test_plain_against_numpy(race, million):
    frame, n_items = million
    work = f"BradleyTerry, 1M comparisons, {n_items:,} items"
    race(
        work, lambda: cf.BradleyTerry().fit(frame), "NumPy", lambda: numpy_rankings.newman(frame), 2
    )


@pytest.mark.slow
def test_plain_against_evalica(race, million):
    evalica, (frame, n_items) = pytest.importorskip("evalica"), million
    winners = (frame["label"] == frame["left"]).map(
        {True: evalica.Winner.X, False: evalica.Winner.Y}
    )
    theirs = best_time(lambda: evalica.bradley_terry(frame["left"], frame["right"], winners), 0)
    work = f"BradleyTerry, 1M comparisons, {n_items:,} items"
    race(work, lambda: cf.BradleyTerry().fit(frame), "evalica", theirs, TARGETS[n_items])


def test_default_against_plain(report, million):
    frame, n_items = million
    plain = best_time(lambda: cf.BradleyTerry().fit(frame), 0.3)
    default = best_time(lambda: cf.rank(frame).ranking(), 0.6)
    memory = peak_bytes(lambda: cf.rank(frame).ranking()) / len(frame)
    report(
        f"rank with intervals, 1M comparisons, {n_items:,} items",
        f"{seconds(default)}, {default / plain:.1f}× the time; {memory:.0f} bytes a comparison",
        f"BradleyTerry: {seconds(plain)}",
        "10×",
        met=default <= 10 * plain,
    )


def test_default_against_crowd_kit(race):
    frame, _ = Tournament(50, 3000, skills=0.3, sides=0.3).play()
    race(
        "NoisyBradleyTerry, 3,000 comparisons, 50 items",
        lambda: cf.NoisyBradleyTerry().fit_predict(frame),
        "crowd-kit",
        lambda: NoisyBradleyTerry().fit_predict(frame),
    )
