"""Gives every command its output and progress, and turns its errors into exit codes."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from recordsmith.cli.interrupts import INTERRUPTED, signals_interrupt
from recordsmith.cli.screen import echo
from recordsmith.cli.usage import Command, OptionGroups
from recordsmith.errors import RecordsmithError, machine_errors
from recordsmith.text import from_os_name, printable, redacted

_INTERNAL_ERROR = 3


class Console:
    def __init__(self, *, as_json: bool, quiet: bool, paths: Sequence[str]) -> None:
        self.as_json, self.quiet = as_json, quiet
        self._paths, self._has_shown = paths, False

    def show(
        self, to_json: Callable[[], Any], to_text: Callable[[], str], verdict: bool | None = None
    ) -> None:
        if self.as_json:
            import json

            click.echo(json.dumps(to_json(), allow_nan=False))
        elif not self.quiet:
            echo("\n" * self._has_shown + to_text(), verdict=verdict, paths=self._paths)
            self._has_shown = True

    def complain(self, text: str, verdict: bool | None = None) -> None:
        """Print to standard error, even under --quiet."""
        echo(text, err=True, verdict=verdict, paths=self._paths)

    def warn(self, message: str) -> None:
        if not self.quiet:
            self.complain(f"warning: {printable(redacted(message))}")

    @property
    def progress(self) -> bool:
        return not self.quiet and sys.stderr.isatty()


def command(
    examples: str, groups: OptionGroups | None = None, common: str = ""
) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command of `function(console, **given)`, which gets only the options that were given.

    So the defaults live in one place, the library.
    """

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def run(*, as_json: bool, quiet: bool, debug: bool, **options: Any) -> None:
            context = click.get_current_context()
            texts = {p.name for p in context.command.params if p.type is click.STRING}
            given = {
                name: _as_text(value) if name in texts else value
                for name, value in options.items()
                if context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT
            }
            console = Console(as_json=as_json, quiet=quiet, paths=_paths(context))
            with _exits(console, debug=debug or context.find_root().params.get("debug", False)):
                function(console, **given)

        epilog = f"\b\nExamples:{examples}"
        made = click.command(cls=Command, groups=groups or {}, common=common, epilog=epilog)(run)
        made.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."),
            click.Option(["--quiet", "-q"], is_flag=True, help="Print only errors."),
            click.Option(["--debug"], is_flag=True, help="Show a traceback with an error."),
        ]
        return made

    return decorate


def _as_text(value: object) -> object:
    """Decode an argument that names something in the data, so that it is the same in any locale."""
    return from_os_name(value) if isinstance(value, str) else value


def _paths(context: click.Context) -> list[str]:
    """Return the paths on the command line, spelled as messages spell them."""
    paths: list[str] = []
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if value and isinstance(parameter.type, click.Path):
            paths += [value] if isinstance(value, str) else value
    return [path.removeprefix("./").rstrip("/") for path in paths]


@contextmanager
def _exits(console: Console, *, debug: bool) -> Iterator[None]:
    try:
        with signals_interrupt(), warnings.catch_warnings(), machine_errors():
            if not debug:
                warnings.simplefilter("ignore")  # Pillow remarks on tags that we do not use.
            yield
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        sys.exit(INTERRUPTED)
    except Exception as error:
        if debug:
            import traceback

            console.complain(redacted(traceback.format_exc()))
        if not isinstance(error, RecordsmithError):
            advice = "This is a fault in recordsmith; --debug shows where."
            error = RecordsmithError(f"{type(error).__name__}: {error}", advice=advice)
            error.exit_code = _INTERNAL_ERROR
        console.complain(f"error: {error}")
        sys.exit(error.exit_code)
