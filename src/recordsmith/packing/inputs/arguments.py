"""Parses the SOURCE arguments of `pack`, in their forms on the command line and in Python."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar, cast

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, is_split_name, usual_split
from recordsmith.errors import UsageError
from recordsmith.options import PathLike
from recordsmith.sources.opening import SourceArgument


class _Indexed(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


_Source = PathLike | Iterable[Any] | _Indexed
Sources = _Source | Mapping[str, _Source]
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class NamedOutput(NamedTuple):
    """An OUTPUT that was given as --output or as a keyword, and so cannot be a last SOURCE."""

    path: PathLike

    def __fspath__(self) -> str:
        return storage.locate(self.path)


def noting_named_output(pack: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Let `pack` tell `output=` from a positional OUTPUT, as the command line tells --output."""

    @functools.wraps(pack)
    def noting(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if kwargs.get("output") is not None:
            kwargs["output"] = NamedOutput(cast(PathLike, kwargs["output"]))
        return pack(*args, **kwargs)

    return noting


def parse_sources(sources: Sources) -> list[SourceArgument]:
    if isinstance(sources, Mapping):
        if "image" in sources and sources.keys() & {"label", "labels", "target", "boxes", "mask"}:
            raise UsageError(
                "a dict as source names splits, and this one has the keys of a sample",
                advice="Put a single sample in a list. For a dict of columns, give "
                "(dict(zip(columns, row)) for row in zip(*columns.values())).",
            )
        parsed = [one for name, given in sources.items() for one in _arguments(given, _split(name))]
    else:
        parsed = _arguments(sources, None)
    if not parsed:
        raise UsageError("there is no SOURCE")
    return parsed


def refuse_repeats(arguments: Sequence[SourceArgument]) -> None:
    """Refuse a SOURCE that is given twice, unless a configuration reads it in different ways."""
    arguments = [one for one in arguments if not one.samples]
    keys = [(storage.absolute(one.location).rstrip("/"), one.options) for one in arguments]
    for number, key in enumerate(keys):
        if key in keys[:number]:
            raise UsageError(f"{arguments[number].location} is given twice as SOURCE")


def refuse_as_output(output: PathLike) -> None:
    """Refuse `pack train=a test=b`, in which the OUTPUT was forgotten."""
    location, split, *_ = _parsed(output)
    if split and storage.info(location):
        raise UsageError(
            f"{os.fspath(output)} is a SOURCE, so OUTPUT is missing",
            advice="Add where the dataset goes, such as out/, at the end.",
        )


def _arguments(given: object, split: str | None) -> list[SourceArgument]:
    paths: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [SourceArgument(storage.locate(p), split) if split else _parsed(p) for p in paths]
    from recordsmith.packing.inputs.objects import samples_of

    return [SourceArgument(split or "source", split, samples=samples_of(given))]


def _parsed(path: PathLike) -> SourceArgument:
    split, equals, rest = path.partition("=") if isinstance(path, str) else ("", "", "")
    if equals and rest and is_split_name(split) and not os.path.lexists(path):
        return SourceArgument(storage.locate(rest), _split(split))
    return SourceArgument(storage.locate(path))


def _split(name: object) -> str:
    if not (isinstance(name, str) and is_split_name(name)):
        raise UsageError(f"a split cannot be called {name!r}")
    return TRAIN if usual_split(name) == TRAIN else name
