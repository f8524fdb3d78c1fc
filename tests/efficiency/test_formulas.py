import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bench.numpy_efficiency import by_dblquad, by_trapezoid
from crowdfast._kernels import _efficiency
from crowdfast._utils.errors import CrowdfastWarning, InputError
from crowdfast.efficiency import (
    Beta,
    Flip,
    LogisticNormal,
    Panel,
    Perfect,
    Unsupervised,
    asymptotic_error_rate,
    bayes_error,
    relative_efficiency,
    supervision_index,
)

SCHEMES = {"beta": Beta, "flip": Flip, "logistic_normal": LogisticNormal}
ENDS = [1, np.inf]


def rows(name):
    with (Path(__file__).parent / "fixtures" / name).open() as file:
        return list(csv.DictReader(file))


def reference_cells():
    for row in rows("reference.csv"):
        supervisor = SCHEMES[row["scheme"]](
            *(float(row[k]) for k in ("param1", "param2") if row[k])
        )
        yield (supervisor, *(float(row[k]) for k in ("pi1", "delta", "p"))), float(row["eff"])


def test_table_1_as_printed():
    table = rows("table1.csv")
    assert len(table) == 44
    for row in table:
        prevalence, delta, m, n, p, printed = map(float, row.values())
        found = relative_efficiency(Beta(m, n), prevalence, delta, p)
        assert found == pytest.approx(printed, abs=1e-3 if delta == 2 else 2e-4), row


def test_reference_values(build):
    for cell, expected in reference_cells():
        assert relative_efficiency(*cell) == pytest.approx(expected, abs=1e-10), cell


@pytest.mark.parametrize("tol", [0.1, 1e-3, 1e-6, 1e-10])
def test_the_error_estimate_covers_the_error_and_meets_the_tolerance(tol):
    for cell, expected in reference_cells():
        value, error = relative_efficiency(*cell, tol=tol, return_error=True)
        assert abs(value - expected) <= error + 1e-15 <= tol, cell


def test_a_tighter_tolerance_refines_further():
    loose, tight = (
        relative_efficiency(Beta(2, 4), 0.9, 2, tol=tol, return_error=True)[1]
        for tol in (1e-3, 1e-12)
    )
    assert tight <= 1e-12 < 1e-8 < loose


@pytest.mark.parametrize("cell", [(2, 4, 0.9, 2), (1, 5, 0.3, 3), (6, 3, 0.6, 0.7)])
def test_the_papers_double_integral(cell):
    m, n, *population = cell
    found = relative_efficiency(Beta(m, n), *population, ENDS)
    assert found == pytest.approx(by_dblquad(*cell), abs=1e-9)


def test_the_same_rule_in_numpy(build):
    m, n, prevalence, delta = (
        np.random.default_rng(0).uniform([0.1, 0.1, 0.01, 0.5], [30, 30, 0.99, 6], (500, 4)).T
    )
    expected, _ = by_trapezoid(m, n, prevalence, delta)
    np.testing.assert_allclose(
        relative_efficiency(Beta(m, n), prevalence, delta), expected, atol=1e-9
    )


def test_asymptotic_error_rate():
    assert asymptotic_error_rate(Beta(2, 4), 0.9, 2) == pytest.approx(0.5187048783, abs=1e-10)
    # Efron's result for equal classes: φ(Δ/2) p (1 + Δ²/4) / Δ.
    assert asymptotic_error_rate(Perfect(), 0.5, 2, 7) == pytest.approx(7 * stats.norm.pdf(1))
    mirrored = asymptotic_error_rate(Flip(0.1), [0.2, 0.8], 1.5, 4)
    assert mirrored[0] == pytest.approx(mirrored[1])
    assert asymptotic_error_rate(Flip(0.1), 0.5, 2, np.inf) == np.inf


def test_bayes_error_is_the_area_under_the_smaller_density():
    x, step = np.linspace(-9, 9, 200_001, retstep=True)
    area = np.minimum(0.8 * stats.norm.pdf(x, 1), 0.2 * stats.norm.pdf(x, -1)).sum() * step
    assert bayes_error(0.8, 2) == pytest.approx(area, abs=1e-8)


@pytest.mark.parametrize(
    "blind",
    [
        Beta(3, 3),
        Beta(1e-9, 1e-9),
        LogisticNormal(0, 2),
        Panel(0.3, 0.7, n_votes=4),
        Unsupervised(),
    ],
    ids=repr,
)
def test_a_supervisor_who_cannot_tell_is_no_supervisor(blind):
    expected = [0.08002370065985, 0.129747164225121]
    assert relative_efficiency(blind, 0.7, 2, ENDS) == pytest.approx(expected, abs=1e-10)
    assert relative_efficiency(None, 0.7, 2, ENDS) == pytest.approx(expected, abs=1e-10)
    assert supervision_index(blind) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    "sure",
    [Perfect(), Flip(1), Flip(1e-12), Beta(1, 1e9), LogisticNormal(50), Panel([1, 0.6], [1, 0.7])],
    ids=repr,
)
def test_a_supervisor_who_is_never_unsure_is_perfect(sure):
    assert relative_efficiency(sure, 0.2, 1, ENDS) == pytest.approx([1, 1], abs=1e-12)


def test_beta_has_the_other_families_as_limits():
    normal = relative_efficiency(LogisticNormal(1.5), 0.8, 2, ENDS)
    assert relative_efficiency(Beta(2e10 - 75e3, 2e10 + 75e3), 0.8, 2, ENDS) == pytest.approx(
        normal, abs=1e-9
    )
    assert Beta(2e10 - 75e3, 2e10 + 75e3).index == pytest.approx(LogisticNormal(1.5).index)


