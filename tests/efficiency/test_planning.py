import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import crowdfast as cf
from crowdfast.efficiency import (
    Beta,
    Flip,
    Panel,
    plan,
    plot_beta_distributions,
    plot_efficiency_by_index,
    plot_error_by_budget,
    relative_efficiency,
    simulate_sample,
)

STATED = {"prevalence": 0.9, "delta": 2, "n_features": 1}
PRICES = {"expert_price": 1, "item_price": 0.1}


def test_a_plan_worked_by_hand():
    # Beta(2, 4) has the AER 0.5187048783 here, and the efficiency 0.49285749873.
    result = plan(**STATED, **PRICES, soft=Beta(2, 4), soft_price=0.2, excess_error=0.001)
    assert result.table["items"].to_dict() == {"expert": 256, "soft": 519}
    assert result.table["cost"].tolist() == pytest.approx([281.6, 155.7])
    assert result.best == "soft"
    assert result.target_error == result.bayes_error + 0.001
    assert result.error(300)["soft"].item() == pytest.approx(result.bayes_error + 0.0005187048783)
    assert "Best: soft, 519 items for 155.7." in str(result)

    same = plan(
        **STATED, **PRICES, soft=Beta(2, 4), soft_price=0.2, target_error=result.target_error
    )
    assert same.table.equals(result.table)


@pytest.mark.parametrize(("item_price", "best"), [(0, "1 vote"), (1, "5 votes"), (50, "expert")])
def test_dear_items_deserve_better_labels(item_price, best):
    crowd = Panel(0.8, 0.8, n_votes=1)
    population = {"prevalence": 0.5, "delta": 2, "n_features": 10}
    result = plan(**population, crowd=crowd, expert_price=2, vote_price=0.1, item_price=item_price)
    assert result.best == best
    assert len(result.table) == 6


def test_a_named_panel_is_bought_whole():
    crowd = Panel([0.8, 0.7, 0.9], [0.75, 0.85, 0.6])
    table = plan(prevalence=0.7, delta=2, n_features=1, crowd=crowd, vote_price=2).table
    assert table.loc["panel", ["price", "efficiency"]].tolist() == pytest.approx([6, 0.39111050475])


def test_an_easy_problem_still_needs_enough_items_for_a_covariance():
    with pytest.warns(cf.CrowdfastWarning, match="so few items"):
        result = plan(prevalence=0.5, delta=12, n_features=50, expert_price=1)
    assert result.table["items"].item() == 52


@pytest.mark.parametrize(
    ("source", "price"),
    [
        ({"soft": Beta(2, 4)}, {"soft_price": 0.2}),
        ({"crowd": Panel(0.8, 0.7, n_votes=3)}, {"vote_price": 0.2}),
    ],
    ids=["soft labels", "votes"],
)
def test_a_pilot_gives_the_true_plan_within_its_intervals(source, price):
    truth = plan(prevalence=0.7, delta=2, n_features=10, **source, **price, **PRICES).table
    X, y, _ = simulate_sample(*source.values(), 0.7, 2, 10, 3000, seed=1)
    result = plan(X, y, **price, **PRICES, n_bootstrap=60)
    table = result.table
    assert result.notes == []
    assert table["chance_best"].sum() == pytest.approx(1)
    assert table["chance_best"].idxmax() == result.best == truth["cost"].idxmin()
    for name in ("efficiency", "items", "cost"):
        low, high = table[f"{name}_low"], table[f"{name}_high"]
        assert truth[name].between(low, high).all()
        assert "crowd" in source or (high < 1.4 * low).all()  # votes may hide shared errors


def misled_pilot(share):
    """Return a pilot on a share of whose items all five votes follow the wrong class."""
    rng, (X, _, truth) = np.random.default_rng(0), simulate_sample(Flip(0), 0.5, 1, 10, 2000, 0)
    seen = truth != (rng.random(2000) < share)
    return X, Panel(0.8, 0.8, n_votes=5).draw(seen, rng), truth.astype(int)


@pytest.mark.parametrize("share", [0, 0.15])
def test_gold_measures_the_errors_that_a_crowd_shares(share):
    X, Y, truth = misled_pilot(share)
    options = {"vote_price": 1, "max_votes": 25, "excess_error": 0.001, "n_bootstrap": 0}
    result = plan(X, Y, true_labels=truth, **options)
    assert result.setting.shared_errors == pytest.approx(share, abs=0.03)
    # Endless votes give the class that the crowd sees, which is one label with that error rate.
    at = result.setting
    ceiling = relative_efficiency(Flip(at.shared_errors), at.prevalence, at.delta, 10)
    assert result.table["efficiency"]["25 votes"] == pytest.approx(ceiling, abs=0.02)


def test_a_real_crowds_intervals_hold_its_measured_efficiencies(data):
    tasks, X, split = data.features("features/amazon_isbook")
    votes, train = data.votes("features/amazon_isbook"), split == "train"
    with pytest.warns(cf.CrowdfastWarning, match="far from"):
        result = plan(X[train, :10], votes, tasks=tasks[train], vote_price=1, max_votes=3)
    table, measured = result.table, np.array([0.65, 0.78, 0.82])  # by bench/efficiency_real.py
    assert ((table["efficiency_low"] < measured) & (measured < table["efficiency_high"])).all()


def test_a_pilot_may_have_more_features_than_items():
    X, y, _ = simulate_sample(Panel(0.9, 0.9, n_votes=3), 0.5, 3, 400, 300, seed=0)
    with pytest.warns(cf.CrowdfastWarning, match="extrapolated"):
        result = plan(X, y, **PRICES, n_bootstrap=40)
    assert result.bayes_error_low < stats.norm.cdf(-1.5) < result.bayes_error_high < 0.16
    assert result.setting.n_features == 400 and "90% interval" in result.summary()


