"""Reads the options of `verify` from a TOML file."""

from dataclasses import fields
from typing import Any

from recordsmith import storage
from recordsmith.config import from_its_folder, read_table
from recordsmith.errors import UsageError
from recordsmith.options import PathLike, parse_paths
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules import check_rule_names

_PATHS = ("baseline", "findings", "html", "junit", "markdown")


def configured_options(*, config: PathLike | None = None, **given: Any) -> VerifyOptions:
    """Return the options in the file `config`, overruled by those `given`."""
    if config is None:
        return _checked(given)
    location = storage.locate(config)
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
    known = {field.name for field in fields(VerifyOptions)} - {"config", "progress"}
    stored = read_table(location, "verify", known)
    for key in (*_PATHS, "scheduler"):
        if not isinstance(stored.get(key, ""), str):
            raise UsageError(f"{location}: {key} takes a string, not {stored[key]!r}")
    paths = {key: from_its_folder(location, stored[key]) for key in stored.keys() & _PATHS}
    accepted = parse_paths(f"{location}: accept", stored.get("accept"))
    return stored | paths | {"accept": [from_its_folder(location, str(one)) for one in accepted]}
