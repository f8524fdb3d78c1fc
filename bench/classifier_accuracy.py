"""Classifiers and priors on the public sets with features: python -m bench.classifier_accuracy"""

import warnings

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdfast as cf
from bench import datasets
from crowdfast.efficiency import Perfect, simulate_sample

#: Each set, and the test accuracy that the defaults should reach.
SETS = {
    "features/music": 0.685,
    "features/amazon_isbook": 0.948,
    "dependent/wrench_youtube": 0.88,
    "features/medical_treat": None,
}


def load(name):
    """Return the training features and votes, the test features, and the truth."""
    (tasks, X, split), votes = datasets.features(name), datasets.votes(name)
    train, test = (
        pd.DataFrame(X[split == part], tasks[split == part]) for part in ("train", "test")
    )
    return train, votes[votes["task"].isin(train.index)], test, datasets.truth(name)


def logistic():
    return cf.CrowdClassifier(make_pipeline(StandardScaler(), LogisticRegression(C=0.1)))


def on_test_set(name):
    X, votes, test, truth = load(name)
    models = {
        "Raykar": cf.RaykarClassifier(),
        "Raykar, scaled": make_pipeline(StandardScaler(), cf.RaykarClassifier()),
        "Cooperative": cf.CooperativeClassifier(),
        "CrowdClassifier": logistic(),
    }
    if votes["label"].nunique() == 2:
        models["StochasticLDA"] = cf.StochasticLDA()
    found = {k: m.fit(X, votes).score(test, truth[test.index]) for k, m in models.items()}
    found["true labels"] = cf.RaykarClassifier().fit(X, votes, truth).score(test, truth[test.index])
    return found | {"target": SETS[name]}


def calibration_error(p, truth):
    confidence, right = p.max(axis=1), p.idxmax(axis=1) == truth
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(p)


def on_training_rows(name):
    """Score the labels of the rows that have both votes and a truth."""
    X, votes, _, truth = load(name)
    alone = cf.aggregate(votes).probas_
    truth = truth[truth.index.intersection(alone.index)]

    def accuracy(p):
        return (p.loc[truth.index].idxmax(axis=1) == truth).mean()

    def posterior(model):
        return pd.DataFrame(model.fit(X, votes).posterior_, X.index, model.classes_)

    ours, prior = posterior(cf.RaykarClassifier()), cf.cross_val_proba(logistic(), X, votes)
    wide = votes.drop_duplicates(["task", "worker"]).pivot(index="task", columns="worker")["label"]
    peer = get_label_quality_multiannotator(wide, prior.loc[wide.index].to_numpy(), verbose=False)
    noise = np.random.default_rng(0).normal(size=prior.shape)
    priors = {"prior": np.log(prior), "prior^10": 10 * np.log(prior), "noise": noise}
    priors["noise^20"] = 20 * noise
    found = {
        "votes": accuracy(alone),
        "Raykar": accuracy(ours),
        "CrowdClassifier": accuracy(posterior(logistic())),
        "CROWDLAB": (peer["label_quality"]["consensus_label"][truth.index] == truth).mean(),
        "ECE": calibration_error(ours.loc[truth.index], truth),
    }
    for kind, logs in priors.items():
        given = pd.DataFrame(special.softmax(logs, axis=1), prior.index, prior.columns)
        found[kind] = accuracy(cf.aggregate(votes, prior=given).probas_)
    return found


def wide_lda(delta):
    """Return mean test log losses after 80 rows of 100 features."""
    losses = []
    for seed in range(10):
        X, _, y = simulate_sample(Perfect(), 0.5, delta, 100, 3080, seed)
        models = {
            "auto": cf.StochasticLDA(),
            "shrinkage=0": cf.StochasticLDA(shrinkage=0),
            "scikit-learn": LinearDiscriminantAnalysis("lsqr", "auto"),
        }
        fits = {k: m.fit(X[:80], y[:80]).predict_proba(X[80:]) for k, m in models.items()}
        losses.append({k: log_loss(y[80:], p) for k, p in fits.items()})
    return pd.DataFrame(losses).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(pd.DataFrame({n: on_test_set(n) for n in SETS if SETS[n]}).T.round(4).to_string())
    labels = pd.DataFrame({name: on_training_rows(name) for name in SETS})
    print(labels.assign(mean=labels.mean(axis=1)).T.round(4).to_string())
    print(pd.DataFrame({delta: wide_lda(delta) for delta in (2, 4)}).T.round(2).to_string())
