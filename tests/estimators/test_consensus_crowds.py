"""Consensus on ordinary set-ups that break the usual assumptions, and with gold of every kind."""

import warnings

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench import crowds, more_crowds
from bench.accuracy import score, simulated
from crowdfast import Consensus

LLM = {f"llm{at}": "llm" for at in range(5)}


@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("own_queues_shared_sample", 0.94),
        ("teams_with_different_prevalence", 0.93),
        ("batches_sorted_by_class_uneven", 0.98),
        ("one_label_60_percent", 0.88),
        ("workers_paste_one_llm", 0.94),
        ("llm_5_samples_one_id", 0.94),
        ("rules_duplicated", 0.88),
        ("expert_on_disputes_skewed", 0.95),
        ("review_only_flagged", 0.98),
        ("ordinal_three_raters", 0.7),
        ("gold_where_majority_errs", 0.9),
        ("batch_class_drift", 0.88),
        ("batch_new_class", 0.93),
        ("adversaries_3_votes", 0.92),
        ("suggestions_accepted", 0.93),
    ],
)
def test_holds_on_ordinary_set_ups(name, least):
    found = simulated(crowds if name in crowds.REGIMES else more_crowds, name, Consensus, seed=0)
    assert found.accuracy > least
    assert found.confidence < found.accuracy + 0.05


@pytest.mark.parametrize(
    "name", ["own_queues_shared_sample", "teams_with_different_prevalence", "specialists"]
)
def test_honest_workers_are_not_named(name):
    model = Consensus().fit(crowds.REGIMES[name](0)[0])
    assert model.leaders_.empty
    assert model.rules_.empty


def test_a_chain_of_partial_copies_is_one_source():
    crowd = cf.simulate(2000, 8, 2, 8, accuracy=0.75, leaders={1: 0, 2: 1, 3: 2}, copy_rate=0.6)
    model = Consensus().fit(crowd.votes)
    assert {*model.leaders_, *model.leaders_.index} == {0, 1, 2, 3}


def test_says_when_votes_fit_two_stories():
    votes, truth = crowds.llm_5_samples_2_humans(0)
    with pytest.warns(cf.CrowdfastWarning, match="llm0.*human0.*cannot tell"):
        model = Consensus().fit(votes)
    found = score(model.probas_, truth)
    assert found.confidence < found.accuracy + 0.1
    assert model.leaders_.empty


@pytest.mark.parametrize("declared", [True, False])
def test_sources_or_gold_settle_the_story_for_good(declared, tmp_path):
    votes, truth = crowds.llm_5_samples_2_humans(0)
    model = Consensus(sources=LLM if declared else None)
    model.fit(votes[votes.task < 1000], None if declared else truth[:100]).save(tmp_path / "m")
    assert {*model.leaders_, *model.leaders_.index} == {*LLM}
    later, loaded = votes[votes.task >= 1000], cf.load(tmp_path / "m")
    assert score(loaded.predict_proba(later), truth).accuracy > 0.94
    assert score(loaded.partial_fit(later).probas_, truth).accuracy > 0.94


@pytest.mark.parametrize(
    ("sources", "message"),
    [([0, 1], "must be"), ({0: [1]}, "one source for each"), ({"x": 1, "y": 1}, "no worker")],
)
def test_bad_sources_are_refused(sources, message):
    with pytest.raises(cf.InputError, match=message):
        Consensus(sources=sources).fit(cf.simulate(50).votes)


def test_what_gold_corrected_carries_to_later_batches(tmp_path):
    crowd = cf.simulate(4000, 20, 2, 5, accuracy=0.85)
    truth = (crowd.truth + (np.random.default_rng(1).random(4000) < 0.2)) % 2  # all are fooled
    first, later = crowd.votes[crowd.votes.task < 2000], crowd.votes[crowd.votes.task >= 2000]
    Consensus().fit(first, truth[:300]).save(tmp_path / "m")
    assert score(cf.load(tmp_path / "m").partial_fit(later).probas_, truth).ece < 0.08
    assert score(Consensus().fit(first).partial_fit(later).probas_, truth).ece > 0.15