def test_supervision_index():
    assert supervision_index(Beta(1, 2)) == pytest.approx(0.57735, abs=1e-5)
    assert supervision_index(Beta(2, [7, 6])) == pytest.approx([5 / 3, 2**0.5])
    assert supervision_index(Flip(0.2)) == pytest.approx((1.2 * np.log(4)) ** 0.5 / 2)
    assert supervision_index(Perfect()) == np.inf


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_grid_equals_its_cells_whatever_the_order_of_axes(n_threads):
    delta, m, prevalence, n = np.ix_([4, 0.5, 2], [1, 3], np.linspace(0.01, 0.9, 50), [0.3, 2, 9])
    grid, error = relative_efficiency(
        Beta(m, n), prevalence, delta, 3, n_threads=n_threads, return_error=True
    )
    cell = np.vectorize(lambda m, n, *rest: relative_efficiency(Beta(m, n), *rest, 3))
    assert grid.shape == error.shape == (3, 2, 50, 3)
    np.testing.assert_array_equal(grid, cell(m, n, prevalence, delta))


def test_numbers_give_a_number_and_no_cells_give_no_values():
    assert type(relative_efficiency(Beta(np.int8(2), 4), np.float32(0.5), np.array(2))) is float
    assert relative_efficiency(Beta([], 4), 0.5, 2).shape == (0,)


def decades(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


rates = st.floats(0, 1) | decades(-300, 0)
supervisors = st.one_of(
    st.builds(Beta, decades(-12, 12), decades(-12, 12)),
    st.builds(Flip, rates),
    st.builds(LogisticNormal, decades(-300, 12), decades(-12, 12)),
    st.builds(Panel, rates, rates, n_votes=st.integers(1, 10_000)),
    st.builds(Panel, *[st.tuples(rates, rates)] * 2, st.just([-1, 0]), st.tuples(rates, rates)),
)


@settings(max_examples=400)
@given(
    supervisors,
    decades(-12, -0.01) | decades(-11.9, -0.01).map(lambda rare: 1 - rare),
    decades(-300, 300) | decades(-5, 2),
    st.sampled_from([1, 2, 1e300, np.inf]),
)
@pytest.mark.filterwarnings("ignore:these parameters are so extreme")
def test_no_corner_leaves_the_unit_interval(supervisor, prevalence, delta, n_features):
    value, error = relative_efficiency(supervisor, prevalence, delta, n_features, return_error=True)
    assert 0 <= value <= 1
    assert 0 <= error <= 1
    assert asymptotic_error_rate(supervisor, prevalence, delta, n_features) >= 0
    assert supervision_index(supervisor) >= 0


@given(supervisors, st.floats(0.001, 0.999), st.floats(0.05, 12))
@pytest.mark.filterwarnings("ignore:these parameters are so extreme")
def test_labels_never_hurt_and_eff_p_lies_between_its_ends(supervisor, prevalence, delta):
    one, some, many = found = relative_efficiency(supervisor, prevalence, delta, [1, 5, np.inf])
    assert np.all(found >= relative_efficiency(None, prevalence, delta, [1, 5, np.inf]) - 1e-9)
    assert min(one, many) - 1e-9 <= some <= max(one, many) + 1e-9


def test_a_vanishing_distance_has_a_limit():
    limit = relative_efficiency(Beta(2, 4), 0.8, [1e-3, 1e-200])
    assert limit[1] == pytest.approx(limit[0], abs=1e-6)
    assert limit[0] > 0.01


@pytest.mark.parametrize("delta", [1e-4, 1e-3, 1e-2])  # rounding may leave exactly 0
def test_a_result_spoilt_by_rounding_comes_with_a_warning(delta):
    with pytest.warns(CrowdfastWarning, match="rounding"):
        relative_efficiency(Flip(2e-7), 0.3, delta)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Beta(0, 1), "m must be"),
        (lambda: Beta(1, [2, np.nan]), "n must be .* not nan"),
        (lambda: Beta("2", 4), "m must be a number"),
        (lambda: Beta([1, 2], [1, 2, 3]), "do not broadcast"),
        (lambda: Flip(1.1), "rate must be"),
        (lambda: LogisticNormal(1, 0), "sigma must be"),
        (lambda: relative_efficiency("beta", 0.5, 2), "supervisor must be"),
        (lambda: relative_efficiency(None, 1, 2), "prevalence must be"),
        (lambda: relative_efficiency(None, None, 2), "prevalence must be"),
        (lambda: relative_efficiency(None, 0.5, 0), "delta must be a number above 0"),
        (lambda: relative_efficiency(None, 0.5, np.inf), "delta must be"),
        (lambda: relative_efficiency(None, 0.5, 2, 1.5), "n_features must be a whole"),
        (lambda: relative_efficiency(None, 0.5, 2, tol=0), "tol must be"),
        (lambda: relative_efficiency(Flip([0.1, 0.2]), 0.5, [1, 2, 3]), "do not broadcast"),
    ],
)
def test_bad_parameters_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_kernel_checks_its_shapes():
    with pytest.raises(ValueError, match="does not match"):
        _efficiency.efficiency("beta", np.ones((2, 6)), 1e-10, np.empty((1, 2)))


def test_a_voter_who_is_wrong_but_for_a_denormal_chance_is_as_good_as_a_perfect_one():
    voter = Panel(0.0, 2.2e-311)
    assert relative_efficiency(voter, 0.1, 1.0) == pytest.approx(1)
    assert supervision_index(voter) > 10