def test_the_seed_fixes_the_intervals_and_hard_labels_are_one_vote():
    X, y, _ = simulate_sample(Flip(0.2), 0.7, 2, 3, 1000, seed=0)
    first, again, other = (plan(X, y, vote_price=1, n_bootstrap=5, seed=s) for s in (1, 1, 2))
    assert first.table.equals(again.table)
    assert not first.table.equals(other.table)
    assert first.setting.crowd.sensitivity == pytest.approx(0.8, abs=0.04)


def test_many_features_do_not_inflate_delta():
    samples = [simulate_sample(Beta(2, 4), 0.5, 2, 50, 1000, seed)[:2] for seed in range(15)]
    fitted = [cf.StochasticLDA(shrinkage=0).fit(X, y).delta_ for X, y in samples]
    deltas = [plan(X, y, expert_price=1, n_bootstrap=0).setting.delta for X, y in samples]
    assert abs(np.mean(deltas) - 2) < (np.mean(fitted) - 2) / 2


def test_a_target_near_the_floor_may_need_infinitely_many():
    X, y, _ = simulate_sample(Beta(2, 4), 0.7, 2, 3, 300, seed=0)
    floor = plan(X, y, **PRICES, n_bootstrap=0).bayes_error
    table = plan(X, y, **PRICES, target_error=floor + 0.001, n_bootstrap=20).table
    assert table["items_low"].item() < table["items"].item() < table["items_high"].item() == np.inf


@pytest.mark.parametrize(
    ("spoil", "doubt"),
    [
        (lambda X, truth, rng: np.exp(X), "from a mixture of two normals"),
        (lambda X, truth, rng: np.c_[X, rng.standard_t(3, len(X))], "heavy tails"),
        (lambda X, truth, rng: np.c_[X[:, 0], X[:, 1:] * (1 + truth[:, None])], "other's variance"),
        (lambda X, truth, rng: np.c_[X, rng.random(len(X)) < 0.2 + 0.6 * truth], "clusters"),
    ],
)
def test_a_pilot_far_from_the_model_is_called_so(spoil, doubt):
    X, y, truth = simulate_sample(Beta(2, 4), 0.7, 2, 3, 2000, seed=0)
    with pytest.warns(cf.CrowdfastWarning) as caught:
        result = plan(spoil(X, truth, np.random.default_rng(1)), y, **PRICES, n_bootstrap=0)
    assert any("far from the two-Gaussian" in note and doubt in note for note in result.notes)
    assert [str(warning.message) for warning in caught] == result.notes


@pytest.mark.parametrize("seed", range(6))
def test_a_pilot_whose_features_are_noise_is_called_so(seed):
    X, y, _ = simulate_sample(Beta(2, 4), 0.5, 0, 30, 500, seed)
    with pytest.warns(cf.CrowdfastWarning, match="separation is noise"):
        plan(X, y, **PRICES, n_bootstrap=0)


def test_normal_pilots_raise_no_doubts():
    for seed in range(40):
        X, y, _ = simulate_sample(Beta(2, 4), 0.7, 2, 1 + seed % 8, 100 + 20 * seed, seed)
        assert plan(X, y, **PRICES, excess_error=0.001, n_bootstrap=0).notes == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (STATED, "at least one of expert_price"),
        ({**STATED, "expert_price": -1}, "expert_price must be"),
        ({**STATED, "expert_price": 0}, "both 0"),
        ({**STATED, "soft_price": 1}, "soft_price needs"),
        ({**STATED, "vote_price": 1}, "vote_price needs"),
        ({**STATED, **PRICES, "crowd": Beta(2, 4)}, "crowd must be a Panel"),
        ({**STATED, **PRICES, "soft": Beta([1, 2], 4)}, "one supervisor"),
        ({**STATED, **PRICES, "max_votes": 10**9}, "max_votes must be"),
        ({**STATED, **PRICES, "target_error": 0.05}, "least possible is 0.07"),
        ({**STATED, **PRICES, "target_error": 0.1, "excess_error": 0.1}, "not both"),
        ({**PRICES, "delta": 2}, "all of prevalence"),
        ({**STATED, **PRICES, "X": np.eye(2), "y": [0.1, 0.8]}, "don't state them"),
        ({**PRICES, "X": np.eye(2), "y": [0.1, 0.8]}, "at least 30 labelled"),
    ],
)
def test_bad_plans_are_named(arguments, message):
    with pytest.raises(cf.InputError, match=message):
        plan(**arguments)


def test_figure_1_draws_both_classes():
    zero, one = plot_beta_distributions([Beta(2, 4)], ax=Figure().subplots()).lines
    np.testing.assert_allclose(zero.get_ydata(), stats.beta.cdf(zero.get_xdata(), 2, 4))
    np.testing.assert_allclose(one.get_ydata(), stats.beta.cdf(one.get_xdata(), 4, 2))


def test_figure_2_runs_from_no_supervision_to_beta_1_5():
    line = plot_efficiency_by_index(ax=Figure().subplots()).lines[0]
    expected = [[0, 0.100800981586654], [4 / 6**0.5, 0.897633295401826]]
    np.testing.assert_allclose(line.get_xydata()[[0, -1]], expected)


def test_each_curve_meets_the_target_at_its_cost():
    result = plan(**STATED, **PRICES, soft=Beta(2, 4), soft_price=0.2, excess_error=0.001)
    lines = plot_error_by_budget(result, ax=Figure().subplots()).lines
    for line, cost in zip(lines, result.table["cost"], strict=False):
        assert np.interp(cost, *line.get_data()) == pytest.approx(result.target_error, abs=1e-5)
