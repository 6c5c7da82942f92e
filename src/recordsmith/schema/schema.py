"""Where a dataset's records keep their image and label, and in what form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from recordsmith.options import STORED_DTYPES, Shape, check_choice, parse_shape

Storage = Literal["encoded", "raw", "base64", "tensor", "float-list", "int-list"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user can say of records that do not describe themselves."""

    image_key: str | None = None
    label_key: str | None = None
    shape: Shape | str | None = None
    dtype: str | None = None

    def __post_init__(self) -> None:
        check_choice("--dtype", self.dtype or "uint8", STORED_DTYPES)
        if self.shape is not None:
            parse_shape("--shape", self.shape)


@dataclass(frozen=True, kw_only=True)
class Schema:
    payload: Literal["Example", "SequenceExample", "other"] = "Example"
    image_key: str | None = None
    storage: Storage | None = None
    base64_holds_files: bool = False
    dtype: str | None = None
    """Of raw values; None where it is neither stored, given nor certain."""
    shape: Shape | None = None
    """As the user gave it."""
    height_key: str | None = None
    width_key: str | None = None
    channels_key: str | None = None
    shape_key: str | None = None
    channels: int | None = None
    """Where they follow from the height, the width and the length."""
    pixels_key: str | None = None
    label_key: str | None = None
    label_kind: str = "int64"
    one_hot_depth: int | None = None
    unread_label: str | None = None
    """A feature that is named like a label but holds no class: a mask, a list, a fraction."""
    source_key: str | None = None
    name_key: str | None = None
    is_ours: bool = False

    @property
    def label_is_text(self) -> bool:
        return self.label_kind == "bytes"

    @property
    def holds_files(self) -> bool:
        return self.storage == "encoded" or self.base64_holds_files

    @property
    def knows_pixels(self) -> bool:
        """Whether images can be decoded, and not only guessed at."""
        has_sides = self.shape_key or (self.height_key and (self.channels_key or self.channels))
        return (
            self.holds_files
            or self.storage == "tensor"
            or bool(self.dtype and (self.shape or has_sides))
        )


def hot_place(values: Sequence[Any]) -> int | None:
    """Where the 1 is, if all else is 0."""
    row = list(values)
    return row.index(1) if row.count(1) == 1 and row.count(0) == len(row) - 1 else None