def test_held_out_probabilities_have_not_seen_their_gold():
    crowd = cf.simulate(3000, 3000, 2, 3, accuracy=0.7)
    model = Consensus().fit(crowd.votes, gold := crowd.truth[:1500])
    others = np.mean(model.labels_[1500:] == crowd.truth[1500:])
    held_out = model.result_.parameters.held_out.argmax(axis=1)
    assert np.mean(held_out == gold) == pytest.approx(others, abs=0.04)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gold_one_class", "all of one class.*calibrate no other"),
        ("gold_honeypots_of_rare_class", "all of one class.*calibrate no other"),
        ("gold_where_majority_errs", "corrections.*calibrate no other"),
        ("gold_disputed", "more divided.*They calibrate"),
    ],
)
def test_says_when_gold_is_no_fair_sample(name, reason):
    votes, truth = crowds.REGIMES[name](0)
    gold = crowds.GOLD[name](votes, truth)
    with pytest.warns(cf.CrowdfastWarning, match=reason):
        model = Consensus().fit(votes, gold)
    assert (model.labels_[gold.index] == gold).all()


def test_random_gold_raises_no_alarm():
    crowd = cf.simulate(1000, 20, 4, 3, prevalence=[0.8, 0.1, 0.07, 0.03])
    with warnings.catch_warnings(action="error"):
        for seed in range(8):
            Consensus().fit(crowd.votes, crowd.truth.sample(30, random_state=seed))


def test_claims_nothing_where_agreement_is_at_chance():
    matrix = np.random.default_rng(0).integers(4, size=(300, 3))
    with pytest.warns(cf.CrowdfastWarning, match="agreement is at chance"):
        model = Consensus().fit(matrix)
    assert model.probas_.max(axis=None) < 0.4
    counts = (matrix[:, :, None] == np.arange(4)).sum(axis=1)
    assert (counts[np.arange(300), model.labels_] == counts.max(axis=1)).all()


def test_silence_does_not_count_for_the_only_class_that_rules_vote():
    rng = np.random.default_rng(0)
    positive = rng.random(5000) < 0.02
    matrix = np.where(rng.random((5000, 4)) < np.where(positive, 0.5, 0.002)[:, None], 1, np.nan)
    model, fired = Consensus().fit(cf.Votes(matrix, classes=[0, 1])), (matrix == 1).any(axis=1)
    assert (model.labels_ == fired).all()
    assert model.probas_.loc[~fired, 1].max() < 0.02


def test_a_unanimous_vote_falls_only_to_strong_evidence():
    crowd = cf.simulate(5000, 10, 2, 5, accuracy=[0.7, 0.5] + [0.9] * 8, prevalence=[0.85, 0.15])
    alone = pd.DataFrame({"task": [0, 1], "worker": [0, 1], "label": 1})
    # The other class is 2.4 times as likely after the first worker's vote, and 5.7 after a guess.
    assert Consensus().fit(crowd.votes).predict(alone).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "most"), [("rare_2_percent_borderline", 0.032), ("rare_1_permille", 0.005)]
)
def test_rare_classes_are_not_much_overstated(name, most):
    model = Consensus().fit(crowds.REGIMES[name](0)[0])
    assert model.priors_[1] == pytest.approx(model.probas_[1].mean(), abs=1e-4)
    assert model.priors_[1] < most


def test_a_large_fit_depends_neither_on_order_nor_on_threads(eager_threads):
    crowd = cf.simulate(90_000, 40, 2, 5, leaders={1: 0})
    one = Consensus(n_threads=1).fit(crowd.votes, crowd.truth[:100])
    other = Consensus(n_threads=3).fit(crowd.votes[::-1], crowd.truth[:100])
    assert (one.probas_ - other.probas_).abs().max(axis=None) < 1e-6


def test_another_models_probabilities_help_and_noise_does_not_hurt():
    crowd, rng = cf.simulate(3000, 30, 2, 3, accuracy=0.7), np.random.default_rng(3)
    informed = 1 / (1 + np.exp(-(rng.normal(size=3000) + 2 * crowd.truth - 1) * 2))
    alone, helped, misled = (
        score(Consensus().fit(crowd.votes, prior=prior).probas_, crowd.truth).accuracy
        for prior in (None, informed.to_frame(1), pd.DataFrame({1: rng.beta(0.1, 0.1, 3000)}))
    )
    assert helped > alone + 0.05
    assert misled > alone - 0.003
