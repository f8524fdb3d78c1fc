import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bench import numpy_cooperative as oracle
from crowdfast._utils.errors import InputError
from crowdfast.kernels import log_ab, psi_phi

PAIRS = np.array([[1, 1], [1, 0], [0, 1], [0, 0]])
ALPHA, BETA, CHAIN = [0.9, 0.7], [0.8, 0.6], [-1, 0]


def random_forest(seed, n_workers):
    """Return sensitivities, specificities, leaders in any order of columns, and copy rates."""
    rng = np.random.default_rng(seed)
    order, leaders = rng.permutation(n_workers), np.full(n_workers, -1)
    for place in range(1, n_workers):
        if rng.random() < 0.7:
            leaders[order[place]] = order[rng.integers(place)]
    alpha, beta, rates = rng.uniform(0.05, 0.95, (3, n_workers))
    return alpha, beta, leaders, rates if seed % 2 else None


def test_worked_example(build):
    a, b = np.exp(log_ab(PAIRS, ALPHA, BETA, CHAIN))
    assert_allclose(a, [0.873, 0.027, 0.014, 0.086])
    assert_allclose(b, [0.188, 0.012, 0.064, 0.736])

    psi, phi, r_1, r_0 = psi_phi(PAIRS, ALPHA, BETA, CHAIN)
    assert_allclose(r_1[:, 1], [0.9 / 0.97, 0, 0, 0.8 / 0.86])
    assert_allclose(r_0[:, 1], [0.9 / 0.94, 0, 0, 0.8 / 0.92])
    assert_allclose(psi[:, 1], [0.70 / 0.97, 0, 1, 0.56 / 0.86])
    assert_allclose(phi[:, 1], [0.54 / 0.94, 1, 0, 0.60 / 0.92])
    assert_array_equal([psi[:, 0], phi[:, 0]], [PAIRS[:, 0], 1 - PAIRS[:, 0]])


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_probabilities_of_all_patterns_add_up_to_one(seed, n_workers):
    patterns = list(itertools.product([0, 1], repeat=n_workers))
    assert_allclose(np.exp(log_ab(patterns, *random_forest(seed, n_workers))).sum(axis=1), 1)


@pytest.mark.parametrize("shape", [(1, 1), (3001, 7), (5, 2500), (0, 3)])
@pytest.mark.parametrize("seed", [0, 1])
def test_matches_numpy(build, eager_threads, shape, seed):
    Y = np.random.default_rng(seed).choice([0, 1, np.nan], shape)
    model = random_forest(seed, shape[1])
    assert_allclose(log_ab(Y, *model), oracle.log_ab(Y, *model))
    assert_allclose(log_ab(Y, *model[:2]), oracle.log_ab(Y, *model[:2]))
    assert_allclose(psi_phi(Y, *model), oracle.psi_phi(Y, *model))


def test_a_missing_vote_is_neither_counted_nor_copied():
    Y = [[np.nan, 1], [1, np.nan], [np.nan, np.nan]]
    assert_allclose(np.exp(log_ab(Y, ALPHA, BETA, CHAIN)), [[0.7, 0.9, 1], [0.4, 0.2, 1]])
    psi, phi, *copies = psi_phi(Y, ALPHA, BETA, CHAIN)
    assert_array_equal([psi, 1 - phi], [Y, Y])
    assert not np.any(copies)


def test_certainty_gives_no_nan():
    log_a, _ = log_ab(PAIRS, [1, 0.5], 0.5, CHAIN, [np.nan, 1])
    assert_array_equal(log_a, [0, -np.inf, -np.inf, -np.inf])
    assert np.isfinite(psi_phi(PAIRS, 1, 1, CHAIN, 1)).all()


@pytest.mark.parametrize(
    "form",
    [
        *(lambda Y, kind=kind: Y.astype(kind) for kind in (bool, "f4", "u1", "i4", ">f8", object)),
        np.asfortranarray,
        pd.DataFrame,
        lambda Y: np.repeat(Y, 2, axis=1)[:, ::2],
    ],
)
def test_any_kind_of_matrix(form):
    assert_array_equal(log_ab(form(PAIRS), ALPHA, BETA, CHAIN), log_ab(PAIRS, ALPHA, BETA, CHAIN))


def test_the_printed_psi_misses_the_sensitivities_that_the_exact_one_returns():
    alpha, leaders = np.array([0.85, 0.75, 0.7, 0.65, 0.6]), np.arange(-1, 4)
    Y, truth = oracle.simulate(40_000, alpha, alpha, leaders)
    exact, printed = (psi_phi(Y, alpha, alpha, leaders, printed=p) for p in (False, True))
    assert_allclose(exact[0][truth == 1].mean(axis=0), alpha, atol=0.01)
    assert_allclose(exact[1][truth == 0].mean(axis=0), alpha, atol=0.01)
    assert (abs(printed[0][truth == 1].mean(axis=0) - alpha)[1:] > 0.1).all()


def test_printed_formula():
    psi, phi, *_ = psi_phi(PAIRS, ALPHA, BETA, CHAIN, printed=True)
    assert_allclose(psi[:, 1], [0, 5, -9, 1])
    assert_allclose(phi[:, 1], [1, -4, 10, 0])
    never_copied = psi_phi(PAIRS, [0, 0.7], [0, 0.6], CHAIN, printed=True)[0]
    assert_allclose(never_copied[:, 1], 1 - PAIRS[:, 1])


@pytest.mark.parametrize("kernel", [log_ab, psi_phi])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Y": [[0, 1], [1, -1]]}, r"Y\[1, 1\] is -1"),
        ({"Y": [[np.nan, np.inf]]}, r"Y\[0, 1\] is inf"),
        ({"Y": [[0.5, 1]]}, r"Y\[0, 0\] is 0.5"),
        ({"Y": [0, 1]}, "tasks × workers"),
        ({"Y": [["0", "1"]]}, "real numbers"),
        ({"Y": [[0], [0, 1]]}, "array of numbers"),
        ({"alpha": [0.9]}, "each of Y's 2 columns"),
        ({"alpha": [0.9, 1.1]}, "alpha must be from 0 to 1, not 1.1"),
        ({"beta": [np.nan, 0.5]}, "beta must be from 0 to 1, not nan"),
        ({"leaders": [-1, 2]}, "a column from 0 to 1"),
        ({"leaders": [-2, 0.5]}, "a column from 0 to 1"),
        ({"leaders": [1, 0]}, "circle"),
        ({"leaders": [-1, 1]}, "circle, through the column 1"),
        ({"copy_rates": [0, -0.1]}, "copy_rates must be from 0 to 1"),
    ],
)
def test_bad_input(kernel, change, message):
    with pytest.raises(InputError, match=message):
        kernel(**{"Y": PAIRS, "alpha": ALPHA, "beta": BETA, "leaders": CHAIN} | change)
