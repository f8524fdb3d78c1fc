"""The table of coefficients, against published values, other packages and the NumPy oracle."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from nltk.metrics import AnnotationTask, binary_distance, jaccard_distance, masi_distance
from pytest import approx
from statsmodels.stats import inter_rater

import crowdfast as cf
from bench import agreement_coverage
from bench import numpy_agreement as oracle

NA = np.nan
# Krippendorff (2011), "Computing Krippendorff's alpha-reliability": four observers, twelve units.
OBSERVED = np.array(
    [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, NA, NA, NA],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, NA, 3],
        [NA, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, NA],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, NA],
    ]
).T
panels = arrays(
    float,
    st.tuples(st.integers(2, 12), st.integers(2, 5)),
    elements=st.sampled_from([0, 1, 3, 7, NA]),
    fill=st.nothing(),
)


def ratings(n_tasks, n_workers=4, absent=0.2):
    rng = np.random.default_rng(0)
    seen = rng.integers(1, 6, (n_tasks, 1)) + rng.normal(0, 0.9, (n_tasks, n_workers))
    return np.where(rng.random(seen.shape) < absent, NA, seen.round().clip(1, 5))


def expected(counts, labels):
    def between(level):
        return oracle.distances(level, labels, counts)

    found = {
        f"alpha_{x}": oracle.alpha(counts, between(x)) for x in ("nominal", "ordinal", "interval")
    }
    found["fleiss_kappa"] = oracle.fleiss(counts, between("nominal"))
    found["gwet_ac1"] = oracle.gwet(counts, between("nominal"))
    for weights in "linear", "quadratic":
        found[f"fleiss_kappa_{weights}"] = oracle.fleiss(counts, between(weights))
        found[f"gwet_ac2_{weights}"] = oracle.gwet(counts, between(weights))
    return found | {"percent_agreement": oracle.percent(counts)}


def test_krippendorffs_own_example():
    values = {**cf.agreement(OBSERVED)["value"], **cf.agreement(OBSERVED, "numeric")["value"]}
    published = {"nominal": 0.743, "ordinal": 0.815, "interval": 0.849, "ratio": 0.797}
    for level, value in published.items():
        assert values[f"alpha_{level}"] == approx(value, abs=5e-4)


def test_values_and_errors_are_those_of_irrcac():
    """The figures are what irrCAC 0.4.4 prints for the units with two values or more."""
    table = cf.agreement(OBSERVED)[["value", "standard_error"]]
    printed = {
        "fleiss_kappa": [0.762483, 0.135439],
        "gwet_ac1": [0.775152, 0.125272],
        "fleiss_kappa_linear": [0.824088, 0.121275],
        "gwet_ac2_linear": [0.857692, 0.090476],
        "fleiss_kappa_quadratic": [0.87423, 0.109392],
        "gwet_ac2_quadratic": [0.912798, 0.067207],
    }
    for name, figures in printed.items():
        assert table.loc[name].tolist() == approx(figures, abs=1e-6)


@given(panels)
def test_any_panel_matches_the_oracle_within_its_interval(matrix):
    counts, labels = oracle.counts_of(matrix)
    assume(len(counts) > 1 and np.count_nonzero(counts.sum(axis=0)) > 1)
    table, right = cf.agreement(cf.Votes(matrix), "ordinal"), expected(counts, labels)
    assert table["value"][list(right)].to_dict() == approx(right, abs=1e-12)
    table = table.loc[list(right)]
    assert table.eval("low <= value <= high <= 1 and low < high").all()
    assert (table["n_tasks"] == len(counts)).all()


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_two_workers_get_cohens_kappa_as_in_statsmodels(weights):
    matrix = ratings(80, 2)
    both = matrix[np.isfinite(matrix).all(axis=1)].astype(int) - 1
    theirs = inter_rater.cohens_kappa(inter_rater.to_table(both, 5)[0], wt=weights)
    ours = cf.agreement(matrix).loc["cohen_kappa" + (f"_{weights}" if weights else "")]
    assert ours["value"] == approx(theirs.kappa) and ours["n_tasks"] == len(both)
    assert ours["standard_error"] == approx(theirs.std_kappa * (1 - 1 / len(both)) ** -0.5)


def test_standard_errors_are_the_jackknifes():
    matrix = ratings(400)
    counts, labels = oracle.counts_of(matrix)
    left_out = pd.DataFrame(expected(np.delete(counts, i, 0), labels) for i in range(len(counts)))
    jackknife = left_out.std(ddof=0) * (len(counts) - 1) ** 0.5
    assert cf.agreement(matrix)["standard_error"].to_dict() == approx(jackknife.to_dict(), rel=0.01)


@pytest.mark.parametrize("tasks_per_binomial", [0, 10**9])
def test_the_bootstrap_is_that_of_resampled_tasks(tasks_per_binomial, monkeypatch):
    setting = "crowdfast._diagnostics.agreement.task_bootstrap._TASKS_PER_BINOMIAL"
    monkeypatch.setattr(setting, tasks_per_binomial)
    matrix = ratings(100)
    counts, labels = oracle.counts_of(matrix)
    draws = pd.DataFrame([*oracle.bootstrap(lambda some: expected(some, labels), counts, 600)])
    table = cf.agreement(matrix, n_resamples=4000, level=0.8)
    assert table["value"].to_dict() == approx(expected(counts, labels))
    assert table["low"].to_dict() == approx(draws.quantile(0.1).to_dict(), abs=0.008)
    assert table["high"].to_dict() == approx(draws.quantile(0.9).to_dict(), abs=0.008)
    assert table["standard_error"].to_dict() == approx(draws.std().to_dict(), rel=0.1)


@pytest.mark.parametrize("options", [{}, {"n_resamples": 300}, {"by_class": True}])
def test_neither_threads_nor_the_order_of_tasks_matter(options, eager_threads):
    matrix = ratings(500, 2)
    alone = cf.agreement(matrix, n_threads=1, **options)
    pd.testing.assert_frame_equal(cf.agreement(matrix[::-1], n_threads=3, **options), alone)


def test_a_class_is_measured_as_if_all_the_others_were_one():
    matrix = ratings(150)
    table, resampled = (cf.agreement(matrix, by_class=True, n_resamples=n) for n in (None, 2000))
    counts, _ = oracle.counts_of(matrix)
    for label, own in enumerate(counts.T, 1):
        merged = cf.agreement(np.where(np.isnan(matrix), NA, matrix == label))
        assert np.allclose(table.loc[label][:2], merged[:2])
        again = own @ ((own - 1) / (counts.sum(axis=1) - 1)) / own.sum()
        assert table.loc[(label, "specific_agreement"), "value"] == approx(again)
    assert np.allclose(resampled["standard_error"], table["standard_error"], rtol=0.1)


def test_agreeing_on_twenty_tasks_does_not_prove_perfect_agreement(panel):
    table = cf.agreement(panel("aa bb " * 10))
    assert (table["value"] == 1).all() and (table["high"] == 1).all()
    assert table["low"].between(0.6, 0.85).all()


def test_intervals_cover_where_a_class_is_rare(monkeypatch):
    monkeypatch.setattr(agreement_coverage, "SIZES", [50])
    draw, kind = agreement_coverage.PANELS["A class of 8%, three workers"]
    assert agreement_coverage.coverage(draw, kind, 200)[50].between(0.89, 0.99).all()


@pytest.mark.parametrize("options", [{}, {"n_resamples": 100}, {"by_class": True}])
@pytest.mark.parametrize("order", [None, ["a", "b"]])
def test_what_is_undefined_is_nan(panel, order, options):
    apart = cf.agreement(panel("a. .b"), order=order, **options)
    assert apart.drop(columns="n_tasks").isna().all(axis=None) and not apart["n_tasks"].any()
    alike = cf.agreement(panel("aa aa"), order=order, **options).reset_index()
    corrected = alike[alike["measure"].str.contains("alpha|kappa")]
    assert corrected[["value", "low", "high"]].isna().all(axis=None)


def test_unused_points_of_the_scale_count_for_gwet(panel):
    words, counts = (
        panel("aa ab bb dd"),
        np.array([[2, 0, 0, 0], [1, 1, 0, 0], [0, 2, 0, 0], [0, 0, 0, 2]]),
    )
    values = cf.agreement(words, order=list("abcd"))["value"]
    assert values["gwet_ac2_linear"] == approx(
        oracle.gwet(counts, oracle.distances("linear", range(4)))
    )


def test_measurements_match_the_krippendorff_package():
    rng = np.random.default_rng(0)
    matrix = np.exp(rng.normal(size=(30, 1)) + rng.normal(0, 0.4, (30, 3))).round(1)
    values = cf.agreement(matrix, "numeric")["value"]
    assert values.index.tolist() == ["alpha_ordinal", "alpha_interval", "alpha_ratio"]
    for name, value in values.items():
        assert value == approx(krippendorff.alpha(matrix.T, level_of_measurement=name[6:]))
    assert "alpha_ratio" not in cf.agreement(matrix - 1, "numeric").index


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "ordinal"}, "list them in order="),
        ({"kind": "nominal", "order": ["a", "b"]}, "order= is for ordinal"),
        ({"level": 95}, "level must be"),
        ({"n_resamples": 5}, "from 100 up"),
        ({"n_resamples": 10**9}, "past the limit"),
    ],
)
def test_the_message_names_the_cause(panel, options, cause):
    with pytest.raises(cf.InputError, match=cause):
        cf.agreement(panel("aa ab bb"), **options)


def test_sets_match_nltk_and_each_option_its_own_table():
    rng = np.random.default_rng(0)
    ticked = (rng.random((40, 1, 70)) < 0.08) ^ (rng.random((40, 3, 70)) < 0.015)
    ticked[..., 69] |= ~ticked.any(axis=2)  # NLTK cannot compare empty sets
    rows = [(w, t, frozenset(np.flatnonzero(ticked[t, w]).tolist())) for t, w in np.ndindex(40, 3)]
    votes = pd.DataFrame([(w, t, [*s]) for w, t, s in rows], columns=["worker", "task", "label"])
    values = cf.agreement(votes)["value"]
    for name, distance in ("nominal", binary_distance), ("jaccard", jaccard_distance):
        assert values[f"alpha_{name}"] == approx(AnnotationTask(rows, distance).alpha())
    assert values["alpha_masi"] == approx(AnnotationTask(rows, masi_distance).alpha(), abs=2e-3)
    assert cf.krippendorff_alpha(votes, "masi") == values["alpha_masi"]
    options = cf.agreement(votes, by_class=True)
    common = ticked.sum(axis=(0, 1)).argmax()
    assert np.allclose(options.loc[common][:2], cf.agreement(ticked[..., common])[:2])


def test_empty_sets_are_answers():
    sets = [[], [], ["a"], ["a", "b"], ["b", "c"], ["b", "a"], [], ["c"]]
    votes = pd.DataFrame({"task": np.arange(8) // 2, "worker": [0, 1] * 4, "label": sets})
    codes, labels = pd.factorize(votes["label"].map(frozenset))
    counts, _ = oracle.counts_of(codes.reshape(4, 2))
    for level in "jaccard", "masi":
        right = oracle.alpha(counts, oracle.distances(level, labels))
        assert cf.krippendorff_alpha(votes, level) == approx(right)


def test_the_kind_follows_the_answers():
    matrix = np.random.default_rng(0).lognormal(size=(200, 3))
    assert cf.agreement(matrix).index.tolist() == ["alpha_ordinal", "alpha_interval", "alpha_ratio"]
    words = np.array(["low", "mid", "high"])[(matrix > 0.6) * 1 + (matrix > 1.5)]
    declared = cf.Votes(words, kind="ordinal", classes=["low", "mid", "high"])
    assert cf.agreement(declared).equals(cf.agreement(words, order=["low", "mid", "high"]))
    assert "alpha_ordinal" not in cf.agreement(cf.Votes(ratings(30), kind="nominal")).index


def test_counts_give_what_statsmodels_does():
    counts, _ = oracle.counts_of(ratings(50, absent=0))
    votes = cf.read_votes(counts, layout="counts")
    assert cf.fleiss_kappa(votes) == approx(inter_rater.fleiss_kappa(counts))
    with pytest.raises(cf.InputError, match="anonymous"):
        cf.cohen_kappa(votes)
