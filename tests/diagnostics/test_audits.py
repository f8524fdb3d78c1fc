"""Audits, reviews, and what they measure."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf

pytestmark = pytest.mark.filterwarnings("ignore:the gold tasks do not look")


@pytest.fixture(params=[cf.Consensus, cf.DawidSkene, cf.MajorityVote, cf.Wawa])
def model(request):
    """An aggregator of each way of being judged."""
    return request.param


@pytest.fixture(scope="module")
def misled():
    """A good crowd that all err together on a fifth of class 1, as votes cannot show."""
    crowd = cf.simulate(2000, 15, 2, 5, accuracy=0.85, seed=3)
    hidden = (crowd.truth == 0) & (np.random.default_rng(0).random(2000) < 0.3)
    return cf.Votes(crowd.votes), crowd.truth.mask(hidden, 1)


def filled(sheet, truth, n=None):
    return sheet.assign(gold=truth[sheet.index[:n]])


def n_audited(model):
    return model.rates()["n_audited"].iloc[0]


def test_an_audit_shows_the_text_and_no_answer(mixed):
    votes = mixed.votes.assign(text="about " + mixed.votes["task"].astype(str))
    sheet = cf.aggregate(votes, keep="text").audit(50)
    assert [*sheet] == ["text", "gold"] and sheet["gold"].isna().all() and sheet.index.is_unique
    assert sheet["text"].tolist() == [f"about {task}" for task in sheet.index]


def test_the_draw_depends_only_on_ids_and_seed(mixed):
    fitted = cf.MajorityVote().fit(mixed.votes)
    shuffled = mixed.votes.sample(frac=1, random_state=0).astype({"task": str})
    again = cf.MajorityVote().fit(shuffled).audit(40, seed=7).index
    assert again.tolist() == fitted.audit(40, seed=7).index.astype(str).tolist()
    drawn = np.concatenate([fitted.audit(100, seed).index for seed in range(300)])
    counts = np.bincount(drawn, minlength=1500)  # binomial, if the seeds are independent
    assert counts.var() == pytest.approx(20 * (1 - 1 / 15), rel=0.12)


def test_a_second_audit_extends_the_first_and_skips_unvoted_tasks(mixed):
    votes = mixed.votes.assign(label=mixed.votes["label"].where(mixed.votes["task"] >= 500))
    fitted = cf.aggregate(votes)
    first, both = fitted.audit(30), fitted.audit(60)
    second = cf.aggregate(votes, filled(first, mixed.truth)).audit(30)
    assert second.index.equals(both.index[30:]) and both.index.min() >= 500
    assert (
        len(fitted.audit(5000))
        == len(fitted.review(5000))
        == fitted.rates()["n_tasks"].max()
        == 1000
    )
    unvoted = fitted.next_votes(5000, target=0.1)
    assert len(unvoted) == 500 and unvoted[["label", "confidence"]].isna().all(axis=None)


def test_an_audit_finds_errors_that_votes_hide(model, misled):
    votes, truth = misled
    bare = model().fit(votes)
    fitted = model().fit(votes, true_labels=filled(bare.audit(400), truth, 200))
    rest = truth.drop(bare.audit(200).index)
    _, low, high = fitted.label_accuracy()
    assert low < (fitted.labels_[rest.index] == rest).mean() < high < bare.expected_accuracy()
    rates = fitted.rates().loc[1]
    assert bare.rates().loc[1, "rate"] < rates["low"] < truth.mean() < rates["high"]
    assert (rates["n_audited"], rates["basis"]) == (200, "audited")
    assert bare.rates()["low"].isna().all() and {*bare.rates()["basis"]} == {"unaudited"}


def test_gold_never_inflates_the_accuracy(model):
    """Each worker has two votes, so a fit that saw a task's gold would always get it right."""
    crowd = cf.simulate(400, 600, 2, 3, accuracy=0.8)
    noise = pd.Series(np.random.default_rng(7).integers(2, size=400))
    estimate, low, high = model().fit(crowd.votes, true_labels=noise[:300]).label_accuracy()
    assert low < 0.5 < high and estimate < 0.6


def test_a_review_lists_who_voted_what(panel):
    sheet = cf.aggregate(panel("aaa bbb " * 5 + "bab"), {0: "a"}).review(3)
    assert [*sheet] == ["label", "confidence", "runner_up", "votes", "gold"]
    assert sheet.loc[10, ["label", "runner_up", "votes"]].tolist() == [
        "b",
        "a",
        "b ×2 (0, 2); a ×1 (1)",
    ]
    assert sheet.index[0] == 10 and sheet["confidence"].is_monotonic_increasing


