"""The options of `verify`, and reading them from TOML."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from recordsmith import options, storage
from recordsmith.dataset.schema import ReadOptions
from recordsmith.errors import UsageError
from recordsmith.examining.findings import NEVER_IGNORED, RULES
from recordsmith.options import Amount, PathLike, Progress, Shape, check_whole
from recordsmith.text import listed

_PATHS = ("baseline", "html", "junit", "markdown")
_TEXTS = (*_PATHS, "image_key", "label_key", "dtype", "scheduler")


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(ReadOptions):
    """Each is the command-line option of the same name; docs/commands.md describes them."""

    expect_records: int | None = None
    expect_classes: int | None = None
    expect_shape: Shape | str | None = None
    min_per_class: int | None = None
    max_leakage: int | str = "1%"
    strict: bool = False
    fail_on: Sequence[str] = ()
    ignore: Sequence[str] = ()
    baseline: PathLike | None = None
    tensorflow: bool = False
    html: PathLike | None = None
    junit: PathLike | None = None
    markdown: PathLike | None = None
    config: PathLike | None = None
    max_pixels: int = options.MAX_PIXELS
    max_bytes: int | str = options.MAX_BYTES
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--expect-records", self.expect_records, 0)
        check_whole("--expect-classes", self.expect_classes, 0)
        check_whole("--min-per-class", self.min_per_class, 0)
        check_whole("--max-pixels", self.max_pixels)
        check_whole("--workers", self.workers)
        _ = self.expected_shape, self.leakage_limit, self.byte_limit  # Reading these parses them.
        for rule in self.ignored:
            if rule in NEVER_IGNORED:
                raise UsageError(f"the rule {rule} cannot be ignored: such records are lost")
            if rule in _rules("--fail-on", self.fail_on):
                raise UsageError(f"the rule {rule} is given to both --fail-on and --ignore")
        _rules("--fail-on", self.fail_on)

    @property
    def ignored(self) -> list[str]:
        return _rules("--ignore", self.ignore)

    @property
    def failing(self) -> list[str]:
        return list(RULES) if self.strict else _rules("--fail-on", self.fail_on)

    @property
    def expected_shape(self) -> Shape | None:
        shape = self.expect_shape
        return None if shape is None else options.parse_shape("--expect-shape", shape)

    @property
    def leakage_limit(self) -> Amount:
        return options.parse_amount("--max-leakage", self.max_leakage)

    @property
    def byte_limit(self) -> int:
        return options.parse_bytes("--max-bytes", self.max_bytes)


def _rules(option: str, names: Sequence[str]) -> list[str]:
    given = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    rules = [rule.strip() for name in given for rule in str(name).split(",")]
    for rule in rules:
        if rule not in RULES:
            raise UsageError(f"{option}: there is no rule '{rule}', only {listed(RULES, 99)}")
    return rules


def with_config(given: dict[str, Any], path: PathLike | None) -> VerifyOptions:
    """The options in a TOML file, overruled by those `given`."""
    if path is None:
        return VerifyOptions(**given)
    location = storage.locate(path)
    stored = _read_config(location)
    try:
        configured = VerifyOptions(**stored)
    except (UsageError, TypeError) as error:
        raise UsageError(f"{location}: {error}") from error
    # The lists add up, and where they disagree on a rule, the given one wins.
    asked = VerifyOptions(**given)
    failing = _rules("--fail-on", asked.fail_on)
    lists: dict[str, Any] = {
        "ignore": [*asked.ignored, *(r for r in configured.ignored if r not in failing)],
        "fail_on": [
            *failing,
            *(r for r in _rules("", configured.fail_on) if r not in asked.ignored),
        ],
    }
    return VerifyOptions(**(stored | given | lists))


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
        if not (storage.is_url(stored[option]) or os.path.isabs(stored[option])):
            stored[option] = storage.join(folder, stored[option])
    return stored


def _verify_table(document: dict[str, Any], location: str, *, is_shared: bool) -> dict[str, Any]:
    """[tool.recordsmith.verify]; in a file of its own also [verify], or no table at all."""
    tools = document.get("tool")
    if is_shared or (isinstance(tools, dict) and "recordsmith" in tools):
        document = tools.get("recordsmith", {}) if isinstance(tools, dict) else {}
    elif "verify" not in document:
        return document
    table = document.get("verify", {}) if isinstance(document, dict) else None
    if not isinstance(table, dict) or set(document) - {"verify"}:
        raise UsageError(f"{location}: options belong under [tool.recordsmith.verify]")
    return table
