"""One self-contained HTML page about a fitted model."""

from __future__ import annotations

import io
import os
import warnings
from base64 import b64encode
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from crowdfast._diagnostics import summary
from crowdfast._diagnostics.outlook import MOST_VOTES
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._evaluation import plots
from crowdfast._evaluation.findings import Findings
from crowdfast._io.atomic import replacing
from crowdfast._utils.errors import InputError, counted

_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in whatever script it is
    "svg.hashsalt": "crowdfast",  # the same model gives the same page
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": plots.GREY,
    "ytick.major.size": 2,
}


def write_report(
    model: Aggregator,
    path: str | os.PathLike[str],
    true_labels: Any = None,
    *,
    target: float = 0.95,
    title: str = "Label quality",
) -> None:
    """Write a page that says how good the labels are, and what to do to reach `target` accuracy.

    Calibration is measured on `true_labels`, and on any gold that the model was fitted with.
    """
    check_packages()
    import jinja2
    from matplotlib import style

    if not isinstance(model, Aggregator):
        raise InputError(f"the report needs a fitted aggregator, not a {type(model).__name__}")
    findings = Findings(model, true_labels, target)

    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters |= {"percent": _percent, "number": "{:,.0f}".format, "short": summary.short}
    pages.tests["missing"] = pd.isna
    template = pages.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        page = template.render(
            title=title,
            model=model,
            model_name=type(model).__name__,
            found=findings,
            picture=_picture,
            count=counted,
            plots=plots,
            summary=summary,
            most_votes=MOST_VOTES,
        )
    with replacing(path) as file:
        file.write(page.encode())


def check_packages() -> None:
    """Raise unless the optional packages that draw the page are installed."""
    if not (find_spec("jinja2") and find_spec("matplotlib")):
        raise InputError('the report needs more packages: pip install "crowdfast[plot]"')


def _picture(width: float, height: float, plot: Callable[..., object], *args: Any) -> str:
    """Draw a plot of this size in inches, and return it as an image's address."""
    from matplotlib.figure import Figure

    figure, image = Figure((width, height), layout="constrained"), io.BytesIO()
    plot(*args, ax=figure.subplots())
    figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _percent(share: float, digits: int = 0) -> str:
    return "–" if pd.isna(share) else f"{share:.{digits}%}"
