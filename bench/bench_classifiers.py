"""RaykarClassifier beside scikit-activeml, scikit-learn, polca and NumPy."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.preprocessing import StandardScaler

import crowdfast as cf
from bench import numpy_raykar
from bench.timing import best_time, peak_bytes, seconds
from crowdfast.kernels import gradient_hessian


@cache
def panel(n_tasks: int, n_features: int = 50, n_classes: int = 2, annotators: str = "good"):
    """Return features, the votes of 8 annotators on every task, and the truth."""
    accuracy = {"good": None, "weak": np.linspace(0.55, 0.75, 8)}[annotators]
    crowd = cf.simulate(n_tasks, 8, n_classes, 8, accuracy=accuracy, n_features=n_features, seed=1)
    return crowd.features, cf.Votes(crowd.votes).to_matrix(), crowd.truth.to_numpy()


def activeml():
    from skactiveml.classifier.multiannotator import AnnotatorLogisticRegression

    return AnnotatorLogisticRegression(random_state=0)


@pytest.mark.slow
def test_music(race, report, data):
    tasks, X, split = data.features("features/music")
    truth, train = data.truth("features/music")[tasks].to_numpy(), split == "train"
    Y = cf.Votes(data.votes("features/music")).to_matrix(tasks[train])
    standard = StandardScaler().fit(X[train]).transform(X)
    ours, theirs = cf.RaykarClassifier(), activeml()
    race(
        "`music`: 700 × 124 standardised features, 10 classes",
        lambda: ours.fit(standard[train], Y),
        "scikit-activeml",
        lambda: theirs.fit(standard[train], Y),
        target=50,
    )
    our, their = ((m.predict(standard[~train]) == truth[~train]).mean() for m in (ours, theirs))
    report(
        "`music`, test accuracy",
        f"{our:.3f}",
        f"scikit-activeml: {their:.3f}",
        "0.685",
        our >= 0.685,
    )


@pytest.mark.slow
@pytest.mark.parametrize("annotators", ["good", "weak"])
def test_against_scikit_activeml(race, annotators):
    X, Y, _ = panel(100_000, annotators=annotators)
    ours, theirs = cf.RaykarClassifier(1.0, smoothing=0), activeml()
    work = f"100,000 × 50 features, 8 {annotators} annotators"
    race(work, lambda: ours.fit(X, Y), "scikit-activeml", lambda: theirs.fit(X, Y), target=100)
    confusion = theirs.Alpha_[np.arange(8), :, Y.astype(int)]
    their_likelihood = np.log((theirs.predict_proba(X) * confusion.prod(axis=1)).sum(axis=1)).sum()
    assert ours.log_likelihood_ >= their_likelihood - 0.01


@pytest.mark.parametrize("annotators", ["good", "weak"])
def test_against_numpy(race, annotators):
    X, Y, _ = panel(100_000, annotators=annotators)
    ours = cf.RaykarClassifier(1.0, smoothing=0).fit(X, Y)
    race(
        f"100,000 × 50 features, 8 {annotators} annotators, to the same objective",
        lambda: ours.fit(X, Y),
        "NumPy",
        lambda: numpy_raykar.NumpyRaykar().fit(X, Y, until=ours.loss_history_[-1] * Y.size - 1e-6),
        target=8,
    )


def test_against_clean_labels(race, report):
    X, Y, truth = panel(1_000_000)
    work, ours = "1M × 50 features, 8 annotators", cf.RaykarClassifier()
    rival = "scikit-learn on the true labels"
    race(work, lambda: ours.fit(X, Y), rival, lambda: LogisticRegression().fit(X, truth), target=1)
    extra = peak_bytes(lambda: ours.fit(X, Y)) / X.nbytes
    report(f"{work}, extra memory", f"{extra:.0%} of X", target="25%", met=extra < 0.25)


def _sparse(X):
    return sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.02))


SHAPES = {
    "200,000 × 50, float32": (200_000, 50, 2, lambda X: X.astype(np.float32)),
    "200,000 × 50, Fortran order": (200_000, 50, 2, np.asfortranarray),
    "200,000 × 50, 10 classes": (200_000, 50, 10, np.asarray),
    "20,000 × 1,000": (20_000, 1000, 2, np.asarray),
    "20,000 × 1,000, sparse": (20_000, 1000, 2, _sparse),
    "1,000 × 4,000": (1000, 4000, 2, np.asarray),
    "1,000 × 10": (1000, 10, 2, np.asarray),
}
TARGETS = {"20,000 × 1,000": 1, "20,000 × 1,000, sparse": 1, "1,000 × 4,000": 0.5}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes(race, shape):
    *sizes, form = SHAPES[shape]
    X, Y, truth = panel(*sizes)
    X = form(X)
    race(
        shape,
        lambda: cf.RaykarClassifier(1.0).fit(X, Y),
        "scikit-learn on the true labels",
        lambda: LogisticRegression(max_iter=1000).fit(X, truth),
        target=TARGETS.get(shape),
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("shape", [*TARGETS, "1,000 × 10"])
def test_choosing_C(race, report, shape):
    *sizes, form = SHAPES[shape]
    X, Y, truth = panel(*sizes)
    X = form(X)
    auto = race(
        f'{shape}, `C="auto"`',
        lambda: cf.RaykarClassifier().fit(X, Y),
        "LogisticRegressionCV",
        lambda: LogisticRegressionCV(max_iter=1000).fit(X, truth),
        target=3,
    )
    ratio = auto / best_time(lambda: cf.RaykarClassifier(1.0).fit(X, Y), budget=0.3)
    report(f"{shape}, over a fixed C", f"{ratio:.1f}×", target="4×", met=ratio <= 4)
    whole = best_time(lambda: cf.RaykarClassifier().fit(X, Y).posterior_, budget=0.3)
    report(f"{shape}, with `posterior_`", seconds(whole))


@pytest.mark.parametrize("n_tasks", [1000, 1_000_000])
def test_gradient_hessian(race, n_tasks):
    X, Y, _ = panel(n_tasks)
    arguments = X, Y.mean(axis=1), np.full(50, 0.1)
    race(
        f"`gradient_hessian`, {n_tasks:,} × 50",
        lambda: gradient_hessian(*arguments),
        "NumPy",
        lambda: numpy_raykar.gradient_hessian(*arguments),
    )


@pytest.mark.slow
def test_against_polca(race):
    polca = pytest.importorskip("pypolca", reason="polca needs Python 3.12")
    import polars as pl

    X, Y, _ = panel(100_000, 5)
    features, workers = [f"x{j}" for j in range(5)], [f"y{j}" for j in range(8)]
    table = pl.DataFrame(X, features).hstack(pl.DataFrame(Y.astype(np.int64) + 1, workers))
    formula = f"cbind({', '.join(workers)}) ~ {' + '.join(features)}"
    ours, theirs = cf.RaykarClassifier(np.inf, smoothing=0), []
    race(
        "100,000 × 5 features, 8 annotators",
        lambda: ours.fit(X, Y),
        "polca",
        lambda: theirs.append(polca.fit(formula, table, nclass=2, calc_se=False, seed=0)),
        target=10,
    )
    assert ours.log_likelihood_ == pytest.approx(theirs[0].loglik, abs=0.01)
