"""Prints text for people: wrapped and coloured on a terminal, and unchanged in a pipe."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

import click

from recordsmith.text import printable

_SEVERITIES = {"error:": "red", "warning:": "yellow"}
_USUAL_WIDTH = 80


def echo(
    text: str, *, err: bool = False, verdict: bool | None = None, paths: Sequence[str] = ()
) -> None:
    """Print a text. If `verdict` is given, the last line is coloured as a pass or a failure."""
    lines, stream = [*map(printable, text.split("\n"))], sys.stderr if err else sys.stdout
    if stream and stream.isatty():
        from recordsmith.reports.wrapping import wrapped

        width = _width(stream)
        lines = ["\n".join(wrapped(line, width, paths)) for line in lines]
        if not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
            lines = _coloured(lines, verdict)
    click.echo("\n".join(lines), err=err)


def _width(stream: TextIO) -> int:
    with suppress(OSError):
        return os.get_terminal_size(stream.fileno()).columns or _USUAL_WIDTH
    return _USUAL_WIDTH


def _coloured(lines: list[str], verdict: bool | None) -> list[str]:
    def severity(word: re.Match[str]) -> str:
        return click.style(word[0], _SEVERITIES[word[0].lower()], bold=True)

    lines = [re.sub(r"^(?:[Ee]rror|warning):", severity, line) for line in lines]
    if verdict is not None:
        lines[-1] = click.style(lines[-1], "green" if verdict else "red", bold=True)
    return lines
