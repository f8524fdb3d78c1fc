"""Models that release 0.2.0 saved, from simulated crowds. The files are never made again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from crowdfast._estimators.aggregator import Aggregator

FOLDER = Path(__file__).parents[1] / "fixtures" / "models-v2"
VOTES = [[0, 0, 1, None], [1, None, 1, 0], [None, None, 0, 1]]
NUMBERS = [[1.5, 2.0, 3.1], [-1.0, None, 0.2]]
SETS = pd.DataFrame({"task": [0, 0, 1], "worker": [0, 1, 2], "label": [["o0", "o1"], ["o1"], []]})


def predicted(model):
    if isinstance(model, Aggregator):
        found = model.predict_proba(VOTES).iloc[:, :3]
    elif isinstance(model, cf.Ratings):
        found = model.predict(NUMBERS)
    elif isinstance(model, cf.MultiLabel):
        found = model.predict_proba(SETS)
    elif isinstance(model, cf.BradleyTerry | cf.NoisyBradleyTerry):
        found = model.scores_
    else:
        found = model.predict_proba([[0, 0], [1, -1], [-2, 1]])
    return np.asarray(found, float).ravel().tolist()


EXPECTED = json.loads((FOLDER / "predictions.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_files_open_and_predict_as_they_did(name):
    model = cf.load(FOLDER / f"{name}.model")
    assert type(model).__name__ == name.partition("-")[0]
    assert predicted(model) == pytest.approx(EXPECTED[name], abs=1e-8)


def test_every_model_that_saves_has_a_file():
    saving = {name for name in cf.__all__ if hasattr(getattr(cf, name), "saved_as")}
    assert saving - {"CrowdClassifier"} <= EXPECTED.keys()  # that one is pickled
