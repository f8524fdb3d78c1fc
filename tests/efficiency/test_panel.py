import itertools

import numpy as np
import pytest
from scipy import special, stats

import crowdfast as cf
from crowdfast._utils.errors import InputError
from crowdfast.efficiency import Panel, relative_efficiency, simulate_sample

ENDS = [1, np.inf]
SENSITIVITY, SPECIFICITY = [0.8, 0.7, 0.9, 0.6], [0.75, 0.85, 0.6, 0.7]


def pattern_chances(sensitivity, specificity, leaders, copy_rates):
    """List every pattern of votes, and its probability in each class."""
    votes = np.array(list(itertools.product([0, 1], repeat=len(leaders))))
    chances = np.ones((2, len(votes)))
    for j, leader in enumerate(leaders):
        yes = np.array([[1 - specificity[j]], [sensitivity[j]]])
        own = np.where(votes[:, j], yes, 1 - yes)
        if leader >= 0:
            tied = np.where(votes[:, leader], sensitivity[leader], specificity[leader])
            copy = tied if copy_rates is None else copy_rates[j]
            own = copy * (votes[:, j] == votes[:, leader]) + (1 - copy) * own
        chances *= own
    return votes, chances


def eff_1_by_fisher_information(chances, unknowns, prevalence, delta):
    """Compare the boundary's variance with and without the classes, from the likelihood alone."""
    x = np.linspace(-10, 10, 401)[:, None]

    def joint(theta):
        share, mean_0, mean_1, deviation, *rest = theta
        by_class = [(1 - share) * stats.norm.pdf(x, mean_0, deviation)]
        by_class += [share * stats.norm.pdf(x, mean_1, deviation)]
        return np.array(by_class) * chances(np.array(rest))[:, None, :]

    def boundary(theta):
        share, mean_0, mean_1, deviation = theta[:4]
        return (mean_0 + mean_1) / 2 - special.logit(share) * deviation**2 / (mean_1 - mean_0)

    theta = np.array([prevalence, -delta / 2, delta / 2, 1, *unknowns])

    def slopes(f):
        return np.array([f(theta + h) - f(theta - h) for h in 1e-6 * np.eye(len(theta))]) / 2e-6

    def variance(density):
        scores = (slopes(density) / np.sqrt(density(theta))).reshape(len(theta), -1)
        return slopes(boundary) @ np.linalg.solve(scores @ scores.T, slopes(boundary))

    return variance(joint) / variance(lambda theta: joint(theta).sum(axis=0))


def test_independent_workers():
    found = relative_efficiency(Panel(SENSITIVITY[:3], SPECIFICITY[:3]), 0.7, 2, ENDS)
    assert found == pytest.approx([0.39111050475, 0.57537233745], abs=1e-10)


@pytest.mark.parametrize("leaders", [[-1, 0, 1, 2], [2, 2, -1, 0], [-1, 0, -1, 2]])
@pytest.mark.parametrize("copy_rates", [None, [0.2, 0.3, 0.5, 0.4]], ids=["tied", "free"])
def test_cooperative_workers_match_brute_force(leaders, copy_rates):
    free = np.array(leaders) >= 0 if copy_rates else np.zeros(4, bool)

    def chances(unknowns):
        rates = np.zeros(4)
        rates[free] = unknowns[8:]
        return pattern_chances(unknowns[:4], unknowns[4:8], leaders, rates if copy_rates else None)[
            1
        ]

    unknowns = np.r_[SENSITIVITY, SPECIFICITY, np.array(copy_rates or [0] * 4)[free]]
    panel = Panel(SENSITIVITY, SPECIFICITY, leaders, copy_rates)
    expected = eff_1_by_fisher_information(chances, unknowns, 0.7, 1.5)
    assert relative_efficiency(panel, 0.7, 1.5) == pytest.approx(expected, abs=1e-8)
    g0, g1 = chances(unknowns)
    assert panel.index == pytest.approx(np.sqrt((g1 - g0) @ np.log(g1 / g0)) / 2)


@pytest.mark.parametrize("n_votes", [1, 2, 3, 12])
def test_interchangeable_votes_match_brute_force(n_votes):
    def chances(rates):
        return stats.binom.pmf(np.arange(n_votes + 1), n_votes, [[1 - rates[1]], [rates[0]]])

    expected = eff_1_by_fisher_information(chances, [0.8, 0.65], 0.3, 2)
    found = relative_efficiency(Panel(0.8, 0.65, n_votes=n_votes), 0.3, 2)
    assert found == pytest.approx(expected, abs=1e-8)


def test_twenty_like_workers_are_twenty_votes():
    named = relative_efficiency(Panel([0.62] * 20, [0.57] * 20), 0.3, [[1], [2]], ENDS)
    votes = relative_efficiency(Panel(0.62, 0.57, n_votes=20), 0.3, [[1], [2]], ENDS)
    np.testing.assert_allclose(named, votes, atol=1e-10)


