"""Turns declared options into Click's options."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from recordsmith.options import PROJECT_FILE
from recordsmith.options.declaring import Declaration, declarations, flag_name
from recordsmith.options.shared import ReadOptions

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(readable=False)
"""Click checks no path, which may be a URL or a glob. The type serves the shell's completion."""
READING_GROUP = {"Other people's records": " ".join(map(flag_name, declarations(ReadOptions)))}


def flags(*classes: type) -> Callable[[F], F]:
    """Return a decorator that gives a command the options which these classes declare."""
    declared = [pair for options in classes for pair in declarations(options).items()]

    def decorate(function: F) -> F:
        for name, declaration in reversed(declared):
            if declaration.has_flag:
                function = _flag(name, declaration)(function)
        return function

    return decorate


def _flag(name: str, declared: Declaration) -> Callable[[F], F]:
    text = declared.help
    if declared.is_repeatable:
        text = text.removesuffix(".") + "; repeatable."
    if declared.is_switch:
        return click.option(flag_name(name), is_flag=True, help=text)
    if declared.default is not None and "[default" not in text:
        text += f"  [default: {declared.default}]"
    kind: Any = PATH if declared.is_path else str if declared.least is None else int
    return click.option(
        flag_name(name),
        type=click.Choice(declared.choices) if declared.choices else kind,
        metavar=declared.metavar,
        multiple=declared.is_repeatable,
        help=text,
    )


def project_file() -> str | None:
    return PROJECT_FILE if os.path.isfile(PROJECT_FILE) else None


datasets = click.argument("datasets", metavar="[DATASET]...", nargs=-1, type=PATH)
