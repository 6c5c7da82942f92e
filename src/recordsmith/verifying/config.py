"""The options of `verify` from a TOML file."""

import os
from dataclasses import fields
from typing import Any

from recordsmith import storage
from recordsmith.errors import UsageError, machine_errors
from recordsmith.options import PathLike, parse_paths
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules import check_rule_names

_PATHS = ("baseline", "findings", "html", "junit", "markdown")
_TEXTS = (*_PATHS, "image_key", "label_key", "dtype", "scheduler")


def configured_options(*, config: PathLike | None = None, **given: Any) -> VerifyOptions:
    """The options in the file `config`, overruled by those `given`."""
    if config is None:
        return _checked(given)
    location = storage.locate(config)
    with machine_errors():
        stored = _read_config(location)
    try:
        configured = _checked(stored)
    except (UsageError, TypeError) as error:
        raise UsageError(f"{location}: {error}") from error
    # The lists add up, and where they disagree on a rule, the given one wins.
    asked = _checked(given)
    lists = {
        "ignore": [*asked.ignored, *(r for r in configured.ignored if r not in asked.failing)],
        "fail_on": [*asked.failing, *(r for r in configured.failing if r not in asked.ignored)],
        "accept": [*dict.fromkeys([*configured.accept_files, *asked.accept_files])],
    }
    return _checked(stored | given | lists)


def _checked(keywords: dict[str, Any]) -> VerifyOptions:
    options = VerifyOptions(**keywords)
    check_rule_names(options)
    return options


def _read_config(location: str) -> dict[str, Any]:
    import tomllib

    if storage.info(location) is None:
        raise UsageError(f"--config {location} does not exist")
    folder, name = storage.split(location)
    try:
        document = tomllib.loads(storage.read(location).decode("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{location} is not valid TOML: {error}") from error
    table = _verify_table(document, location, is_shared=name == "pyproject.toml")
    known = {field.name: field.default for field in fields(VerifyOptions)}
    stored: dict[str, Any] = {}
    for key, value in table.items():
        option = key.replace("-", "_")
        if option not in known or option in ("config", "progress"):
            raise UsageError(f"{location}: verify has no option '{key}'")
        wanted = bool if isinstance(known[option], bool) else str if option in _TEXTS else object
        if not isinstance(value, wanted):
            kind = "true or false" if wanted is bool else "a string"
            raise UsageError(f"{location}: {key} takes {kind}, not {value!r}")
        stored[option] = value
    for option in stored.keys() & _PATHS:  # These start from the file's own folder.
        stored[option] = _from_folder(folder, stored[option])
    accepted = parse_paths(f"{location}: accept", stored.get("accept"))
    return stored | {"accept": [_from_folder(folder, str(path)) for path in accepted]}


def _from_folder(folder: str, path: str) -> str:
    return path if storage.is_url(path) or os.path.isabs(path) else storage.join(folder, path)


def _verify_table(document: dict[str, Any], location: str, *, is_shared: bool) -> dict[str, Any]:
    """[tool.recordsmith.verify]; in a file of its own also [verify], or no table at all."""
    tools = document.get("tool")
    if is_shared and _are_options(document.get("verify")):  # It would pass for a gate.
        raise UsageError(f"{location}: options belong under [tool.recordsmith.verify]")
    if is_shared or (isinstance(tools, dict) and "recordsmith" in tools):
        document = tools.get("recordsmith", {}) if isinstance(tools, dict) else {}
    elif "verify" not in document:
        return document
    table = document.get("verify", {}) if isinstance(document, dict) else None
    if not isinstance(table, dict) or set(document) - {"verify"}:
        raise UsageError(f"{location}: options belong under [tool.recordsmith.verify]")
    return table


def _are_options(table: object) -> bool:
    names = {field.name for field in fields(VerifyOptions)}
    return isinstance(table, dict) and any(key.replace("-", "_") in names for key in table)
