"""How a result reaches its view in a notebook, without importing the pictures that import it."""

from functools import singledispatch
from html import escape


@singledispatch
def as_html(result: object) -> str:
    """The summary as text. `plots.notebook` registers a picture and tables for each result."""
    return f"<pre>{escape(repr(result))}</pre>"
