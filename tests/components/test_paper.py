import numpy as np
import pytest

from bench import cooperative_paper as paper


def test_each_annotator_repeats_the_mistakes_of_the_one_before():
    split = paper.nested_errors(0)
    wrong = 1 * (split.truth[:, None] != split.Y)
    assert (np.diff(wrong) >= 0).all()
    assert (np.diff(wrong.sum(axis=0)) > 0).all()


@pytest.mark.filterwarnings("ignore:independent workers explain")
def test_the_printed_update_falls_behind_the_exact_one(tmp_path):
    splits = [paper.nested_errors(seed) for seed in range(5)]
    test = {row[1]: float(row[3].split()[0]) for row in paper.compare("Nested errors", splits)}
    assert test["Printed update"] < 0.73 < min(test["Exact chain"], test["Default"])
    paper.plot_convergence(splits[:1], tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
