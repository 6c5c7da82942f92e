"""Holds everything that decides which pixels a file becomes. The manifest keeps a copy."""

from dataclasses import asdict, dataclass
from typing import Any

from recordsmith.errors import UsageError
from recordsmith.options import (
    ENCODINGS,
    FILTERS,
    FITS,
    PACKED_DTYPES,
    check_choice,
    check_whole,
)


@dataclass(frozen=True, kw_only=True)
class ImageSettings:
    channels: int = 3
    size: tuple[int, int] | None = None
    fit: str = "stretch"
    shorter_side: int | None = None
    filter: str = "bilinear"
    background: tuple[int, int, int] = (255, 255, 255)
    exif: str = "apply"
    dtype: str = "uint8"
    encoding: str = "raw"
    quality: int | None = None
    stack_channels: tuple[str, ...] = ()
    keeps_jpeg: bool = False
    """A JPEG that need not change is kept as it is, and one that must is made a JPEG again."""

    def __post_init__(self) -> None:
        check_choice("--fit", self.fit, FITS)
        check_choice("--filter", self.filter, FILTERS)
        check_choice("--exif", self.exif, ("apply", "ignore"))
        check_choice("--dtype", self.dtype, PACKED_DTYPES)
        check_choice("--encoding", self.encoding, ENCODINGS)
        check_whole("--channels", self.channels)
        check_whole("--shorter-side", self.shorter_side)
        check_whole("--quality", self.quality, 1, 100)
        if conflict := self._conflict():
            raise UsageError(conflict)

    def _conflict(self) -> str | None:
        if self.size and self.shorter_side:
            return "--size and --shorter-side exclude each other"
        if self.quality is not None and self.encoding != "jpeg":
            return "--quality applies to --encoding jpeg only"
        if self.encoding == "jpeg" and (self.dtype != "uint8" or self.channels not in (1, 3)):
            return "JPEG holds only uint8 with 1 or 3 channels; use --encoding png or raw"
        if self.encoding != "raw" and (self.dtype == "float32" or self.channels not in (1, 3, 4)):
            return "PNG holds only uint8 or uint16 with 1, 3 or 4 channels; use --encoding raw"
        return None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def target_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the size at which an upright picture of this size is stored."""
        if self.size:
            return self.size
        shorter = min(height, width)
        if self.shorter_side and shorter > self.shorter_side:
            scale = self.shorter_side / shorter
            return round(height * scale), round(width * scale)
        return height, width
