"""Tiny, degenerate and oddly stored data, and models used in unusual orders."""

import copy
import pickle
import warnings
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import crowdfast as cf

AGGREGATORS = [
    *(cf.MajorityVote, cf.DawidSkene, cf.OneCoinDawidSkene, cf.MACE, cf.GLAD),
    *(cf.Cooperative, cf.Consensus, cf.Wawa, cf.ZeroBasedSkill, cf.KOS, cf.MMSR),
]
CLASSIFIERS = [cf.RaykarClassifier, cf.CooperativeClassifier, cf.StochasticLDA]
CROWD = cf.simulate(60, 4, 2, 3, n_features=2)
X, Y = CROWD.features, cf.Votes(CROWD.votes).to_matrix()

labels = st.sampled_from([0.0, 1.0, 2.0, np.nan])
matrices = arrays(float, st.tuples(st.integers(0, 6), st.integers(0, 4)), elements=labels)
numbers = st.sampled_from([0.0, 1.0, -2.5, 1e-300, 1e150, 1e300, np.inf, np.nan]) | st.floats(-3, 3)

LAYOUTS = {
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "backwards": lambda a: a[::-1].copy()[::-1],
    "Fortran": np.asfortranarray,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": lambda a: np.frombuffer(b" " + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "long double": lambda a: a.astype(np.longdouble),
    "objects": lambda a: a.astype(object),
    "lists": np.ndarray.tolist,
}


@contextmanager
def refusal_allowed():
    with warnings.catch_warnings(), suppress(cf.InputError):
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", RuntimeWarning)
        yield


def assert_probabilities(table):
    assert (np.asarray(table) >= 0).all()
    assert_allclose(np.asarray(table).sum(axis=1), 1)


@pytest.mark.parametrize("kind", AGGREGATORS)
@settings(max_examples=25)
@given(matrices, matrices, st.none() | st.dictionaries(st.integers(0, 6), labels, max_size=3))
def test_tiny_crowds(kind, first, second, gold):
    with refusal_allowed():
        model = kind().fit(first, true_labels=gold)
        for _ in range(2):
            assert_probabilities(model.probas_)
            assert np.isfinite([*model.skills_, *model.priors_, model.log_likelihood_]).all()
            assert np.isfinite(model.errors_).all(axis=None)
            assert not model.expected_accuracy() > 1 + 1e-9  # NaN if no votes can be checked
            assert model.worker_table().index.equals(model.skills_.index)
            assert len(model.next_votes(3)) <= 3 and str(model)
            model.partial_fit(second)
            assert_probabilities(model.predict_proba(first))


@pytest.mark.parametrize("kind", CLASSIFIERS)
@settings(max_examples=40)
@given(st.data(), st.integers(1, 7), st.integers(1, 2), st.booleans())
def test_tiny_samples(kind, data, n_rows, n_features, soft):
    features = data.draw(arrays(float, (n_rows, n_features), elements=numbers))
    answers = st.sampled_from([0, 1, np.nan, *([0.3, 0.9] if soft else [])])
    y = data.draw(arrays(float, n_rows if soft else (n_rows, 3), elements=answers))
    with refusal_allowed():
        model = kind().fit(features, y)
        assert_probabilities(model.posterior_)
        assert_probabilities(model.predict_proba(features))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_how_an_array_is_stored_changes_nothing(layout):
    def results(store):
        yield cf.aggregate(store(Y), store(CROWD.truth.to_numpy())).probas_
        yield cf.krippendorff_alpha(store(Y))
        yield cf.kernels.log_ab(store(Y), store(np.full(4, 0.8)), 0.7)
        yield cf.kernels.psi_phi(store(Y), 0.8, 0.7, store(np.array([-1, 0, 1, -1])))
        yield cf.kernels.gradient_hessian(store(X), store(np.full(60, 0.3)), store(X[0]))[1]
        yield cf.efficiency.relative_efficiency(None, 0.5, store(abs(X[:2])))
        for kind in CLASSIFIERS:
            yield kind().fit(store(X), store(Y)).posterior_

    for found, expected in zip(results(layout), results(np.array), strict=True):
        assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("kind", AGGREGATORS + CLASSIFIERS)
def test_editing_copying_and_failing_to_refit_leave_a_model_as_it_was(kind):
    data = (X, Y) if kind in CLASSIFIERS else (Y,)
    model, untouched = kind().fit(*data), kind().fit(*data)
    model.loss_history_.clear()
    if kind in CLASSIFIERS:
        model.posterior_[:] = 0
    else:
        model.labels_.iloc[:], model.probas_.iloc[:] = 0, 0
    with pytest.raises(cf.InputError):
        model.fit(*(np.full((5, 7), np.nan) for _ in data))
    for same in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(same.task_table(), untouched.task_table())
        pd.testing.assert_frame_equal(same.worker_table(), untouched.worker_table())
        assert_array_equal(same.predict(data[0]), untouched.predict(data[0]))
        assert same.n_iter_ == untouched.n_iter_


def test_ids_may_change_type_between_batches():
    model = cf.DawidSkene().fit(CROWD.votes)
    assert_allclose(
        model.predict_proba(CROWD.votes.astype(str)).loc["7"], model.probas_.loc[7], 0.01
    )
    later = CROWD.votes.assign(task=~CROWD.votes["task"]).astype(str)
    assert model.partial_fit(later).skills_.index.tolist() == [0, 1, 2, 3]
