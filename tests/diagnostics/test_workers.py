"""The worker table, and the printed summary."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import crowdfast as cf
from crowdfast._utils.errors import NotFittedError


def marked(answers, truth):
    """Return the row of one worker, all of whose tasks have gold."""
    votes = pd.DataFrame({"task": range(len(truth)), "worker": "w", "label": list(answers)})
    return cf.DawidSkene().fit(votes, list(truth)).worker_table().loc["w"]


def test_with_gold_on_every_task_the_table_is_plain_counting():
    row = marked("1111111100" + "0000001111", "1" * 10 + "0" * 10)
    assert row[["n_votes", "accuracy", "sensitivity", "specificity"]].tolist() == pytest.approx(
        [20, 0.7, 0.8, 0.6]
    )
    assert row["spammer_score"] == pytest.approx(0.8 + 0.6 - 1)
    assert (row["confused_class"], row["confused_with"]) == ("0", "1")
    assert row["confusion_rate"] == pytest.approx(0.4)
    wilson = stats.binomtest(14, 20).proportion_ci(0.9, "wilson")
    assert row[["accuracy_low", "accuracy_high"]].tolist() == pytest.approx(list(wilson))


def test_three_classes_get_a_recall_each():
    row = marked("aaab" + "bbbb" + "ccaa", "aaaabbbbcccc")
    assert row[["recall_a", "recall_b", "recall_c"]].tolist() == [0.75, 1, 0.5]
    assert (row["confused_class"], row["confused_with"], row["confusion_rate"]) == ("c", "a", 0.5)
    assert row["spammer_score"] ** 2 == pytest.approx((1.125 + 0.375 + 1.5) / 6)


def test_accuracy_is_the_mean_probability_of_a_workers_votes(model, mixed, eager_threads):
    fitted = model(n_threads=3).fit(mixed.votes)
    judge = fitted.result_.judge.local.values
    right = pd.Series(judge[mixed.votes["task"], mixed.votes["label"]])
    expected = right.groupby(mixed.votes["worker"]).agg(["mean", "size"]).to_numpy()
    assert fitted.worker_table()[["accuracy", "n_votes"]].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("fit", [cf.aggregate, cf.DawidSkene().fit, cf.MajorityVote().fit])
@pytest.mark.parametrize("shape", [(1000, 40, 2, 3), (1000, 3, 2, 3), (1000, 100, 4, 5)], ids=str)
def test_intervals_cover_the_true_accuracy_in_simulated_crowds(fit, shape):
    covered = []
    for seed in range(min(20, 200 // shape[1])):
        crowd = cf.simulate(*shape, seed=seed)
        table, truth = fit(crowd.votes).worker_table(), np.einsum("jkk", crowd.confusion) / shape[2]
        covered += [*(table["accuracy_low"] <= truth) & (truth <= table["accuracy_high"])]
    assert np.mean(covered) >= 0.85  # more, since the intervals allow for errors that are shared


def test_spammers_and_adversaries_are_flagged(model, mixed):
    flags = model().fit(mixed.votes).worker_table()["flag"].dropna()
    assert flags.to_dict() == {0: "spammer", 1: "adversary"}


@pytest.mark.parametrize("prevalence", [[0.5, 0.5], [0.97, 0.03], [0.25] * 4])
@pytest.mark.parametrize("n_workers", [60, 600])
def test_under_one_good_worker_in_a_hundred_is_flagged(prevalence, n_workers):
    accuracy = np.linspace(0.65, 0.95, n_workers)
    crowds = (
        cf.simulate(
            3000, n_workers, len(prevalence), 3, accuracy=accuracy, prevalence=prevalence, seed=seed
        )
        for seed in range(5)
    )
    flagged = [cf.aggregate(crowd.votes).worker_table()["flag"].notna() for crowd in crowds]
    assert np.mean(flagged) < 0.01


def test_always_giving_the_common_class_is_spam_however_accurate():
    confusion = np.tile([[0.9, 0.1], [0.1, 0.9]], (6, 1, 1))
    confusion[0] = [1, 0]
    votes = cf.simulate(2000, 6, 2, 5, confusion=confusion, prevalence=[0.92, 0.08]).votes
    table = cf.aggregate(votes).worker_table()
    assert table["accuracy"].idxmax() == 0
    assert table["flag"].dropna().to_dict() == {0: "spammer"}


def test_a_rule_that_fires_only_on_its_class_is_no_spammer():
    crowd = cf.simulate(2000, 5, 2, 5, accuracy=0.85)
    votes = crowd.votes[(crowd.votes["worker"] > 0) | (crowd.votes["label"] == 1)]
    assert cf.aggregate(votes).worker_table()["flag"].isna().all()


@pytest.mark.parametrize("right", [True, False])
def test_few_answers_give_a_wide_interval_and_no_verdict(mixed, right):
    few = mixed.truth[: 5 if right else 3]
    extra = pd.DataFrame({"task": few.index, "worker": 99, "label": few if right else 1 - few})
    row = cf.aggregate(pd.concat([mixed.votes, extra])).worker_table().loc[99]
    assert row["accuracy"] == pytest.approx(float(right), abs=0.2)
    assert row["accuracy_high"] - row["accuracy_low"] > 0.3
    assert pd.isna(row["flag"])


def test_votes_that_nothing_checks_prove_nothing(mixed):
    alone = pd.DataFrame({"task": range(5000, 6000), "worker": 99, "label": [0, 1] * 500})
    row = cf.aggregate(pd.concat([mixed.votes, alone])).worker_table().loc[99]
    assert row[["accuracy_low", "accuracy_high"]].tolist() == pytest.approx([0, 1])
    assert pd.isna(row["flag"])


def test_two_workers_cannot_tell_which_of_them_errs():
    table = cf.aggregate(cf.simulate(3000, 2, accuracy=[0.95, 0.7]).votes).worker_table()
    assert (table["accuracy_low"] < 0.7).all() and (table["accuracy_high"] > 0.95).all()


def test_a_unanimous_crowd_is_accurate(panel):
    assert cf.aggregate(panel("aaaa bbbb " * 100)).worker_table()["accuracy"].min() > 0.95


def test_copies_are_named(copied):
    table = cf.Cooperative().fit(copied.votes).worker_table()
    copiers = table[table["flag"] == "copier"]
    assert len(copiers) == 3
    assert {*copiers.index, *copiers["leader"]} == {3, 4, 5, 6}
    assert copiers["copy_rate"].min() > 0.95


@pytest.mark.filterwarnings("ignore:independent workers")
@pytest.mark.parametrize("copy_rate", ["learn", "leader"])
def test_a_given_leader_is_no_evidence_of_copying(copy_rate):
    votes = cf.simulate(1000, 7, 2, 7, accuracy=0.85).votes
    table = cf.Cooperative({1: 0}, copy_rate).fit(votes).worker_table()
    assert table["leader"].dropna().to_dict() == {1: 0}
    assert table["flag"].isna().all()


def test_batches_add_up(model, mixed):
    fitted, task = model(), mixed.votes["task"]
    for batch in range(3):
        fitted.partial_fit(
            mixed.votes[(task // 500 == batch) & (mixed.votes["worker"] < 10 + batch)]
        )
    whole = model().fit(mixed.votes[mixed.votes["worker"] < 10 + task // 500]).worker_table()
    assert fitted.worker_table()["n_votes"].equals(whole["n_votes"])
    assert fitted.worker_table()["accuracy"].to_numpy() == pytest.approx(
        whole["accuracy"], abs=0.03
    )
    assert fitted.fit(mixed.votes).worker_table()["n_votes"].sum() == len(mixed.votes)


def test_a_batch_may_bring_new_classes(model, panel):
    table = model().fit(panel("bbb ccc bbb ccc")).partial_fit(panel("aaaa aaaa")).worker_table()
    assert table["n_votes"].tolist() == [6, 6, 6, 2]
    assert table["recall_a"].min() > 0.7


@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
@given(st.lists(st.text("abc.", min_size=3, max_size=3), min_size=1, max_size=8))
def test_any_small_panel_gives_a_sound_table(panel, words):
    fitted = cf.aggregate(panel(" ".join(["a..", *words])))
    table = fitted.worker_table()
    bounds = table[["accuracy_low", "accuracy", "accuracy_high"]].to_numpy()
    assert (np.diff(bounds, prepend=0, append=1) >= 0).all()
    assert table["n_votes"].sum() == 1 + len("".join(words).replace(".", ""))
    assert not (table["spammer_score"] > 1 + 1e-9).any()
    assert type(fitted).__name__ in str(fitted)


@pytest.mark.parametrize("name", ["dog", "web"])
def test_real_workers_are_ranked_like_their_true_accuracy(data, name):
    votes, truth = data.votes(f"crowd/{name}"), data.truth(f"crowd/{name}")
    known = votes[votes["task"].isin(truth.index)]
    accuracy = (known["label"] == known["task"].map(truth)).groupby(known["worker"]).mean()
    assert accuracy.corr(cf.aggregate(votes).worker_table()["accuracy"], "spearman") > 0.75


def test_the_level_sets_the_width(mixed):
    fitted = cf.aggregate(mixed.votes)
    assert (fitted.worker_table(0.99)["accuracy_low"] < fitted.worker_table()["accuracy_low"]).all()
    with pytest.raises(cf.InputError, match="level must be"):
        fitted.worker_table(90)
    with pytest.raises(NotFittedError):
        cf.DawidSkene().worker_table()


def test_a_model_prints_a_short_summary(model, mixed):
    assert str(model()) == repr(model())
    fitted = model().fit(mixed.votes)
    lines = str(fitted).splitlines()
    assert lines[0] == f"{model.__name__}: 7,500 votes, 1,500 tasks, 12 workers, 2 classes"
    if fitted.result_.second_opinion:  # judging it would take a fit
        assert lines[2:] == ["  labels: 0 ties"]
        return
    claim = f"{fitted.expected_accuracy():.1%} expected to be right, but unaudited"
    assert (claim if model is cf.Consensus else "not estimated") in lines[2]
    assert lines[4:6] == ["  1 adversary: 1 (9% of the votes)", "  1 spammer: 0 (9% of the votes)"]


def test_the_summary_holds_no_control_characters_or_long_ids(mixed):
    names = {0: "\x1b[2J\n" + "x" * 5000} | {n: f"w{n}" for n in range(1, 12)}
    text = str(cf.aggregate(mixed.votes.assign(worker=mixed.votes["worker"].map(names))))
    assert len(text) < 500 and all(line.isprintable() for line in text.split("\n"))


def test_the_summary_claims_nothing_without_overlap(panel):
    with pytest.warns(cf.CrowdfastWarning):
        assert "accuracy is unknown" in str(cf.aggregate(panel("a. b. .a .b")))


def test_a_loaded_model_judges_workers_alike(model, mixed, tmp_path):
    fitted, later = (
        model().fit(mixed.votes[mixed.votes["task"] < 1000]),
        mixed.votes["task"] >= 1000,
    )
    fitted.save(tmp_path / "model")
    loaded = cf.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.worker_table(), fitted.worker_table())
    assert "1 adversary" in str(loaded) and "labels:" not in str(loaded)
    with pytest.raises(NotFittedError, match="holds no tasks"):
        loaded.next_votes()
    tables = [each.partial_fit(mixed.votes[later]).worker_table() for each in (loaded, fitted)]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("classifier", ["RaykarClassifier", "CooperativeClassifier"])
@pytest.mark.parametrize("votes_per_task", [1, 3])
def test_features_help_to_judge_a_classifiers_workers(classifier, votes_per_task):
    accuracy = [0.5, 0.7, 0.8, 0.9, 0.9]
    crowd = cf.simulate(4000, 5, 2, votes_per_task, accuracy=accuracy, n_features=3, separation=3)
    fitted = getattr(cf, classifier)().fit(crowd.features, cf.Votes(crowd.votes).to_matrix())
    table = fitted.worker_table()
    assert table["accuracy"].tolist() == pytest.approx(accuracy, abs=0.04)
    assert (table["accuracy_high"] - table["accuracy_low"]).max() < 0.15
    assert "1 spammer: 0" in str(fitted)


def test_accuracy_on_gold_stands_beside_the_estimate(mixed):
    gold = mixed.truth[:150]
    known = mixed.votes[mixed.votes["task"] < 150]
    right = (known["label"] == known["task"].map(gold)).groupby(known["worker"])
    table = cf.aggregate(mixed.votes, gold).worker_table()
    assert table["gold_accuracy"].tolist() == pytest.approx(right.mean().tolist())
    assert table["n_gold"].tolist() == right.size().tolist()


def test_two_busy_weak_workers_outrank_a_flagged_one_with_few_votes():
    crowd = cf.simulate(3000, 13, 4, 13, accuracy=[0.62, 0.62, 0.25, *[0.92] * 10])
    rng, worker = np.random.default_rng(0), crowd.votes["worker"]
    kept = rng.random(len(worker)) < np.select([worker < 2, worker == 2], [1, 0.02], 0.15)
    fitted = cf.aggregate(crowd.votes[kept])
    weak, spammer = str(fitted).splitlines()[-2:]
    assert "2 weak workers" in weak and "57% of the votes" in weak and "1 spammer: 2" in spammer
    assert fitted.worker_table().query("weak").index.tolist() == [0, 1]


def test_the_busiest_constant_workers_of_a_real_crowd_are_flagged(data):
    votes = data.votes("crowd/trec")
    habits = (
        votes.groupby("worker")["label"].agg(["size", "std"]).query("size > 1000 and std < 0.1")
    )
    flags = cf.aggregate(votes).worker_table()["flag"]
    assert len(habits) >= 2 and (flags[habits.index] == "spammer").all()


def test_declared_sources_are_not_called_copiers(copied):
    fitted = cf.aggregate(copied.votes, sources=dict.fromkeys([3, 4, 5, 6], "one judge"))
    assert fitted.worker_table()["leader"].count() == 3 and "copier" not in str(fitted)
