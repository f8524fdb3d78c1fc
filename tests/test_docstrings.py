"""Every public name has a numpydoc docstring, whose example runs."""

import doctest
import importlib
import inspect
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = ["crowdfast", "crowdfast.efficiency", "crowdfast.kernels", "crowdfast.metrics"]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
each_name = pytest.mark.parametrize("name", PUBLIC)


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", text, re.M | re.S)
    return found[1] if found else ""


@each_name
def test_the_docstring_is_whole(name):
    public, text = PUBLIC[name], inspect.cleandoc(PUBLIC[name].__doc__ or "")
    assert ">>>" in section(text, "Examples")
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    described = section(text, "Parameters") + section(text, "Attributes")
    named = " ".join(re.findall(r"^\S[^:\n]*", described, re.M))
    parameters = inspect.signature(public).parameters
    assert [each for each in parameters if not re.search(rf"\b{each}\b", named)] == []
    if hasattr(public, "fit"):
        assert section(text, "Attributes")
    elif inspect.isfunction(public) and inspect.signature(public).return_annotation not in (
        None,
        "None",
    ):
        assert section(text, "Returns")


@each_name
def test_the_examples_run(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    public, printed = PUBLIC[name], []
    members = inspect.getmembers_static(public) if inspect.isclass(public) else []
    own = [each for key, each in members if not key.startswith("_")]
    own = [each for each in own if getattr(each, "__module__", "").startswith("crowdfast")]
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for each in [public, *own]:
        example = doctest.DocTestParser().get_doctest(each.__doc__ or "", {}, name, None, 0)
        runner.run(example, out=printed.append)
    assert runner.tries and not runner.failures, "".join(printed)
