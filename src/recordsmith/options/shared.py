"""The options that several commands and loaders have. docs/commands.md describes each.

Only their subclasses are shown or compared, and each generated method costs start-up time.
"""

from dataclasses import dataclass, fields

from recordsmith import options
from recordsmith.errors import UsageError
from recordsmith.options import Progress, Shape, check_choice, check_flag, check_text, check_whole


class Options:
    def __post_init__(self) -> None:
        """Each class checks its own fields, and calls on the next."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CommandOptions(Options):
    max_bytes: int | str = options.MAX_BYTES
    progress: Progress = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.byte_limit
        if self.progress and not (self.progress is True or callable(self.progress)):
            raise UsageError(
                f"progress is True, or a function of (done, total); not {self.progress!r}"
            )

    @property
    def byte_limit(self) -> int:
        return options.parse_bytes("--max-bytes", self.max_bytes)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DecodingOptions(CommandOptions):
    max_pixels: int = options.MAX_PIXELS

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--max-pixels", self.max_pixels)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WorkerOptions(Options):
    workers: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--workers", self.workers)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusterOptions(WorkerOptions):
    scheduler: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReadOptions(Options):
    """What the user can say of records that do not describe themselves."""

    image_key: str | None = None
    label_key: str | None = None
    shape: Shape | str | None = None
    dtype: str | None = None
    channels_first: bool = False
    bgr: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_text("--image-key", self.image_key)
        check_text("--label-key", self.label_key)
        if self.dtype is not None:
            check_choice("--dtype", self.dtype, options.STORED_DTYPES)
        check_flag("--channels-first", self.channels_first)
        check_flag("--bgr", self.bgr)
        _ = self.given_shape

    @property
    def is_given(self) -> bool:
        return any(getattr(self, field.name) for field in fields(ReadOptions))

    @property
    def given_shape(self) -> Shape | None:
        return None if self.shape is None else options.parse_shape("--shape", self.shape)
