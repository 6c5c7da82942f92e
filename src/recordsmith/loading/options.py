"""Declares the options that the loaders share; see docs/training.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from recordsmith.errors import UsageError
from recordsmith.loading.normalize import Normalize
from recordsmith.options import FILTERS, FITS, check_choice, check_whole, parse_size
from recordsmith.options.shared import ReadOptions

ANY_SIZE = 2**62
"""The loaders give records of any size: limits are for `pack` and `verify` to enforce."""


@dataclass(frozen=True, kw_only=True)
class ImageOptions(ReadOptions):
    """The options that say what happens to an image after decoding."""

    normalize: Normalize = None
    layout: Literal["HWC", "CHW"] = "HWC"
    size: int | tuple[int, int] | None = None
    fit: str = "stretch"
    filter: str = "bilinear"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("layout", self.layout, ("HWC", "CHW"))
        check_choice("fit", self.fit, FITS)
        check_choice("filter", self.filter, FILTERS)
        if self.sides is None and self.fit != "stretch":
            raise UsageError(f"fit={self.fit!r} needs a size")

    @property
    def sides(self) -> tuple[int, int] | None:
        return None if self.size is None else parse_size("size", self.size)

    @property
    def crops(self) -> bool:
        return self.fit in ("cover", "crop-or-pad")


@dataclass(frozen=True, kw_only=True)
class RecordOptions(ReadOptions):
    """The options that say which records are read, and which of their further features."""

    split: str | int | Sequence[str | int] | None = None
    features: Sequence[str] | None = None
    missing: Mapping[str, int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.splits, self.feature_names
        if self.missing is not None:
            _check_missing(self.missing, self.feature_names)

    @property
    def splits(self) -> list[str | None]:
        """Return the splits to read, in which None stands for train or the only split."""
        if self.split is None:
            return [None]
        names = self.split if isinstance(self.split, list | tuple | range) else [self.split]
        if not names or not all(map(_is_split_name, names)):
            raise UsageError(f"split takes a name or a list of names, not {self.split!r}")
        return [*map(str, names)]

    @property
    def feature_names(self) -> Sequence[str]:
        names = [self.features] if isinstance(self.features, str) else self.features
        if names is None:
            return ()
        if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
            raise UsageError(f'features takes a list of names, such as ["source"]; not {names!r}')
        return names


def _check_missing(missing: object, features: Sequence[str]) -> None:
    if not isinstance(missing, Mapping):
        raise UsageError(f'missing takes a dict, such as {{"age": -1}}; not {missing!r}')
    for name, value in missing.items():
        if name not in features:
            raise UsageError(f"missing names {name!r}, which is not among the features asked for")
        if value is None:
            raise UsageError(f"missing[{name!r}] takes a whole number, not None")
        check_whole(f"missing[{name!r}]", value, -(2**63), 2**63 - 1)


def _is_split_name(name: object) -> bool:
    return isinstance(name, str | Integral) and not isinstance(name, bool)
