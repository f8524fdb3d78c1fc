import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("import crowdfast", "numpy"),
        ("from crowdfast._cli import app; app(['--help'], standalone_mode=False)", "numpy"),
        (
            "import crowdfast as cf; print(cf.aggregate(cf.simulate().votes))",
            "scipy sklearn dask matplotlib",
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(program, unwanted):
    listing = f"{program}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", listing], text=True).split()
    assert "crowdfast" in loaded
    assert not {*loaded} & {*unwanted.split()}


def test_the_command_gives_the_projects_version(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert cli("--version")[:2] == (0, f"crowdfast {project['project']['version']}\n")


def test_python_started_in_the_clone_finds_the_compiled_kernels():
    program = "import crowdfast as cf; print(len(cf.aggregate('examples/votes.csv').labels_))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert printed == "200\n"
