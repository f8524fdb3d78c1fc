import ast
import re
from pathlib import Path

import pytest

import crowdfast as cf


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def samples():
    """A folder with the same 18 votes in each layout."""
    return Path(__file__).parent / "fixtures"


@pytest.fixture
def save():
    """Write text or bytes exactly as given, and return the file's name."""

    def write(content, name="votes.csv"):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture(scope="session")
def rows():
    """Return the sorted (task, worker, label) of some votes, or of a path with options."""

    def as_rows(votes, **options):
        votes = votes if isinstance(votes, cf.Votes) else cf.read_votes(votes, **options)
        return sorted(votes.to_frame().itertuples(index=False, name=None))

    return as_rows


@pytest.fixture(scope="session")
def clean(samples):
    """The sample votes, read without the reader."""
    lines = (samples / "clean.csv").read_text().splitlines()
    return sorted(tuple(line.split(",")) for line in lines[1:])


@pytest.fixture
def refusal(save):
    """Return the message with which some content is refused."""

    def message(content, name="votes.csv", read=cf.read_votes, **options):
        with pytest.raises(cf.InputError) as caught:
            read(save(content, name), **options)
        for choice in suggested(caught.value):
            assert len(read(name, **options | choice))
        return str(caught.value)

    return message


@pytest.fixture(scope="session")
def wild():
    """A folder with an invented look-alike of each kind of file that is found in the wild."""
    return Path(__file__).parent / "wild"


def suggested(message):
    """Return the options on each line of a refusal that suggests some."""
    lines = re.findall(r"^  (\w+=.*)  # ", str(message), re.MULTILINE)
    calls = (ast.parse(f"f({line})", mode="eval").body for line in lines)
    return [{k.arg: ast.literal_eval(k.value) for k in call.keywords} for call in calls]


@pytest.fixture(scope="session")
def advice():
    """Return the options that a refusal prints, having checked that each of them works."""

    def options_for(source, match="", read=cf.read_votes, **options):
        with pytest.raises(cf.InputError, match=match or None) as caught:
            read(source, **options)
        choices = suggested(caught.value)
        assert choices, caught.value
        for choice in choices:
            assert len(read(source, **options | choice))
        return choices

    return options_for
