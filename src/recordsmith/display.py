"""Lets a notebook show a result or a `Dataset`."""

from collections.abc import Callable
from typing import ClassVar

from recordsmith.text import printable, redacted


class Displayed:
    _render_view: ClassVar[Callable[[object], str]]
    """The package's `__init__` sets this, since a result may not import the reports."""

    def _repr_html_(self) -> str:
        return Displayed._render_view(self)


def short_repr(title: str, *facts: str) -> str:
    return printable(f"<recordsmith {redacted(title)}: {', '.join(filter(None, facts))}>")
