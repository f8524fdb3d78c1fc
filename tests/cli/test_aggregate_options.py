"""What `aggregate` and its command choose, and the columns that the command adds."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(votes, *options):
        votes.to_csv("votes.csv", index=False)
        status, out, err = cli("aggregate", "votes.csv", *options)
        return (pd.read_csv(io.StringIO(out)) if status == 0 else None), err

    return run


def long(answers):
    cells = pd.DataFrame(answers).rename_axis(index="task", columns="worker")
    return cells.stack().rename("label").reset_index()


def scale(n_levels, noise, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.uniform(1, n_levels, 400)
    return truth, np.clip(truth[:, None] + rng.normal(0, noise, (400, 5)), 1, n_levels)


def test_the_model_follows_the_kind_of_answer():
    _, marks = scale(5, 0.6)
    codes = cf.simulate(400, 5, 5, 5, seed=0).votes
    assert type(cf.aggregate(codes)) is cf.Consensus
    assert type(cf.aggregate(long(marks))) is cf.Ratings
    assert type(cf.aggregate(long(marks.round().astype(int)))) is cf.Ordinal
    assert type(cf.aggregate(long(marks.round().astype(int)), kind="nominal")) is cf.Consensus
    assert type(cf.aggregate(codes.assign(label=[[k] for k in codes.label]))) is cf.MultiLabel


def test_sources_are_for_classes():
    _, marks = scale(5, 0.6)
    sources = {0: "a", 1: "a"}
    assert type(cf.aggregate(long(marks.round().astype(int)), sources=sources)) is cf.Consensus
    with pytest.raises(cf.InputError, match="kind='nominal'"):
        cf.aggregate(long(marks), kind="numeric", sources=sources)


def test_the_command_says_which_kind_it_took(run):
    truth, marks = scale(10, 1.0)
    table, said = run(long(marks))
    assert "taking the answers as numbers" in said
    assert np.sqrt(np.mean((table.score - truth) ** 2)) < 0.5


def test_sets_are_written_as_json_lists(run):
    votes = long([["a|b", "b|a", "a|b"], ["c", "c", "c"]] * 10)
    table, _ = run(votes, "--kind", "multilabel", "--split", "|")
    assert [json.loads(cell) for cell in table.label[:2]] == [["a", "b"], ["c"]]


def test_blanks_can_be_declared_missing(run):
    votes = long([["a|b", "a", ""], ["b", "", ""]] * 10)
    assert run(votes, "--split", "|")[0].n_votes.sum() == 60
    assert run(votes, "--split", "|", "--missing", "")[0].n_votes.sum() == 30


def test_each_question_has_its_own_rows(run):
    votes = long([["cat", "cat", "dog"], ["dog", "dog", "dog"]] * 5).rename(
        columns={"label": "pet"}
    )
    votes["place"] = np.where(votes.task % 2, "in", "out")
    table, _ = run(votes, "--label", "pet,place")
    first = table[table.task < 2].set_index(["question", "task"]).label.to_dict()
    assert first == {("pet", 0): "cat", ("pet", 1): "dog", ("place", 0): "out", ("place", 1): "in"}
    assert "2 questions" in run(votes, "--label", "pet,place", "--save", "model.npz")[1]


def test_kept_columns_never_hide_results(run):
    votes = long([["cat", "cat", "dog"], ["dog", "dog", "dog"]])
    votes = votes.assign(text=votes.task.map({0: "purrs", 1: "barks"}), confidence="high")
    table, _ = run(votes, "--label", "label", "--keep", "text,confidence")
    assert table[["text", "input_confidence", "label"]].to_numpy().tolist() == [
        ["purrs", "high", "cat"],
        ["barks", "high", "dog"],
    ]
    assert table.confidence.between(0.5, 1).all()


def test_columns_by_class_and_the_top_few(run):
    votes = long([["cat", "cat", "dog"], ["dog", "dog", "fox"]] * 10)
    table, _ = run(votes, "--by-class")
    assert table.filter(like="votes_").head(2).to_numpy().tolist() == [[2, 1, 0], [0, 2, 1]]
    np.testing.assert_allclose(table.filter(like="probability_").sum(axis=1), 1)
    top, _ = run(votes, "--top", 2)
    assert top[top["rank"] == 1].label.tolist() == table.label.tolist()
    assert len(top) == 2 * len(table)


def test_declared_sources_match_python(run):
    votes = cf.simulate(300, 6, 2, 6, seed=1).votes
    names = ["gpt 1", "gpt 2", "gpt 3", "ana", "bo", "cy"]
    votes["worker"] = votes.worker.map(dict(enumerate(names)))
    table, _ = run(votes, "--same-source", "gpt*")
    expected = cf.aggregate(votes, sources=dict.fromkeys(names[:3], 0)).probas_.max(axis=1)
    np.testing.assert_allclose(table.confidence, expected.loc[table.task])
    assert not np.allclose(table.confidence, run(votes)[0].confidence, atol=0.01)
    assert "no worker is 'llama*'" in run(votes, "--same-source", "llama*")[1]
    assert "two sources" in run(votes, "--same-source", "gpt*", "--same-source", "gpt 1,bo")[1]


def test_a_prior_from_a_file_helps(run):
    crowd = cf.simulate(1500, 10, 2, 2, accuracy=0.7, seed=2)
    logit = 2 * (2 * crowd.truth - 1) + np.random.default_rng(0).normal(0, 2, 1500)
    chance = 1 / (1 + np.exp(-logit))
    pd.DataFrame({0: 1 - chance, 1: chance}).rename_axis("task").to_csv("prior.csv")
    tables = run(crowd.votes)[0], run(crowd.votes, "--prior", "prior.csv")[0]
    alone, helped = ((t.label == crowd.truth.loc[t.task].to_numpy()).mean() for t in tables)
    assert helped > alone + 0.05


def test_options_that_exclude_each_other_are_named(run):
    _, said = run(long([["a", "b"]]), "--top", 2, "--by-class")
    assert "--top cannot go with --by-class" in said
