"""Audits of numbers, levels and sets, and their reports."""

import io

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench.kind_crowds import levels, raters, tickers


def system(task):
    return "AB"[task % 2]


def test_audited_means_cover_a_gap_that_the_crowd_cannot_see():
    crowd = raters()
    truth, votes = 1 + crowd.truth + crowd.truth.index % 2 / 2, cf.Votes(crowd.votes)
    plain, means = cf.Ratings().fit(votes), truth.groupby(system).mean()
    assert plain.means(by=system)["basis"].tolist() == ["unaudited"] * 2
    covered = []
    for seed in range(20):
        model = cf.Ratings().fit(votes, truth[plain.audit(60, seed).index])
        table, gap = model.means(by=system), model.compare(system).iloc[0]
        covered += [*means.between(table["low"], table["high"])]
        covered.append(gap["low"] < means["A"] - means["B"] < gap["high"] < 0)
    assert np.mean(covered) >= 0.9
    assert model.audits_needed(1.0) == 0 < model.audits_needed(0.16)


def test_a_reviews_answers_do_not_spoil_an_audits():
    crowd = raters()
    plain = cf.Ratings().fit(crowd.votes)
    checked = plain.audit(50).index.union(plain.review(100).index)
    model = cf.Ratings().fit(crowd.votes, crowd.truth[checked] + 3)
    assert 50 <= model.means()["n_audited"].item() < 60
    assert model.scores_.mean() == pytest.approx(crowd.truth.mean() + 3, abs=0.1)
    assert not model.audit().index.isin(checked).any()


def test_a_review_starts_with_an_outlier():
    votes = raters().votes
    votes.loc[12, "label"] = 99.5
    first = cf.Ratings().fit(votes).review(3).iloc[0]
    assert first.name == 2
    assert f"{votes['worker'][12]}: 99.5" in first["votes"]


def test_mean_levels():
    crowd = levels()
    model = cf.Ordinal().fit(
        crowd.votes.assign(label=crowd.votes["label"] * 10), crowd.truth[:80] * 10
    )
    mean = model.means().iloc[0]
    assert mean["low"] < 10 * crowd.truth.mean() < mean["high"] < mean["low"] + 3
    assert model.compare_means(system)["low"].item() < 0


def test_rates_of_options_cover_the_truth():
    crowd = tickers()
    drawn = cf.MultiLabel().fit(crowd.votes).audit(150).index
    model = cf.MultiLabel().fit(crowd.votes, crowd.truth.loc[drawn])
    table, truth = model.rates(by=system), crowd.truth.groupby(system).mean().stack()
    assert truth.between(table["low"].to_numpy(), table["high"].to_numpy()).mean() >= 0.9
    assert (table["high"] - table["low"]).max() < 0.2
    gaps = model.compare(system)["difference"]
    np.testing.assert_allclose(gaps, table["rate"]["A"] - table["rate"]["B"], atol=1e-9)
    assert model.compare(system, "o3")["difference"].item() == gaps.iloc[3]


@pytest.mark.parametrize(
    ("make", "crowd"), [(cf.Ratings, raters(200)), (cf.MultiLabel, tickers(200))]
)
@pytest.mark.parametrize("n_gold", [0, 40])
def test_a_saved_model_reports_on_its_old_votes(make, crowd, n_gold, tmp_path):
    votes = crowd.votes.assign(worker=crowd.votes["worker"].map("<b>{}".format), text="<i>x")
    votes, gold = cf.Votes(votes, keep="text"), crowd.truth[:n_gold] if n_gold else None
    fitted = make().fit(votes, gold)
    fitted.save(tmp_path / "model")
    model, page = cf.load(tmp_path / "model").revisit(votes, gold), io.BytesIO()
    pd.testing.assert_frame_equal(model.task_table(), fitted.task_table())
    cf.write_report(model, page)
    text = page.getvalue().decode()
    assert ("Nothing here is measured" in text) == (not n_gold)
    assert "&lt;i&gt;x" in text
    assert "&lt;b&gt;1" in text
    assert "<i>" not in text
