"""Further simulated crowds, with other set-ups and parameters than those of crowds.py."""

import numpy as np
import pandas as pd

from bench.crowds import Crowd, majority_errs, named, ordinal, panel

REGIMES, GOLD, BATCHES = {}, {}, {}
AMBIGUOUS = {"three_samples_three_humans_loose"}


def regime(function):
    REGIMES[function.__name__] = function
    return function


def matrices(crowd, conf, per):
    t, w = crowd.deal(len(conf), per)
    cum = conf[w, crowd.truth[t]].cumsum(1)
    crowd.add(
        t, named("w", w), (crowd.rng.random(len(t))[:, None] > cum).sum(1).clip(max=crowd.k - 1)
    )
    return crowd.done()


@regime
def adversaries_3_votes(seed):
    crowd = Crowd(seed, 4000)
    t, w = crowd.deal(24, 3)
    crowd.ask(named("w", w), np.where(w < 5, 0.15, 0.85), t)
    return crowd.done()


@regime
def adversaries_5_votes(seed):
    crowd = Crowd(seed, 2500)
    t, w = crowd.deal(20, 5)
    crowd.ask(named("w", w), np.where(w < 6, 0.2, 0.8), t)
    return crowd.done()


@regime
def own_confusions_3_votes(seed):
    crowd = Crowd(seed, 5000, 4)
    return matrices(
        crowd, 0.45 * np.eye(4) + 0.55 * crowd.rng.dirichlet(np.full(4, 0.3), (25, 4)), 3
    )


@regime
def strict_and_lenient_3_votes(seed):
    crowd = Crowd(seed, 4000, 2, [0.7, 0.3])
    return matrices(
        crowd, np.array([[[0.98, 0.02], [0.5, 0.5]], [[0.6, 0.4], [0.03, 0.97]]] * 8), 3
    )


@regime
def one_label_half_3_votes(seed):
    crowd = Crowd(seed, 3000, 3)
    t, w = crowd.deal(30, 3)
    crowd.add(t, named("w", w), np.where(w < 15, 1, crowd.noisy(crowd.truth[t], 0.9)))
    return crowd.done()


@regime
def one_label_70_many_workers(seed):
    crowd = Crowd(seed, 2500, 4)
    t, w = crowd.deal(400, 9)
    crowd.add(t, named("w", w), np.where(w < 280, 2, crowd.noisy(crowd.truth[t], 0.85)))
    return crowd.done()


@regime
def spammers_half_4_votes(seed):
    crowd = Crowd(seed, 1500, 5)
    t, w = crowd.deal(60, 4)
    crowd.ask(named("w", w), np.where(w < 30, 0.2, 0.9), t)
    return crowd.done()


@regime
def expert_and_two_weak(seed):
    return panel(seed, 1500, 3, [0.95, 0.6, 0.55])


@regime
def expert_and_four_weak(seed):
    return panel(seed, 600, 2, [0.95, 0.62, 0.6, 0.6, 0.58])


@regime
def two_experts_five_weak(seed):
    return panel(seed, 2000, 2, [0.99, 0.98, 0.65, 0.7, 0.6, 0.65, 0.7])


@regime
def biased_panel_of_three(seed):
    crowd = Crowd(seed, 2000, 2, [0.8, 0.2])
    for j, (a, b) in enumerate([(0.99, 0.5), (0.97, 0.55), (0.75, 0.97)]):
        crowd.ask(f"w{j}", np.where(crowd.truth, b, a))
    return crowd.done()


@regime
def two_sites_two_raters(seed):
    crowd = Crowd(seed, 3000, 3)
    crowd.truth = np.where(
        crowd.tasks % 2,
        crowd.rng.choice(3, 3000, p=[0.9, 0.05, 0.05]),
        crowd.rng.choice(3, 3000, p=[0.1, 0.3, 0.6]),
    )
    for g in 0, 1:
        crowd.pool(4, 2, 0.85, 0.95, crowd.tasks[g::2], f"g{g}")
    return crowd.done()


@regime
def shifts_with_drifting_mix(seed):
    crowd = Crowd(seed, 6000)
    crowd.truth = (crowd.rng.random(6000) < np.linspace(0.03, 0.95, 6000)) * 1
    for j in range(58):
        crowd.ask(
            f"w{j}",
            crowd.rng.uniform(0.78, 0.92),
            crowd.tasks[max(0, 100 * j - 100) : 100 * j + 300],
        )
    return crowd.done()


@regime
def queues_by_class_small_teams(seed):
    crowd = Crowd(seed, 900, 6)
    g = crowd.tasks % 6
    crowd.truth = crowd.noisy(g, 0.85)
    for k in range(6):
        crowd.pool(4, 3, 0.75, 0.9, crowd.tasks[g == k], f"g{k}")
    return crowd.done()


@regime
def tight_samples_four_humans(seed):
    crowd = Crowd(seed, 1500, 4)
    v = crowd.noisy(crowd.truth, 0.68)
    for j in range(6):
        crowd.add(crowd.tasks, f"m{j}", crowd.noisy(v, 0.98))
    for j in range(4):
        crowd.ask(f"h{j}", 0.8)
    return crowd.done()


@regime
def three_samples_three_humans_loose(seed):
    crowd = Crowd(seed, 1500, 2)
    v = crowd.noisy(crowd.truth, 0.7)
    for j in range(3):
        crowd.add(crowd.tasks, f"m{j}", crowd.noisy(v, 0.9))
    for j in range(3):
        crowd.ask(f"h{j}", 0.88)
    return crowd.done()


