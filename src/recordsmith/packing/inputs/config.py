"""Reads a whole pack from a TOML file: its sources, its output and its options."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from recordsmith import storage
from recordsmith.config import from_its_folder, read_table, with_known_keys
from recordsmith.errors import UsageError
from recordsmith.options import PathLike
from recordsmith.packing.inputs.arguments import (
    NamedOutput,
    Sources,
    parse_sources,
    refuse_repeats,
)
from recordsmith.packing.inputs.inheriting import overridden
from recordsmith.packing.options import DECLARED, Keywords
from recordsmith.sources.opening import SourceArgument
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.templates import has_fields

_OPTIONS = DECLARED.keys() - {"config"}
_PER_SOURCE = {name for name, declared in DECLARED.items() if declared.is_per_source}


class Configuration(NamedTuple):
    sources: tuple[SourceArgument, ...] = ()
    output: NamedOutput | None = None
    options: Keywords = MappingProxyType({})

    def under(self, given: Keywords) -> "Configuration":
        """Let the given options overrule those of the file, and those of its sources."""
        given = {name: value for name, value in given.items() if value is not None}
        sources = (
            one._replace(options={k: v for k, v in one.options.items() if k not in given})
            for one in self.sources
        )
        return Configuration(tuple(sources), self.output, overridden(self.options, given))


def read_configuration(config: PathLike | None) -> Configuration:
    if config is None:
        return Configuration()
    location = storage.locate(config)
    table = read_table(location, "pack", {*_OPTIONS, "sources", "output"})
    sources, output = table.pop("sources", []), table.pop("output", None)
    return Configuration(
        tuple(
            _source(one, location) for one in (sources if isinstance(sources, list) else [sources])
        ),
        None if output is None else NamedOutput(_path(output, "output", location)),
        _options(table, location),
    )


def _source(entry: object, location: str) -> SourceArgument:
    table = entry if isinstance(entry, dict) else {"path": entry}
    table = with_known_keys(table, location, "a source", {"path", "split", *_PER_SOURCE})
    path, split = table.pop("path", None), table.pop("split", None)
    if not (isinstance(path, str) and isinstance(split, str | None)):
        raise UsageError(f"{location}: each source needs a path, and may have the name of a split")
    (argument,) = parse_sources({split: path} if split else path)
    options = _options(table, location)
    try:
        SourceOptions(**options)
    except UsageError as error:
        raise UsageError(f"{location}, source {path}: {error}") from error
    return SourceArgument(from_its_folder(location, argument.location), argument.split, options)


def _options(table: dict[str, Any], location: str) -> dict[str, Any]:
    options = dict(table)
    for name, value in table.items():
        if DECLARED[name].is_path and isinstance(value, list) and DECLARED[name].is_repeatable:
            options[name] = [_path(one, name, location) for one in value]
        elif DECLARED[name].is_path:
            options[name] = _path(value, name, location)
    return options


def _path(value: object, name: str, location: str) -> str:
    if not (isinstance(value, str) and value):
        raise UsageError(f"{location}: {name} takes a path, not {value!r}")
    path = from_its_folder(location, value)
    # A pattern in `annotations` is sought within the source, unless it begins with a real folder.
    is_pattern = name == "annotations" and (has_fields(value) or "*" in value)
    first = from_its_folder(location, value.partition("/")[0])
    return value if is_pattern and not storage.info(first) else path


def with_configuration(
    source: Sources | None, output: PathLike | None, given: Keywords
) -> tuple[Sequence[SourceArgument], PathLike, Keywords]:
    """Return the sources, the output and the options. The file has those that are not given."""
    # A NumPy array or a pandas Index, such as an encoder's `classes_`, stands for its list.
    given = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in given.items()}
    configured = read_configuration(given.get("config")).under(given)
    if source is not None and output is None and configured.sources:
        raise UsageError(
            "one path could be SOURCE or OUTPUT, since the configuration has sources",
            advice="Give both, or name OUTPUT with --output.",
        )
    arguments = configured.sources if source is None else parse_sources(source)
    output = configured.output if output is None else output
    if not arguments:
        raise UsageError(
            "SOURCE is missing",
            advice="Give it before OUTPUT, or list `sources` under [tool.recordsmith.pack].",
        )
    if output is None:
        raise UsageError("OUTPUT is missing", advice="Add where the dataset goes, such as out/.")
    refuse_repeats(arguments)
    places = [
        {storage.absolute(a.location) for a in some} for some in (arguments, configured.sources)
    ]
    if (
        places[1]
        and places[0] != places[1]
        and configured.options.get("lock")
        and not given.get("lock")
    ):
        raise UsageError(
            "the configuration's lock is for its own sources, and these are others",
            advice="Name the lock for these with --lock.",
        )
    implied = {k: v for one in arguments if one.samples for k, v in one.samples.options.items()}
    return arguments, output, {**implied, **configured.options}
