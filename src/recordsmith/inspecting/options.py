"""Declares the options of `inspect`."""

from collections.abc import Sequence
from dataclasses import dataclass

from recordsmith.errors import UsageError
from recordsmith.options import PathLike, parse_names
from recordsmith.options.declaring import option
from recordsmith.options.shared import DecodingOptions, ReadOptions


@dataclass(frozen=True, kw_only=True)
class InspectOptions(DecodingOptions, ReadOptions):
    limit: int | None = option(
        None, "Records to show.  [default: 3; 32 in a preview]", metavar="N", least=0
    )
    record: int | None = option(None, "Start at this record, counted from 0.", metavar="N", least=0)
    split: Sequence[str] | str | None = option(
        None, "Show only records of these splits.", metavar="A,B,..."
    )
    only_classes: Sequence[str | int] | str | None = option(
        None, "Show only records of these classes.", metavar="A,B,..."
    )
    preview: PathLike | None = option(
        None, "Draw a labelled contact sheet.", metavar="FILE", is_path=True
    )
    code: bool = option(False, "Print a tf.data reader for these records.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_choice and self.code and not self.preview:
            raise UsageError("--code reads all records; leave out --split and --only-classes")

    @property
    def splits(self) -> tuple[str, ...]:
        return parse_names("--split", self.split)

    @property
    def classes(self) -> tuple[str, ...]:
        return parse_names("--only-classes", self.only_classes)

    @property
    def is_choice(self) -> bool:
        return bool(self.splits + self.classes)

    def wanted(self, default: int) -> range:
        """Return the numbers of the records to show, `default` many unless an option is given."""
        first, count = (0, default) if self.record is None else (self.record, 1)
        return range(first, first + (count if self.limit is None else self.limit))
