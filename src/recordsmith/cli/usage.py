"""Formats Click's help and usage errors, with options in groups and no break inside a word."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from recordsmith.cli.screen import echo, wrapped

OptionGroups = Mapping[str, str]
"""Each heading has its options, which are separated by spaces."""

_COMMANDS = {
    "pack": "Pack images into TFRecord shards.",
    "inspect": "Show what is in TFRecord files.",
    "verify": "Decode every record; pass or fail.",
    "diff": "Show what changed between two datasets.",
    "unpack": "Turn records back into image files.",
    "repair": "Save the intact records of damaged shards.",
}
"""`--help` lists the commands from here, so that it need not import them."""
_LONGEST_TERM = 24


class _Formatter(click.HelpFormatter):
    """A formatter that keeps options whole; Click's own breaks --max-bytes at a hyphen."""

    def write_text(self, text: str) -> None:
        indent = self.current_indent
        for number, paragraph in enumerate(text.split("\n\n")):
            self.write("\n" * bool(number))
            first, *rest = paragraph.split("\n")
            for line in rest if first == "\b" else [" ".join(paragraph.split())]:
                self._write_line(" " * indent + line, indent)

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = _LONGEST_TERM, col_spacing: int = 2
    ) -> None:
        rows = [(" " * self.current_indent + term, meaning) for term, meaning in rows]
        longest = min(max(len(term) for term, _ in rows), self.current_indent + col_max)
        for term, meaning in rows:
            if len(term) > longest:
                self.write(f"{term}\n")
                term = ""
            self._write_line(term.ljust(longest + col_spacing) + meaning, longest + col_spacing)

    def _write_line(self, line: str, hang: int) -> None:
        for part in wrapped(line.rstrip(), self.width, hang=hang):
            self.write(f"{part}\n")


class _Context(click.Context):
    formatter_class = _Formatter


class Command(click.Command):
    """A command whose options may be grouped. -h shows only the group `common`, if one is named."""

    context_class = _Context

    def __init__(self, *args: Any, groups: OptionGroups, common: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.groups, self.common = groups, common
        if common:  # Click then leaves -h out of its own help option.
            self.params.append(
                click.Option(
                    ["-h"],
                    is_flag=True,
                    is_eager=True,
                    expose_value=False,
                    callback=self._show_common_options,
                    help="Show only the common options.",
                )
            )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, rows in self._sections(ctx).items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def _show_common_options(self, ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
        if not wanted or ctx.resilient_parsing:
            return
        formatter = ctx.make_formatter()
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        with formatter.section(self.common):
            formatter.write_dl(self._sections(ctx)[self.common])
        formatter.write_paragraph()
        formatter.write_text(f"`{ctx.command_path} --help` shows all the options, and examples.")
        click.echo(formatter.getvalue(), nl=False)
        ctx.exit()

    def _sections(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        """Return the name and the help of each option, under its heading."""
        records = ((p.opts, p.get_help_record(ctx)) for p in self.get_params(ctx))
        rows = {names[0]: row for names, row in records if row and names[0].startswith("-")}
        sections = {
            title: [rows.pop(name) for name in names.split()]
            for title, names in self.groups.items()
        }
        sections["General" if sections else "Options"] = list(rows.values())
        return sections


class CommandGroup(click.Group):
    context_class = _Context

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import only the command that is run, since declaring options takes time."""
        if cmd_name not in self.commands:
            for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:  # To suggest one.
                self.add_command(getattr(import_module(f"recordsmith.cli.{name}"), name))
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*_COMMANDS.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _usage_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _usage_errors():
            return super().invoke(ctx)


@contextmanager
def _usage_errors() -> Iterator[None]:
    """Print usage errors safely, since they quote arguments that may come from file names."""
    try:
        yield
    except click.UsageError as error:
        error.show(text := io.StringIO())
        echo(text.getvalue().rstrip("\n"), err=True)
        sys.exit(error.exit_code)
