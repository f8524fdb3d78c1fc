import datetime
import json
import uuid
import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import crowdfast as cf
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._io.archive import read_archive, write_archive

OWN_TESTS = "KOS", "GoldMajorityVote", "Ordinal"  # they need two classes, gold, or an order
EXPORTS = [getattr(cf, name) for name in cf.__all__ if name not in OWN_TESTS]
MODELS = [each for each in EXPORTS if isinstance(each, type) and issubclass(each, CrowdModel)]
MODELS.remove(cf.CrowdClassifier)  # it is pickled, as scikit-learn's models are
VERSION_1 = (
    Path(__file__).parents[1] / "fixtures" / "models-v1"
)  # simulated crowds; never made again
CROWD = cf.simulate(400, 6, 3, 5, leaders={1: 0}, copy_rate=0.95, n_features=3, seed=1)
VOTES = CROWD.votes.assign(label=CROWD.votes["label"].map(dict(enumerate("xyz"))))


@pytest.fixture
def saved(tmp_path):
    cf.DawidSkene().fit(VOTES).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("kind", MODELS)
def test_a_loaded_model_is_the_same(kind, tmp_path):
    aggregates = issubclass(kind, Aggregator)
    votes = VOTES.replace("z", "y") if kind is cf.StochasticLDA else VOTES  # it takes two classes
    inputs = [votes] if aggregates else [pd.DataFrame(CROWD.features, columns=[*"abc"]), votes]
    model = kind().fit(*inputs)
    model.save(tmp_path / "model")
    loaded = cf.load(tmp_path / "model")
    assert type(loaded) is kind
    np.testing.assert_array_equal(loaded.predict_proba(inputs[0]), model.predict_proba(inputs[0]))
    np.testing.assert_array_equal(loaded.predict(inputs[0]), model.predict(inputs[0]))
    pd.testing.assert_frame_equal(loaded.errors_, model.errors_)
    pd.testing.assert_frame_equal(loaded.worker_table(), model.worker_table())
    assert (loaded.log_likelihood_, loaded.n_iter_) == (model.log_likelihood_, model.n_iter_)
    if aggregates:
        with pytest.raises(cf.InputError, match="holds no tasks"):
            _ = cf.load(tmp_path / "model").labels_
        assert loaded.partial_fit(VOTES[:99]).probas_.equals(model.partial_fit(VOTES[:99]).probas_)


@pytest.mark.parametrize("path", sorted(VERSION_1.glob("*.model")), ids=lambda path: path.stem)
def test_version_1_files_open_and_predict_as_they_did(path):
    model, expected = cf.load(path), pd.read_csv(VERSION_1 / "predictions.csv", index_col=0)
    votes = [["no", "no", "yes", None], ["yes", None, "yes", "no"], [None, None, "no", "yes"]]
    aggregates = isinstance(model, Aggregator)
    probas = model.predict_proba(votes if aggregates else [[0, 0], [1, -1], [-2, 1]])
    then, now = expected.loc[path.stem].to_numpy(), np.asarray(probas)[:, 1]
    # Today's default model reads the old one's counts.
    assert now == pytest.approx(then, abs=0.1 if path.stem == "Consensus" else 1e-9)
    assert np.array_equal(now > 0.5, then > 0.5)
    assert model.worker_table()["n_votes"].sum() == 1500
    if aggregates:
        assert model.partial_fit(votes).worker_table()["n_votes"].sum() == 1508


def test_settings_are_kept(tmp_path):
    model = cf.Cooperative({1: 0}, "leader", n_iter=3, tol=-np.inf, smoothing=np.float32(2))
    model.fit(VOTES).save(tmp_path / "model")
    loaded = cf.load(tmp_path / "model")
    assert (loaded.leaders, loaded.copy_rate, loaded.tol) == ({1: 0}, "leader", -np.inf)


def test_a_classifier_of_soft_labels(tmp_path):
    model = cf.RaykarClassifier().fit(CROWD.features, 0.1 + 0.8 * (CROWD.truth == 1))
    model.save(tmp_path / "model")
    assert np.array_equal(cf.load(tmp_path / "model").coef_, model.coef_)


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "é"],
        [2**63 + 1, 5],
        [0.5, np.inf],
        [True, False],
        [1, "one"],
        [("a", 1), ("a", 2)],
        [b"\xff", b"a"],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)],
        list(pd.date_range("2020", periods=2)),
    ],
)
def test_ids_and_labels_keep_their_types(ids, tmp_path):
    votes = pd.DataFrame(
        {"task": [0, 0, 1, 1], "worker": ids * 2, "label": ids[:1] * 2 + ids[1:] * 2}
    )
    model = cf.DawidSkene().fit(votes)
    model.save(tmp_path / "model")
    loaded = cf.load(tmp_path / "model")
    assert repr(loaded.predict(votes).tolist()) == repr(model.labels_.tolist())
    assert loaded.skills_.to_dict() == model.skills_.to_dict()


def test_the_file_does_not_grow_with_the_tasks(tmp_path, saved):
    many = pd.concat(VOTES.assign(task=VOTES["task"] + 400 * i) for i in range(50))
    cf.DawidSkene().fit(many).save(tmp_path / "large")
    assert (tmp_path / "large").stat().st_size < 1.2 * saved.stat().st_size


def test_a_failed_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(cf.InputError, match="frozenset, which cannot be saved"):
        cf.DawidSkene().fit([[frozenset("a"), frozenset("a")]]).save(saved)
    with pytest.raises(cf.InputError, match="not fitted"):
        cf.DawidSkene().save(saved)
    assert (saved.read_bytes(), len(list(saved.parent.iterdir()))) == (before, 1)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_is_an_error_or_harmless(saved, where, change):
    content = bytearray(saved.read_bytes())
    at = int(where * len(content))
    content[at] ^= change
    (damaged := saved.with_name("damaged")).write_bytes(content if change else content[:at])
    try:
        loaded = cf.load(damaged)
    except cf.InputError as error:
        assert "damaged" in str(error)
    else:
        assert loaded.errors_.equals(cf.load(saved).errors_)


@pytest.mark.parametrize(
    "place",
    [
        *(f"statistics {part}" for part in ("cells worker", "cells label", "by_cause", "totals")),
        *(f"parameters {part}" for part in ("leaders", "prevalence", "crowd")),
        *(f"parameters annotators confusions {part}" for part in ("counts", "pseudo_counts")),
        "history record counts",
    ],
)
@pytest.mark.parametrize("change", [lambda a: a - 10**6, lambda a: a[..., 1:], lambda a: None])
def test_contents_that_do_not_fit_together_never_reach_a_kernel(saved, place, change):
    *path, part = place.split()
    _, contents = read_archive(saved)
    holder = reduce(dict.get, path, contents)
    holder[part] = change(holder[part])
    write_archive(saved, contents)
    with pytest.raises(cf.InputError, match="damaged"):
        cf.load(saved)


def test_a_newer_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("crowdfast.json", json.dumps({"version": 3}))
    with pytest.raises(cf.InputError, match=r"version 3, but .* up to 2; upgrade"):
        cf.load(tmp_path / "model")
