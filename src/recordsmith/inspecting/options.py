from collections.abc import Sequence
from dataclasses import dataclass

from recordsmith.errors import UsageError
from recordsmith.options import PathLike, check_whole, parse_names
from recordsmith.options.shared import DecodingOptions, ReadOptions


@dataclass(frozen=True, kw_only=True)
class InspectOptions(DecodingOptions, ReadOptions):
    """Each field is the option of the same name; docs/commands.md describes them."""

    limit: int | None = None
    record: int | None = None
    split: Sequence[str] | str | None = None
    only_classes: Sequence[str | int] | str | None = None
    preview: PathLike | None = None
    code: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--limit", self.limit, 0)
        check_whole("--record", self.record, 0)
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
        """Return the numbers of the records to show: `default` many, unless an option says
        otherwise.
        """
        first, count = (0, default) if self.record is None else (self.record, 1)
        return range(first, first + (count if self.limit is None else self.limit))
