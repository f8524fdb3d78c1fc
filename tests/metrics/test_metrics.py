"""The metrics, against crowd-kit's."""

import numpy as np
import pandas as pd
import pytest
from crowdkit.metrics import data, workers
from nltk.metrics import jaccard_distance
from pytest import approx

import crowdfast as cf
from crowdfast import metrics

CROWD = cf.simulate(60, 7, 4, 3)
VOTES = CROWD.votes.assign(label=CROWD.votes["label"].map("c{}".format))
TRUTH = CROWD.truth.map("c{}".format)
SKILLS = pd.Series([1, 1, 0.9, 0.7, 0.6, 0.1, 0.0])


@pytest.mark.parametrize("skills", [None, SKILLS])
def test_consistency(skills):
    theirs = data.consistency(VOTES, skills, cf.MajorityVote(), by_task=True)
    assert metrics.consistency(VOTES, skills, by_task=True).to_dict() == approx(theirs.to_dict())
    assert metrics.consistency(VOTES, skills) == approx(theirs.mean())


@pytest.mark.parametrize("by", ["task", "worker"])
@pytest.mark.parametrize("given", [{}, {"workers_skills": SKILLS}, {"aggregator": cf.DawidSkene()}])
def test_uncertainty(given, by):
    theirs = data.uncertainty(VOTES, compute_by=by, aggregate=False, **given)
    ours = metrics.uncertainty(VOTES, compute_by=by, aggregate=False, **given)
    assert ours.to_dict() == approx(theirs.to_dict())
    assert metrics.uncertainty(VOTES, compute_by=by, **given) == approx(theirs.mean())


@pytest.mark.parametrize("by", [None, "worker", "task", "label"])
@pytest.mark.parametrize("votes", [VOTES, VOTES.assign(weight=np.arange(180) % 4 + 1)])
def test_accuracy_on_aggregates(votes, by):
    gold = pd.concat([TRUTH[:20], pd.Series({30: "other"})])
    ours, theirs = (x.accuracy_on_aggregates(votes, None, gold, by) for x in (metrics, workers))
    assert pd.Series(ours).to_dict() == approx(pd.Series(theirs).to_dict())


def test_alpha_under_any_distance():
    assert metrics.alpha_krippendorff(VOTES) == approx(data.alpha_krippendorff(VOTES))
    sets = VOTES.assign(label=[frozenset([k, k // 2]) for k in CROWD.votes["label"]])
    theirs = data.alpha_krippendorff(sets, jaccard_distance)
    assert metrics.alpha_krippendorff(sets, jaccard_distance) == approx(theirs)


def test_every_worker_needs_a_skill():
    with pytest.raises(cf.InputError, match="the worker 6 needs a skill from 0 to 1"):
        metrics.uncertainty(VOTES, SKILLS[:6])