@regime
def five_humans_two_samples(seed):
    crowd = Crowd(seed, 2000, 3)
    v = crowd.noisy(crowd.truth, 0.72)
    for j in range(2):
        crowd.add(crowd.tasks, f"m{j}", crowd.noisy(v, 0.92))
    for j in range(5):
        crowd.ask(f"h{j}", 0.9)
    return crowd.done()


@regime
def expert_three_humans_three_samples(seed):
    crowd = Crowd(seed, 2000, 2)
    v = crowd.noisy(crowd.truth, 0.7)
    for j in range(3):
        crowd.add(crowd.tasks, f"m{j}", crowd.noisy(v, 0.93))
    for j, a in enumerate([0.98, 0.88, 0.85, 0.85]):
        crowd.ask(f"h{j}", a)
    return crowd.done()


@regime
def two_rings(seed):
    crowd = Crowd(seed, 3000, 4)
    t, w = crowd.deal(60, 6)
    a, b = crowd.rng.integers(4, size=(2, 3000))
    crowd.add(
        t,
        named("w", w),
        np.where(
            w < 10, a[t], np.where(w < 18, crowd.noisy(b[t], 0.9), crowd.noisy(crowd.truth[t], 0.8))
        ),
    )
    return crowd.done()


@regime
def suggestions_accepted(seed):
    crowd = Crowd(seed, 3000, 3)
    m = crowd.ask("model", 0.7)
    t, w = crowd.deal(20, 4)
    crowd.add(
        t,
        named("w", w),
        np.where(
            (w < 8) & (crowd.rng.random(len(t)) < 0.8), m[t], crowd.noisy(crowd.truth[t], 0.88)
        ),
    )
    return crowd.done()


@regime
def difficulty_varies(seed):
    crowd = Crowd(seed, 3000, 3)
    t, w = crowd.deal(50, 5)
    crowd.ask(named("w", w), (1 / 3 + 2 / 3 * crowd.rng.beta(2, 1, 3000))[t], t)
    return crowd.done()


@regime
def escalation_to_seniors(seed):
    crowd = Crowd(seed, 5000, 3, [0.75, 0.2, 0.05])
    t, w = crowd.deal(15, 2)
    said = crowd.ask(named("w", w), 0.8, t)
    d = crowd.tasks[(said[::2] != said[1::2]) | (said[::2] == 2)]
    crowd.ask(named("s", d % 3), 0.96, d)
    return crowd.done()


@regime
def rules_three_classes(seed):
    crowd = Crowd(seed, 5000, 3, [0.6, 0.3, 0.1])
    for j in range(15):
        f = crowd.some(
            np.where(
                crowd.truth == j % 3, crowd.rng.uniform(0.1, 0.5), crowd.rng.uniform(0.005, 0.06)
            )
        )
        for k in range(1 + 2 * (j == 4)):
            crowd.add(f, f"r{j}-{k}", j % 3)
    v, t = crowd.done()
    return v, t.loc[np.unique(v.task)]


@regime
def rare_3_of_4_classes(seed):
    return Crowd(seed, 8000, 4, [0.94, 0.03, 0.02, 0.01]).pool(40, 3, 0.85, 0.97).done()


@regime
def heavy_tailed_loads(seed):
    crowd = Crowd(seed, 4000, 3)
    t = np.repeat(crowd.tasks, 4)
    w = crowd.rng.zipf(1.4, len(t)) % 500
    k = ~pd.DataFrame({"t": t, "w": w}).duplicated().values
    a = crowd.rng.uniform(0.6, 0.95, 500)
    a[1] = 0.36
    crowd.ask(named("w", w[k]), a[w[k]], t[k])
    return crowd.done()


@regime
def ordinal_four_raters(seed):
    return ordinal(seed, 4, 4, 0.7, 0.5)


@regime
def ordinal_pairs_of_ten(seed):
    return ordinal(seed, 10, 3, 0.9, 0.35)


@regime
def tiny_20x5(seed):
    return panel(seed, 20, 3, [0.9, 0.8, 0.7, 0.6, 0.5])


@regime
def gold_few_corrections(seed):
    return Crowd(seed, 1000, 3).pool(20, 3, 0.6, 0.9).done()


@regime
def gold_half_corrections(seed):
    return gold_few_corrections(seed)


@regime
def gold_unanimous(seed):
    return gold_few_corrections(seed)


@regime
def gold_20(seed):
    return gold_few_corrections(seed)


GOLD.update(
    gold_few_corrections=lambda v, t: t[majority_errs(v, t)].head(12),
    gold_half_corrections=lambda v, t: t[majority_errs(v, t) & (t.index < 450) | (t.index > 940)],
    gold_unanimous=lambda v, t: t[v.groupby("task").label.nunique() == 1].head(100),
    gold_20=lambda v, t: t.head(20),
)


@regime
def batch_small_shifted(seed):
    crowd = Crowd(seed, 3200, 3, [0.8, 0.15, 0.05])
    crowd.truth[3000:] = crowd.rng.choice(3, 200, p=[0.05, 0.15, 0.8])
    return crowd.pool(15, 3, 0.7, 0.9).done()


BATCHES["batch_small_shifted"] = lambda v: [v[v.task < 3000], v[v.task >= 3000]]
