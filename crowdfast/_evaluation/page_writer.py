"""Write self-contained HTML pages, with a section for each question, of any kind of answer."""

from __future__ import annotations

import io
import os
import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from crowdfast._diagnostics.wording import distinct, short
from crowdfast._evaluation import plots
from crowdfast._io.atomic import replacing
from crowdfast._utils.errors import InputError, counted
from crowdfast._utils.validation import check_path

Destination = str | os.PathLike[str] | BinaryIO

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
_ADDRESS = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)


@dataclass(frozen=True)
class Section:
    """What a page says of one question."""

    #: A file in `templates/`. It may import `parts.html`, and must start its ids with `at`.
    template: str
    #: The template's variables, beside `picture`, `count`, `plots` and `at`.
    context: Mapping[str, Any]
    question: Any = None


def write_page(sections: Sequence[Section], to: Destination, title: str) -> None:
    """Write a page that has no scripts and loads nothing, to a path or a binary stream."""
    check_packages()
    import jinja2
    from matplotlib import style

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters |= {"percent": percent, "number": "{:,.0f}".format, "short": short}
    pages.filters["distinct"] = distinct
    pages.tests |= {"missing": _is_missing, "address": _is_address}
    pages.globals |= {"picture": _picture, "count": counted, "plots": plots}
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        bodies = [
            pages.get_template(each.template).render(each.context, at=f"q{i}-" if i else "")
            for i, each in enumerate(sections)
        ]
    parts = [*zip([each.question for each in sections], bodies, strict=True)]
    page = pages.get_template("page.html").render(title=title, parts=parts).encode()
    if isinstance(to, io.BufferedIOBase | io.RawIOBase):
        to.write(page)
    else:
        with replacing(check_path(to)) as file:
            file.write(page)


def check_packages() -> None:
    """Raise unless the optional packages that draw the page are installed."""
    if not (find_spec("jinja2") and find_spec("matplotlib")):
        raise InputError("the report needs more packages: pip install jinja2 matplotlib")


def percent(share: float, digits: int = 0) -> str:
    """Return a share as a percentage, or a dash."""
    return "–" if pd.isna(share) else f"{share:.{digits}%}"


def _is_missing(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _is_address(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable() and bool(_ADDRESS.fullmatch(value))


def _picture(width: float, height: float, plot: Callable[..., object], *args: Any) -> str:
    """Draw a plot of this size in inches, and return it as an image's address."""
    from matplotlib.figure import Figure

    figure, image = Figure((width, height), layout="constrained"), io.BytesIO()
    plot(*args, ax=figure.subplots())
    figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
