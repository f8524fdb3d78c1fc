import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def build(request, monkeypatch):
    """Run a test once in each instruction set's build."""
    from crowdfast._kernels import builds

    if request.param not in builds.AVAILABLE:
        pytest.skip(f"this processor cannot run {request.param}")
    monkeypatch.setattr(builds, "chosen", request.param)


@pytest.fixture
def eager_threads(monkeypatch):
    """Make even small inputs use all the threads that they are allowed."""
    monkeypatch.setattr("crowdfast._utils.threads.WORK_PER_THREAD", 1)


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command in this process, and return its exit status, output and messages."""
    from crowdfast._cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["crowdfast", *map(str, arguments)])
        monkeypatch.setattr("warnings.formatwarning", sys.modules["warnings"].formatwarning)
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        code = stop.value.code
        return (1, out, f"{err}{code}\n") if isinstance(code, str) else (code, out, err)

    return run
