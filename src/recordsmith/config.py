"""Reads the options of one command from a TOML file, such as pyproject.toml."""

import os
from collections.abc import Collection
from typing import Any

from recordsmith import storage
from recordsmith.errors import UsageError, machine_errors
from recordsmith.options import PROJECT_FILE

_COMMANDS = {"pack", "verify"}


def read_table(location: str, command: str, known: Collection[str]) -> dict[str, Any]:
    """Return [tool.recordsmith.COMMAND]. A file of its own may have [COMMAND], or no table."""
    import tomllib

    with machine_errors():
        if not location or storage.info(location) is None:
            raise UsageError(f"--config {location} does not exist")
        content = storage.read(location)
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{location} is not valid TOML: {error}") from error
    return with_known_keys(_table(document, location, command, known), location, command, known)


def with_known_keys(
    table: dict[str, Any], location: str, owner: str, known: Collection[str]
) -> dict[str, Any]:
    """Spell the keys as Python's keywords, and refuse one that is unknown or stands twice."""
    options: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) not in known:
            raise UsageError(f"{location}: {owner} has no option '{key}'")
        if name in options:
            raise UsageError(f"{location} gives {key} twice")
        options[name] = value
    return options


def from_its_folder(location: str, path: str) -> str:
    """Return a path that the file at `location` gives, as seen from the current folder."""
    is_whole = storage.is_url(path) or os.path.isabs(path)
    return path if is_whole else storage.join(storage.split(location)[0], path)


def _table(
    document: dict[str, Any], location: str, command: str, known: Collection[str]
) -> dict[str, Any]:
    misplaced = UsageError(f"{location}: options belong under [tool.recordsmith.{command}]")
    tools, is_shared = document.get("tool"), storage.split(location)[1] == PROJECT_FILE
    bare = document.get(command)
    if is_shared and isinstance(bare, dict) and any(k.replace("-", "_") in known for k in bare):
        raise misplaced  # They would be passed over, and the user would not know.
    if is_shared or (isinstance(tools, dict) and "recordsmith" in tools):
        document = tools.get("recordsmith", {}) if isinstance(tools, dict) else {}
    elif _COMMANDS.isdisjoint(document):
        return document
    table = document.get(command, {}) if isinstance(document, dict) else None
    if not isinstance(table, dict) or document.keys() - _COMMANDS:
        raise misplaced
    return table
