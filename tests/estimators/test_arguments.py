"""Every argument of every public call, given values of every wrong kind."""

import inspect
import warnings
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import crowdfast as cf
from crowdfast import efficiency, kernels

ODD = [
    *(None, pd.NA, np.nan, np.inf, -1, 0, 2.5, True, 10**400, 1j, "x", b"x", object()),
    *([], [None], ["a", "b"], [[1], [1, 2]], [[0, 1], [1, 0]], {0: [1]}, {1, 2}),
    *(np.array(1.0), np.full(2, 0.5), np.empty((0, 2)), np.ones((2, 2, 2))),
    *(pd.Series([1, 1], [0, 0]), pd.DataFrame(), sparse.csr_matrix(np.eye(2))),
]
# These describe results or errors, and users do not call them.
NOT_CALLS = {"ConvergenceWarning", "CrowdfastWarning", "InputError", "Plan", "Supervisor"}
CALLS = {
    name: getattr(module, name)
    for module in (cf, efficiency, kernels)
    for name in module.__all__
    if name not in NOT_CALLS and callable(getattr(module, name))
}
METHODS = {
    "Consensus": "partial_fit predict next_votes votes_needed worker_table save top_labels audit "
    "review rates label_accuracy compare audits_needed revisit",
    "RaykarClassifier": "fit score predict_proba",
    "StochasticLDA": "fit score predict",
    "Votes": "from_wide to_matrix",
}


@pytest.fixture(scope="module")
def good():
    crowd = cf.simulate(30, 4, 2, 3, n_features=2)
    X, Y = crowd.features, cf.Votes(crowd.votes).to_matrix()
    items = {"prevalence": 0.5, "delta": 2.0, "n_features": 2}
    plan, model = efficiency.plan(**items, expert_price=1), cf.aggregate(Y)
    required = items | {
        "votes": crowd.votes,
        "data": crowd.votes,
        "comparisons": pd.DataFrame(
            {
                "worker": [0, 1] * 6,
                "left": [*"abc"] * 4,
                "right": [*"bca"] * 4,
                "label": [*"abaaca"] * 2,
            }
        ),
        "X": X,
        "y": Y[:, 0],
        "Y": Y,
        "model": model,
        "plan": plan,
        "supervisor": efficiency.Beta(2, 4),
        "by": crowd.truth.index.to_series() % 2,
        "width": 0.5,
        "m": 2,
        "n": 4,
        "shift": 1,
        "rate": 0.1,
        "sensitivity": [0.8, 0.7],
        "specificity": [0.8, 0.7],
        "n_items": 5,
        "leaders": None,
        "alpha": 0.8,
        "beta": 0.7,
        "mu": np.full(30, 0.5),
        "w": [0, 1],
        "path": "file.csv",
    }
    optional = {"plan": items | {"expert_price": 1}, "simulate": {"n_tasks": 10}}
    return SimpleNamespace(crowd=crowd, X=X, Y=Y, required=required, optional=optional)


def use(made, good):
    """Settings are checked when they are used, so use whatever a call made."""
    if hasattr(made, "fit") and not hasattr(made, "n_iter_"):
        if isinstance(made, cf.MultiLabel | cf.BinaryRelevance):
            votes = good.crowd.votes
            return made.fit_predict(votes.assign(label=[[k] for k in votes["label"]]))
        if isinstance(made, cf.BradleyTerry | cf.NoisyBradleyTerry):
            return made.fit_predict(good.required["comparisons"]).to_numpy()
        if isinstance(made, cf.Ratings):
            return made.fit_predict(good.Y).to_numpy()
        if hasattr(made, "fit_predict_proba"):
            return made.fit_predict_proba(good.Y).to_numpy()
        return made.fit(good.X, good.Y).posterior_
    if isinstance(made, efficiency.Supervisor):
        return efficiency.relative_efficiency(made, 0.5, 2.0)
    return made


def sweep(call, good, extra):
    parameters = inspect.signature(call).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    usual = {p.name: good.required.get(p.name) for p in named if p.default is p.empty} | extra
    if "ax" in {p.name for p in named}:
        usual["ax"] = Figure().subplots()
    table = good.crowd.votes if call is cf.read_votes else good.crowd.truth.reset_index()
    table.to_csv("file.csv", index=False)
    for name in [p.name for p in named if p.name not in ("ax", "title")]:
        for value in ODD:
            with warnings.catch_warnings(), suppress(cf.InputError, FileNotFoundError):
                warnings.simplefilter("ignore")
                warnings.simplefilter("error", RuntimeWarning)
                try:
                    result = use(call(**usual | {name: value}), good)
                except Exception as error:
                    error.add_note(f"with {name}={value!r:.60}")
                    raise
                # Agreement is undefined, and a vote missing, where these give NaN.
                undefined = call.__name__ in ("effective_judges", "to_matrix")
                if isinstance(result, float | np.ndarray) and not undefined:
                    assert not pd.isna(np.asarray(result)).any(), f"{name}={value!r}"


@pytest.mark.parametrize("name", CALLS)
def test_a_call_works_or_raises_input_error(name, good, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crowdfast._evaluation.page_writer._picture", lambda *_: "")  # slow to draw
    sweep(CALLS[name], good, good.optional.get(name, {}))


@pytest.mark.parametrize(
    ("kind", "method"), [(kind, name) for kind in METHODS for name in METHODS[kind].split()]
)
def test_a_method_works_or_raises_input_error(kind, method, good, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner = cf.Votes(good.Y) if kind == "Votes" else getattr(cf, kind)()
    use(owner, good)
    sweep(getattr(owner, method), good, {})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda Y: cf.DawidSkene(accelerate="False").fit(Y), "accelerate must be True or False"),
        (lambda Y: cf.aggregate(sparse.csr_array(np.eye(3))), "sparse matrix"),
        (lambda Y: cf.aggregate(Y).save(1), "expected a path"),
        (lambda Y: cf.load(0), "expected a path"),
        (lambda Y: cf.simulate(leaders={1: 20}), "numbered 0 to 19"),
        (lambda Y: cf.simulate(copy_rate=80), "copy_rate"),
        (lambda Y: cf.simulate(2**31), "fewer than"),
        (lambda Y: cf.Votes(Y, classes=range(100_001)), "the limit is 100,000"),
        (lambda Y: cf.plot_workers(Y), "model must be"),
    ],
)
def test_the_message_names_the_cause(call, cause, good):
    with pytest.raises(cf.InputError, match=cause):
        call(good.Y)
