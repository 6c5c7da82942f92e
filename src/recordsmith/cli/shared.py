"""Turns declared options into Click's options."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from recordsmith.options import PROJECT_FILE
from recordsmith.options.declaring import Declaration, declarations, flag_name
from recordsmith.options.shared import ClusterOptions, DecodingOptions, ReadOptions

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(readable=False)
"""This only serves the shell's completion: a path may also be a URL, a glob or an OUTPUT."""


def flags(options: type, *names: str) -> Callable[[F], F]:
    """Return a decorator that gives a command these options of a class, or all of them."""

    def decorate(function: F) -> F:
        for name, declared in reversed(declarations(options).items()):
            if declared.has_flag and (name in names or not names):
                function = _flag(name, declared)(function)
        return function

    return decorate


def _flag(name: str, declared: Declaration) -> Callable[[F], F]:
    text = (
        declared.help.removesuffix(".") + "; repeatable."
        if declared.is_repeatable
        else declared.help
    )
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
overwrite = click.option("--overwrite", is_flag=True, help="Replace a dataset that is at OUTPUT.")
workers, scheduler = flags(ClusterOptions, "workers"), flags(ClusterOptions, "scheduler")
max_pixels, max_bytes = flags(DecodingOptions, "max_pixels"), flags(DecodingOptions, "max_bytes")
reading = flags(ReadOptions)
