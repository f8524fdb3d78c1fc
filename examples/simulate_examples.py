"""Write the manual's simulated tickets and judges: python examples/simulate_examples.py"""

from pathlib import Path

import numpy as np
import pandas as pd

import crowdfast as cf

FOLDER = Path(__file__).parent
PHRASES = {
    "billing": ["charged twice", "need a refund", "wrong invoice", "card declined", "price rose"],
    "bug": ["app crashes", "error on login", "page is blank", "search is slow", "can't upload"],
    "delivery": ["parcel is late", "box was open", "no tracking", "old address", "never arrived"],
}
ON_TOPIC = 0.88  # the chance that a phrase is one of its ticket's own class


def tickets(n_tasks: int = 600) -> None:
    """Support tickets, sorted by ten workers of whom two are weak and one guesses."""
    accuracy = [0.92, 0.9, 0.9, 0.88, 0.88, 0.86, 0.86, 0.68, 0.65, 1 / 3]
    crowd = cf.simulate(n_tasks, 10, 3, 4, accuracy=accuracy, prevalence=[0.5, 0.3, 0.2], seed=1)
    rng, classes = np.random.default_rng(1), np.array([*PHRASES])
    truth = pd.Series(classes[crowd.truth], [f"T{task:03}" for task in range(n_tasks)], name="gold")

    def text(own: str) -> str:
        topics = [own if rng.random() < ON_TOPIC else rng.choice(classes) for _ in range(2)]
        return "; ".join(dict.fromkeys(rng.choice(PHRASES[topic]) for topic in topics))

    task = crowd.votes["task"]
    votes = pd.DataFrame(
        {
            "task": truth.index[task],
            "text": truth.map(text).to_numpy()[task],
            "worker": crowd.votes["worker"].map("sim-{}".format),
            "label": classes[crowd.votes["label"]],
        }
    ).sort_values(["task", "worker"])
    votes.to_csv(FOLDER / "tickets.csv", index=False)
    truth.rename_axis("task").to_csv(FOLDER / "tickets-truth.csv")
    sheet = cf.aggregate(votes, keep="text").audit(100)
    sheet.assign(gold=truth).to_csv(FOLDER / "tickets-checked.csv")


def judges(n_prompts: int = 500) -> None:
    """Two systems' answers, judged by five samples of a lenient model and by two better models."""
    rng, n_answers = np.random.default_rng(2), 2 * n_prompts
    prompt, is_new = np.divmod(np.arange(n_answers), 2)
    ease = rng.normal(size=n_prompts)[prompt]
    passes = ease + 0.7 * is_new + rng.normal(size=n_answers) > 0

    def verdicts(basis: np.ndarray, if_true: float, if_false: float) -> np.ndarray:
        return rng.random(n_answers) < np.where(basis, if_true, if_false)

    opinion = verdicts(passes, 0.85, 0.45)
    panel = {f"small-{sample}": verdicts(opinion, 0.97, 0.03) for sample in range(1, 6)}
    panel |= {"large": verdicts(passes, 0.94, 0.1), "other": verdicts(passes, 0.9, 0.12)}
    table = pd.DataFrame({**panel, "gold": passes}).map({True: "pass", False: "fail"}.get)
    table.insert(0, "system", np.where(is_new, "new", "old"))
    table.insert(0, "prompt", prompt)
    table.index = pd.Index([f"A{answer:03}" for answer in range(n_answers)], name="task")
    table.pop("gold").to_csv(FOLDER / "judges-truth.csv")
    table.to_csv(FOLDER / "judges.csv")


if __name__ == "__main__":
    tickets()
    judges()
