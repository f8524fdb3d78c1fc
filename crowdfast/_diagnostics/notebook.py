"""How a notebook shows a fitted aggregator."""

from html import escape

from crowdfast._diagnostics.summary import summarise
from crowdfast._engine.result import FitResult

_ROWS = 6


def as_html(result: FitResult) -> str:
    """Return the summary, and the first and last tasks if they are in memory."""
    page = f"<pre>{escape(summarise(result))}</pre>"
    if result.posterior and result.posterior.in_memory:
        page += result.local.table().to_html(max_rows=_ROWS, float_format="{:.3f}".format)
    return page
