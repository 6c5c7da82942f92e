"""Declares the options that several commands and loaders have; see docs/commands.md.

Only their subclasses are shown or compared, and each generated method costs start-up time.
"""

from dataclasses import dataclass, fields

from recordsmith import options
from recordsmith.errors import UsageError
from recordsmith.options import Progress, Shape, check_text
from recordsmith.options.declaring import check_declared, option

FOREIGN = "Other people's records as a source"


class Options:
    def __post_init__(self) -> None:
        """Check what the declarations can tell. Each class checks the rest of its own fields."""
        check_declared(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CommandOptions(Options):
    max_bytes: int | str = option(
        options.MAX_BYTES, "Refuse larger records and archive members.  [default: 1GiB]", "", "SIZE"
    )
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
    max_pixels: int = option(options.MAX_PIXELS, "Refuse larger images.", "", "N", least=1)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WorkerOptions(Options):
    workers: int | None = option(
        None, "How many workers run at once.  [default: usable cores]", "", "N", least=1
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusterOptions(WorkerOptions):
    scheduler: str | None = option(None, "Run on this Dask cluster.", "", "ADDRESS")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReadOptions(Options):
    """The options that say how to read records which do not describe themselves."""

    image_key: str | None = option(
        None, "The feature that holds the image.", FOREIGN, "NAME", is_per_source=True
    )
    label_key: str | None = option(
        None, "The feature that holds the label.", FOREIGN, "NAME", is_per_source=True
    )
    shape: Shape | str | None = option(
        None,
        "The shape of raw pixels, also in CIFAR-style batches.",
        FOREIGN,
        "HxWxC",
        is_per_source=True,
    )
    dtype: str | None = option(
        None,
        f"The type of raw pixels: {', '.join(options.STORED_DTYPES)}.",
        metavar="TYPE",
        choices=options.STORED_DTYPES,
    )
    channels_first: bool = option(
        False, "Raw pixels are stored as C×H×W.", FOREIGN, changes_images=True, is_per_source=True
    )
    bgr: bool = option(
        False,
        "Raw pixels are blue, green, red, as in OpenCV.",
        FOREIGN,
        changes_images=True,
        is_per_source=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_text("--image-key", self.image_key)
        check_text("--label-key", self.label_key)
        _ = self.given_shape

    @property
    def is_given(self) -> bool:
        return any(getattr(self, field.name) for field in fields(ReadOptions))

    @property
    def given_shape(self) -> Shape | None:
        return None if self.shape is None else options.parse_shape("--shape", self.shape)
