"""Declares an option once. Its flag, help, checks, key in TOML and inheritance follow from that."""

from collections.abc import Sequence
from dataclasses import field, fields
from functools import cache
from typing import Any, NamedTuple

from recordsmith.options import check_choice, check_flag, check_whole


class Declaration(NamedTuple):
    default: Any
    help: str
    group: str = ""
    """`pack --help` lists the option under this heading."""
    metavar: str | None = None
    choices: Sequence[str] = ()
    least: int | None = None
    """An option with a least value takes a whole number."""
    most: int = 2**63 - 1
    is_path: bool = False
    is_repeatable: bool = False
    has_flag: bool = True
    """An option without a flag can be given only in Python or in a configuration."""
    recorded: str = ""
    """The manifest keeps this attribute under the option's name, and --like takes it from there."""
    changes_images: bool = False
    displaces: tuple[str, ...] = ()
    """If this option is given, the options named here are not inherited."""
    is_per_source: bool = False
    """Each source in a configuration may have a value of its own."""

    @property
    def is_switch(self) -> bool:
        return not (self.metavar or self.choices)


def option(default: Any, help: str, *args: Any, **kwargs: Any) -> Any:
    """Return the field of an options class. The arguments are those of `Declaration`."""
    return field(default=default, metadata={"": Declaration(default, help, *args, **kwargs)})


@cache
def declarations(options: type) -> dict[str, Declaration]:
    return {one.name: one.metadata[""] for one in fields(options) if one.metadata}


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_declared(options: object) -> None:
    """Refuse a value that is no switch, choice or whole number, where one of these is declared."""
    for name, declared in declarations(type(options)).items():  # type: ignore[arg-type]
        value = getattr(options, name)
        if declared.is_switch:
            check_flag(flag_name(name), value)
        elif declared.least is not None:
            check_whole(flag_name(name), value, declared.least, declared.most)
        elif declared.choices and value is not declared.default:
            check_choice(
                flag_name(name), str(value) if type(value) is int else value, declared.choices
            )
