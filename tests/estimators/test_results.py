"""A fit has one result, which nothing changes afterwards."""

import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import crowdfast as cf

CROWD = cf.simulate(200, 6, 3, 4, leaders={1: 0}, copy_rate=0.95, seed=1)
KINDS = [
    *(cf.Consensus, cf.Cooperative, cf.DawidSkene, cf.GLAD),
    *(cf.MACE, cf.MajorityVote, cf.OneCoinDawidSkene),
]
each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
def test_a_setting_changed_after_the_fit_changes_nothing(kind, tmp_path):
    model, untouched = kind().fit(CROWD.votes), kind().fit(CROWD.votes)
    changes = {"smoothing": 500.0, "copy_rate": "leader", "leaders": "chain", "n_iter": 1}
    model.set_params(**{name: changes[name] for name in changes.keys() & model.get_params()})
    model.save(tmp_path / "model")
    for changed in model, cf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert changed.predict_proba(CROWD.votes).equals(untouched.predict_proba(CROWD.votes))
        assert changed.errors_.equals(untouched.errors_)
        assert changed.worker_table().equals(untouched.worker_table())
    with pytest.raises(FrozenInstanceError):
        model.result_.parameters = None


@each_kind
def test_no_constant_changes_what_a_saved_model_predicts(kind, tmp_path, monkeypatch):
    model = kind().fit(CROWD.votes[CROWD.votes["worker"] != 5])
    model.save(tmp_path / "model")
    expected = model.predict_proba(CROWD.votes)
    for name, module in [*sys.modules.items()]:
        if name.startswith(("crowdfast._components", "crowdfast._engine.model")):
            for constant, value in [*vars(module).items()]:
                if constant.isupper() and type(value) is float and abs(value) > 1e-9:  # no floor
                    monkeypatch.setattr(module, constant, value / 2)
    assert cf.load(tmp_path / "model").predict_proba(CROWD.votes).equals(expected)


@each_kind
def test_printing_fits_nothing(kind, monkeypatch):
    model = kind().fit(CROWD.votes)
    monkeypatch.delattr("crowdfast._engine.driver._iterate")
    assert str(model).startswith(f"{kind.__name__}: 800 votes")
    assert "<table" in model._repr_html_() and kind()._repr_html_() is None


def test_a_notebook_shows_users_text_as_text():
    votes = CROWD.votes.assign(label=CROWD.votes["label"].map("<b>{}</b>".format))
    page = cf.DawidSkene().fit(votes)._repr_html_()
    assert "<b>" not in page and "&lt;b&gt;" in page


@each_kind
def test_settings_follow_scikit_learns_protocol(kind):
    model = kind().set_params(n_threads=1).fit(CROWD.votes)
    fresh = clone(model)
    assert fresh.get_params() == model.get_params() and not hasattr(fresh, "labels_")
    with pytest.raises(cf.InputError, match="has no setting 'threads'"):
        model.set_params(threads=2)


@each_kind
@pytest.mark.parametrize("labels", [(0, 1), (2**62 + 1, 2**62 + 3), ("a", "b"), (False, True)])
def test_a_task_with_no_votes_has_no_label(kind, labels):
    no, yes = labels
    matrix = np.array([[yes] * 3, [yes] * 3, [no] * 3, [None] * 3, [None] * 3], object)
    model = kind().fit(matrix, true_labels={4: no})
    assert model.labels_.isna().tolist() == [False, False, False, True, False]
    assert model.labels_.dropna().tolist() == [yes, yes, no, no]
    assert model.predict(matrix).isna().tolist() == [False, False, False, True, True]
    row = model.task_table().loc[3]
    assert row.drop(["n_votes", "tie"]).isna().all() and not row["n_votes"] and not row["tie"]


def test_a_task_with_no_votes_has_no_label_on_dask():
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    votes = CROWD.votes.assign(label=CROWD.votes["label"].where(CROWD.votes["task"] != 7))
    with dask.config.set(scheduler="synchronous"):
        model = cf.DawidSkene().fit(frames.from_pandas(votes, npartitions=3))
        labels, table = model.labels_.compute(), model.task_table().compute()
    expected = cf.DawidSkene().fit_predict(votes)
    pd.testing.assert_series_equal(labels.sort_index(), expected)
    assert table.index[table["label"].isna()].tolist() == [7]


def test_progress_can_be_silenced(monkeypatch, capsys):
    monkeypatch.setattr("crowdfast._utils.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr("crowdfast._utils.config.config.progress", True)
    cf.set_config(progress=False)
    cf.DawidSkene().fit(CROWD.votes)
    assert capsys.readouterr().err == ""
    cf.set_config(progress=True)
    cf.DawidSkene().fit(CROWD.votes)
    assert "iteration 1" in capsys.readouterr().err


def test_cloning_needs_no_scikit_learn():
    program = "import crowdfast as cf, sys; cf.Consensus().get_params(); print(*sys.modules)"
    assert "sklearn" not in subprocess.check_output([sys.executable, "-c", program], text=True)
