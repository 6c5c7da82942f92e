"""Prints text for people: wrapped and coloured on a terminal, and unchanged in a pipe."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TextIO

import click

from recordsmith.text import printable, width_of

_SEVERITIES = {"error:": "red", "warning:": "yellow"}
_USUAL_WIDTH = 80
_COMMAND = r"(?:recordsmith (?:pack|inspect|verify|diff|unpack|repair)|pip install) "
_FILE = r"\S*(?:[/\\]|\.[A-Za-z]\w{1,9}\b)\S*"
_QUOTED = r"""(?<!\w)'[^']*'(?!\w)|"[^"]*\""""
_OPTION = r"(?<![\w-])--[a-z-]+ [^\s-]\S*"
_KEPT_WHOLE = (
    rf"`[^`]*`|(?:^|(?<=: )|(?<=  )){_COMMAND}.*",
    _QUOTED,
    _OPTION,
    r"\[default: [^\]]*\]",
    # Nothing marks a path with spaces, so the words that could belong to one stay with it.
    rf"(?<![,:;\s]) (?![(])(?={_FILE})",
    rf"[/\\][^\s.,:;]*(?: [^\s,:;]+){{0,4}}? {_FILE}",
)


def echo(
    text: str, *, err: bool = False, verdict: bool | None = None, paths: Sequence[str] = ()
) -> None:
    """Print a text. If `verdict` is given, the last line is coloured as a pass or a failure."""
    lines, stream = [*map(printable, text.split("\n"))], sys.stderr if err else sys.stdout
    if stream and stream.isatty():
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


def wrapped(line: str, width: int, paths: Sequence[str] = (), hang: int | None = None) -> list[str]:
    """Break a line to fit `width`, keeping commands and the given `paths` whole.

    Further lines begin at column `hang`, by default under the column that they continue. A word
    that is wider than the terminal gets a line of its own, so it can be copied whole.
    """
    if width_of(line) <= width:
        return [line]
    hang = _hang(line, width) if hang is None else hang
    lines = [""]
    for gap, piece in _pieces(line, width, paths):
        if width_of(lines[-1] + gap + piece) <= width:
            lines[-1] += gap + piece
            continue
        indent = hang if lines[-1] else len(gap)
        if not lines[-1]:
            lines.pop()
        if width_of(piece) > width and re.match(f"`?{_COMMAND}", piece):
            lines += _continued(piece, width, min(indent, 4))
        else:
            lines.append(" " * min(indent, width - width_of(piece)) + piece)
    return lines


def _hang(line: str, width: int) -> int:
    columns = (width_of(line[: gap.end()]) for gap in re.finditer(r"(?<=\S)  +", line))
    indent = len(line) - len(line.lstrip(" "))
    return max((n for n in columns if n <= width // 2), default=indent and indent + 2)


def _pieces(line: str, width: int, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the pieces of a line that must not be broken, each with the spaces before it."""
    # Where the guesses make too long a piece, what is sure still holds.
    sure = (*_KEPT_WHOLE[:2], *(re.escape(path) for path in paths if " " in path))
    for gap, piece in _split(line, (*sure, *_KEPT_WHOLE[2:])):
        parts = [("", piece)] if width_of(piece) <= width else _split(piece, sure)
        for own, part in parts:
            is_prose = width_of(part) > width and re.match(_QUOTED, part) and part.count(" ") > 4
            for inner, word in _split(part, ()) if is_prose else [("", part)]:
                yield inner or own or gap, word


def _split(text: str, patterns: Sequence[str]) -> list[tuple[str, str]]:
    spans = (match.span() for pattern in patterns for match in re.finditer(pattern, text))
    kept = {place for span in spans for place in range(*span)}
    masked = "".join("_" if place in kept else letter for place, letter in enumerate(text))
    return [(m[1], text[slice(*m.span(2))]) for m in re.finditer(r"( *)([^ ]+)", masked)]


def _continued(command: str, width: int, indent: int) -> list[str]:
    """Break a command into lines that end in backslashes, except on Windows, which lacks those."""
    if os.name == "nt":
        return [command]
    (_, first), *arguments = _split(command, (_QUOTED, _OPTION, r"\\ "))
    lines = [" " * indent + first]
    for _, argument in arguments:
        if width_of(f"{lines[-1]} {argument} \\") <= width:
            lines[-1] += f" {argument}"
        else:
            lines[-1] += " \\"
            lines.append(" " * min(indent + 2, width - 2 - width_of(argument)) + argument)
    return lines