@pytest.mark.parametrize("n", [15, 300])
def test_a_review_fixes_labels_and_measures_nothing(model, misled, n):
    votes, truth = misled
    sheet = filled(model().fit(votes).review(n), truth)
    fitted = model().fit(votes, true_labels=sheet)
    assert fitted.labels_[sheet.index].tolist() == sheet["gold"].tolist()
    assert n_audited(fitted) == 0 and "not a fair sample" in str(fitted)


@pytest.mark.parametrize("first", ["audit", "review"])
@pytest.mark.parametrize("seed", [0, 2024])
def test_an_audit_is_told_from_a_review_in_either_order(misled, first, seed):
    (votes, truth), gold = misled, None
    for step in sorted(["audit", "review"], key=lambda each: each != first):
        fitted = cf.aggregate(votes, gold)
        sheet = fitted.audit(100, seed) if step == "audit" else fitted.review(200)
        gold = pd.concat([gold, truth[sheet.index]])
    fitted = cf.aggregate(votes, gold.sample(frac=1, random_state=0))
    assert 100 <= n_audited(fitted) <= 125  # with the reviewed tasks that the draw passed over
    rest = truth.drop(gold.index)
    _, low, high = fitted.label_accuracy()
    assert low < (fitted.labels_[rest.index] == rest).mean() < high


def test_gold_of_ones_own_is_a_sample_unless_it_looks_chosen(misled):
    votes, truth = misled
    shares = cf.MajorityVote().fit(votes).probas_
    chosen = {
        "labels that they were given": truth[truth == 0],
        "votes agree": truth[shares.max(axis=1) == 1],
        "": truth[shares.idxmax(axis=1) != truth],
    }
    for cause, gold in chosen.items():
        fitted = cf.aggregate(votes, gold.sample(100, random_state=0))
        assert (
            n_audited(fitted) == 0 and "not a fair sample" in str(fitted) and cause in str(fitted)
        )
    for seed in range(30):
        assert n_audited(cf.aggregate(votes, truth.sample(100, random_state=seed))) == 100


def test_a_judges_bias_for_one_system_does_not_hide_a_gap():
    rng, system = np.random.default_rng(0), pd.Series(["A", "B"] * 2000, name="system")
    truth = pd.Series(rng.random(4000) < system.map({"A": 0.7, "B": 0.5}))
    seen = truth | ((system == "B") & (rng.random(4000) < 0.4))
    votes = np.where(
        rng.random((4000, 3)) < 0.9, seen.to_numpy()[:, None], ~seen.to_numpy()[:, None]
    )
    fitted = cf.aggregate(votes, truth.sample(300, random_state=0))
    for pairs in None, lambda task: task // 2:
        gap = fitted.compare(system, True, pairs).loc["A", "B"]
        assert 0.05 < gap["low"] < 0.2 < gap["high"]
    rates = fitted.rates(by=system)
    assert rates.index.names == ["system", "label"]
    assert rates.loc[("B", True), "low"] < 0.5 < rates.loc[("B", True), "high"] < 0.65
    assert rates["rate"].groupby("system").sum().tolist() == pytest.approx([1, 1])
    assert fitted.compare(system).loc["A", "B", True]["difference"] == pytest.approx(
        gap["difference"]
    )


def test_groups_are_matched_by_id_in_any_form(misled):
    votes, truth = misled
    fitted = cf.aggregate(votes, truth[::20])
    by = pd.Series(truth.index % 3, name="group")
    expected = fitted.rates(by=by)
    for form in by[::-1], by.to_dict(), by.rename(index=str), pd.concat([by, by]), lambda t: t % 3:
        assert fitted.rates(by=form).to_numpy().tolist() == expected.to_numpy().tolist()
    partly = fitted.rates(by=pd.Series({1: "x", 2: "x", 20: "y", 21: "y"}))
    assert partly["basis"].tolist() == ["unaudited"] * 2 + ["audited"] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.audit(0), "n must be"),
        (lambda model: model.label_accuracy(95), "level must be"),
        (lambda model: model.rates(by="system"), "keep="),
        (lambda model: model.rates(by=np.zeros(1500)), "never by position"),
        (lambda model: model.rates(by={"x": 1}), "no id of by"),
        (lambda model: model.rates(by=pd.Series([1, 2], [5, 5])), "task 5 two values"),
        (lambda model: model.compare(lambda task: task, 1), "2 to 100 groups"),
        (lambda model: model.compare(lambda task: task % 2, "cat"), "one of the classes"),
        (lambda model: model.compare(lambda t: t % 2, 1, lambda t: t), "nothing can be paired"),
        (lambda model: model.audits_needed(0), "width must be"),
    ],
)
def test_bad_settings_are_named(mixed, call, message):
    with pytest.raises(cf.InputError, match=message):
        call(cf.MajorityVote().fit(mixed.votes))