def test_a_duplicate_adds_nothing_and_a_follower_who_never_copies_is_independent():
    def worth(n, *cooperation):
        return relative_efficiency(
            Panel(SENSITIVITY[:n], SPECIFICITY[:n], *cooperation), 0.7, 2, ENDS
        )

    assert worth(4, [-1, -1, -1, 1], [0, 0, 0, 1]) == pytest.approx(worth(3), abs=1e-10)
    assert worth(4, [-1, -1, -1, 1], [0, 0, 0, 0]) == pytest.approx(worth(4), abs=1e-10)


def test_more_votes_are_worth_more():
    worth = relative_efficiency(Panel(0.8, 0.7, n_votes=np.arange(1, 60)), 0.6, 1.5, 5)
    assert np.all(np.diff(worth) > 0)
    assert worth[-1] > 0.9999


def test_drawn_votes_have_the_panels_patterns():
    leaders = [2, 2, -1, 0]
    votes = simulate_sample(Panel(SENSITIVITY, SPECIFICITY, leaders), 1, 2, 1, 100_000, seed=0).y
    shares = np.bincount((votes @ [8, 4, 2, 1]).astype(int)) / len(votes)
    expected = pattern_chances(SENSITIVITY, SPECIFICITY, leaders, None)[1][1]
    np.testing.assert_allclose(shares, expected, atol=0.004)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (([0.8] * 21, [0.8] * 21), {}, "1 to 20 named workers"),
        (([], []), {}, "1 to 20 named workers"),
        (([0.8, 0.7], [0.8]), {}, "specificity must have one value for each of 2"),
        (([0.8, 1.2], [0.8, 0.7]), {}, "sensitivity must be"),
        (([0.8, 0.7], [0.8, 0.7], [1, 0]), {}, "cycle"),
        (([0.8, 0.7], [0.8, 0.7], [-1, 2]), {}, "leaders must be"),
        (([0.8, 0.7], [0.8, 0.7], None, [0, 0.5]), {}, "need leaders"),
        ((0.8, 0.7), {"n_votes": 0}, "n_votes must be"),
        ((0.8, 0.7, [-1]), {"n_votes": 2}, "no leaders"),
    ],
)
def test_bad_panels_are_named(arguments, keywords, message):
    with pytest.raises(InputError, match=message):
        Panel(*arguments, **keywords)


def crowd_votes(panel, n_tasks=40_000):
    return simulate_sample(panel, 0.6, 1, 1, n_tasks, seed=0).y


def test_a_small_dense_crowd_is_named():
    panel = Panel.from_model(cf.DawidSkene().fit(crowd_votes(Panel(SENSITIVITY, SPECIFICITY))))
    np.testing.assert_allclose(panel.sensitivity, SENSITIVITY, atol=0.015)
    np.testing.assert_allclose(panel.specificity, SPECIFICITY, atol=0.015)
    assert panel.n_votes is panel.leaders is None


@pytest.mark.parametrize("copy_rates", [None, [0, 0, 0, 0.5]], ids=["tied", "free"])
def test_followers_keep_their_leaders_and_their_own_rates(copy_rates):
    truth = Panel(SENSITIVITY, SPECIFICITY, [-1, -1, -1, 0], copy_rates)
    model = cf.Cooperative({3: 0}, "learn" if copy_rates else "leader").fit(crowd_votes(truth))
    panel = Panel.from_model(model)
    assert panel.leaders == truth.leaders
    assert panel.copy_rates == (copy_rates and pytest.approx(copy_rates, abs=0.02))
    np.testing.assert_allclose(panel.sensitivity, SENSITIVITY, atol=0.03)


def test_a_sparse_crowd_becomes_votes_at_the_vote_weighted_rates():
    votes = crowd_votes(Panel([0.9] * 5 + [0.6] * 10, [0.8] * 5 + [0.7] * 10))
    # Each of the first five votes four times as often as each of the others: 6 votes a task.
    votes[np.random.default_rng(1).random(votes.shape) > [0.8] * 5 + [0.2] * 10] = np.nan
    model = cf.DawidSkene().fit(votes)
    panel = Panel.from_model(model)
    assert (panel.sensitivity, panel.specificity) == pytest.approx((0.8, 23 / 30), abs=0.005)
    assert panel.n_votes == 6
    assert Panel.from_model(model, n_votes=[1, 2]).n_votes.tolist() == [1, 2]


def test_a_worker_who_never_says_no():
    panel = Panel.from_model(cf.MajorityVote().fit([[1, 1, 1], [0, 0, 1]]))
    np.testing.assert_allclose(
        [panel.sensitivity, panel.specificity], [[1, 1, 1], [1, 1, 0]], atol=1e-9
    )


def test_a_panel_needs_a_model_fitted_to_two_classes():
    for model, message in [
        (cf.MajorityVote().fit([[0, 1, 2]]), "two classes"),
        (cf.DawidSkene(), "not fitted"),
        (cf.StochasticLDA().fit([[0], [1], [2]], [0.1, 0.9, 0.6]), "no workers"),
        ([[0, 1]], "fitted aggregator"),
    ]:
        with pytest.raises(InputError, match=message):
            Panel.from_model(model)
