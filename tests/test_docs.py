"""Every example in the manual runs and prints what it shows, and every link leads somewhere.

A page is one session in one folder: its `python` and `console` blocks run from the top down.

- A `text` block straight after a `python` block is what that block prints.
- In a `console` block, the lines under a `$ command` are its standard error, then its output.
  A command may fail only where it is shown with a line that starts with `error:`.
- `...` stands for any text. Spacing is free, and a decimal's last digit may be off by one.

`REWRITE_DOCS=1 pytest tests/test_docs.py -k PAGE` replaces what no longer matches.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest

import crowdfast as cf

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n*```text\n(?P<printed>.*?)^```\n)?"
    r"|^```console\n(?P<session>.*?)^```\n",
    re.M | re.S,
)
COMMAND = re.compile(r"^\$ (?P<line>(?:.*\\\n)*.*\n)(?P<printed>(?:(?!\$ ).*\n)*)", re.M)
DECIMAL = r"-?\d+\.\d+"


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def matches(shown, printed):
    shown, printed = (" ".join(text.split()) for text in (shown, printed))
    parts = re.split(rf"( ?\.\.\. ?|{DECIMAL})", shown)
    pattern = "".join(
        re.escape(part) if place % 2 == 0 else ".*?" if "..." in part else f"({DECIMAL})"
        for place, part in enumerate(parts)
    )
    found = re.fullmatch(pattern, printed)
    numbers = [Decimal(part) for part in parts[1::2] if "..." not in part]
    return found is not None and all(
        abs(number - Decimal(actual)) <= Decimal(10) ** number.as_tuple().exponent
        for number, actual in zip(numbers, found.groups(), strict=True)
    )


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a  0.85\nb 2", "a 0.86 b 2\n", True),
        ("a 0.85", "a 0.87", False),
        ("a 0.85", "a -0.85", False),
        ("3 tasks", "4 tasks", False),
        ("first\n...\nlast 1.0", "first\n2.5\nlast 1.0", True),
        ("first", "first\nsecond", False),
        ("", "anything", False),
    ],
)
def test_what_counts_as_the_same_output(shown, printed, expected):
    assert matches(shown, printed) == expected


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """The files that the manual's commands name, as a reader would have them."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    crowd = cf.simulate(300, 6, 2, 4, n_features=3, seed=1)
    votes, features = crowd.votes, pd.DataFrame(crowd.features).add_prefix("x").rename_axis("task")
    Path("batches").mkdir()
    Path("votes").mkdir()
    for name in "votes.csv", "batches/1.csv.gz":
        votes.to_csv(name, index=False)
    votes.to_parquet("votes/1.parquet")
    for name, part in zip(["monday", "tuesday", "extra"], range(3), strict=True):
        votes[votes["task"] % 3 == part].to_csv(f"{name}.csv", index=False)
    for name in "gold.csv", "expert.csv":
        crowd.truth[:40].to_csv(name)
    features.to_csv("pilot.csv")
    features.reset_index().to_parquet("embeddings.parquet")
    wide = votes.pivot(index="task", columns="worker", values="label").add_prefix("judge")
    wide.astype(object).fillna("skip").to_excel("judges.xlsx")
    columns = {"task": "HITId", "worker": "WorkerId", "label": "Answer.sentiment"}
    mturk = votes.rename(columns=columns).assign(
        AssignmentId=votes.index, AssignmentStatus="Approved"
    )
    mturk.assign(**{"Answer.comment": "fine"}).to_csv("Batch_41_batch_results.csv", index=False)


def run_command(line, may_fail, cli):
    """Return what a command prints. Those such as `head`, which show a file, run as they are."""
    program, *arguments = shlex.split(line.replace("\\\n", ""), comments=True)
    if program != "crowdfast":
        return subprocess.check_output([program, *arguments], encoding="utf-8")
    with warnings.catch_warnings(action="default", category=cf.CrowdfastWarning):
        warnings.showwarning = lambda *warning: sys.stderr.write(
            warnings.formatwarning(*warning[:4])
        )
        status, output, messages = cli(*arguments)
    assert status == (1 if may_fail else 0), messages
    return messages + output


def run_page(page, text, cli, capfd):
    """Yield where each output is shown in the text, and what is really printed."""
    namespace = {}
    for example in EXAMPLE.finditer(text):
        if example["session"] is None:
            lines_above = "\n" * text.count("\n", 0, example.start("code"))
            exec(compile(lines_above + example["code"], page, "exec"), namespace)
            printed = capfd.readouterr().out
            if example["printed"] is not None:
                yield slice(*example.span("printed")), printed
            continue
        commands = [*COMMAND.finditer(text, *example.span("session"))]
        assert commands
        for command in commands:
            may_fail = re.search("^error:", command["printed"], re.M)
            printed = run_command(command["line"], may_fail, cli)
            if command["printed"].strip():
                yield slice(*command.span("printed")), printed


@each_of([page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))])
def test_examples(page, users_files, cli, capfd):
    text = page.read_text("utf-8")
    with pd.option_context("display.width", 200, "display.max_columns", None):
        outputs = [*run_page(page, text, cli, capfd)]
    stale = [(place, printed) for place, printed in outputs if not matches(text[place], printed)]
    if stale and os.environ.get("REWRITE_DOCS"):
        for place, printed in reversed(stale):
            lines = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
            text = text[: place.start] + lines + text[place.stop :]
        page.write_text(text, "utf-8")
        pytest.skip("its outputs were rewritten; read the changes")
    assert not stale, "".join(f"\nShown:\n{text[at]}Printed:\n{printed}" for at, printed in stale)


@each_of(PAGES)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    first_cells = re.findall(r"^\|([^|\n]*)\|[^|\n]*\|$", text, re.M)
    modules = {"efficiency", "kernels", "metrics"}
    public = {f"{module}.{name}" for module in modules for name in getattr(cf, module).__all__}
    assert {*re.findall(r"`([\w.]+)`", "".join(first_cells))} == public | {*cf.__all__} - modules


def test_the_command_line_page_names_every_command_and_option():
    from typer.main import get_command

    from crowdfast._cli import app

    commands = get_command(app).commands
    on_votes = {*commands} - {"rank", "plan", "efficiency"}  # which have pages of their own
    flags = [option.opts[0] for name in on_votes for option in commands[name].params]
    words = {*re.findall(r"[\w-]+", (ROOT / "docs" / "cli.md").read_text("utf-8"))}
    assert {*commands, *(flag for flag in flags if flag[0] == "-")} - words == set()