@pytest.mark.parametrize("of", ["rates", "accuracy"])
def test_the_audit_asked_for_gives_the_width(misled, of):
    votes, truth = misled
    order = cf.aggregate(votes).audit(2000).index

    def width(n):
        fitted = cf.aggregate(votes, truth[order[:n]])
        _, low, high = fitted.label_accuracy() if of == "accuracy" else fitted.rates().iloc[0, :3]
        return fitted, high - low

    fitted, now = width(150)
    assert (
        fitted.audits_needed(now + 0.001, of=of) == 0 and fitted.audits_needed(0.01, of=of) is None
    )
    assert width(150 + fitted.audits_needed(0.08, of=of))[1] == pytest.approx(0.075, abs=0.012)


def test_the_range_holds_on_public_sets_whatever_the_model(data):
    for name in "crowd/dog", "crowd/rte", "dependent/wrench_youtube", "dependent/tennis":
        votes, truth = cf.Votes(data.votes(name)), data.truth(name)
        truth = truth[truth.index.isin(votes.tasks)]
        for kind in cf.Consensus, cf.DawidSkene:
            fitted = kind().fit(votes)
            _, low, high = fitted.label_accuracy()
            assert low < (fitted.labels_[truth.index] == truth).mean() < high


@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
def test_agreement_at_chance_is_said_first_and_nothing_is_claimed(model):
    fitted = model().fit(cf.simulate(600, 30, 2, 3, accuracy=0.5).votes)
    first, *rest = str(fitted).splitlines()
    assert "at chance" in first and "%" not in "".join(rest)
    assert fitted.label_accuracy() == pytest.approx((np.nan, 0, 1), nan_ok=True)
    with pytest.raises(cf.InputError, match="at chance"):
        fitted.votes_needed()


def test_a_revisited_batch_is_not_counted_again(misled, tmp_path):
    votes, truth = misled
    fitted = cf.aggregate(votes)
    fitted.save(tmp_path / "model")
    again = pickle.loads(pickle.dumps(cf.load(tmp_path / "model").revisit(votes, truth[::10])))
    pd.testing.assert_frame_equal(again.worker_table(), fitted.worker_table())
    assert n_audited(again) == 200 and str(again).split("\n")[0] == str(fitted).split("\n")[0]
    with pytest.raises(cf.InputError, match="flatter"):
        cf.aggregate(votes, truth[::10]).revisit(votes, truth[::10])


def test_thousands_of_classes_need_no_table_by_class():
    rng, task = np.random.default_rng(0), np.arange(20_000) // 4
    truth = pd.Series(rng.integers(2500, size=5000))
    label = np.where(rng.random(len(task)) < 0.8, truth[task], rng.integers(2500, size=len(task)))
    votes = pd.DataFrame({"task": task, "worker": np.arange(len(task)) % 41, "label": label})
    fitted = cf.OneCoinDawidSkene().fit(votes, truth[::50])
    _, low, high = fitted.label_accuracy()
    assert low < (fitted.labels_ == truth).mean() < high and len(fitted.next_votes(9)) == 9
    assert fitted.worker_table()["accuracy"].mean() == pytest.approx(0.8, abs=0.02)
    cf.write_report(fitted, page := io.BytesIO())
    assert b"30 commonest" in page.getvalue() and "values" not in vars(fitted.result_.local)


def test_a_panel_of_rules_is_audited_by_whole_new_fits(model, data):
    votes, truth = (
        cf.Votes(data.votes("dependent/wrench_youtube")),
        data.truth("dependent/wrench_youtube"),
    )
    gold = truth[truth.index.isin(votes.tasks)].sample(100, random_state=0)
    fitted = model().fit(votes, true_labels=gold)
    labels, (_, low, high) = fitted.labels_.drop(gold.index), fitted.label_accuracy()
    assert low < (labels == truth[labels.index]).mean() < high
