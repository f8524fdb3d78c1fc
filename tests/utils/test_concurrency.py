import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import crowdfast as cf
from crowdfast._utils import threads
from crowdfast._utils.threads import cpu_allowance

VOTES = cf.Votes(cf.simulate(40_000, 200, 3, seed=1).votes)


def log_likelihood(_=None):
    return cf.DawidSkene(n_threads=2).fit(VOTES).log_likelihood_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent(eager_threads):
    expected = log_likelihood()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(log_likelihood).get(timeout=60) == expected


def test_several_threads_can_fit_at_once(eager_threads):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(log_likelihood, range(8))) == {log_likelihood()}


def test_ctrl_c_stops_a_fit_and_leaves_no_threads(eager_threads, request):
    # A shell starts background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        cf.DawidSkene(10**9, -np.inf, n_threads=2).fit(VOTES)
    assert not [thread for thread in threading.enumerate() if "crowdfast" in thread.name]


def test_nested_work_keeps_its_order(eager_threads):
    with threads.limit(3):
        table = threads.map(
            lambda i: threads.map(lambda j: 10 * i + j, range(10), 99), range(10), 99
        )
    assert np.ravel(table).tolist() == list(range(100))


def test_the_allowance_follows_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert cpu_allowance() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "100000")
    assert cpu_allowance() <= os.cpu_count()


@pytest.mark.parametrize("value", ["1", "1,1", " 1 , 4"])
def test_omp_num_threads_may_list_levels_of_nesting(value, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    monkeypatch.setattr(threads, "_cpu_count", lambda *_: 8)
    assert cpu_allowance() == 1
