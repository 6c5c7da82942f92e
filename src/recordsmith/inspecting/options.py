"""The options of `inspect`."""

from dataclasses import dataclass

from recordsmith.options import PathLike, check_whole
from recordsmith.options.shared import DecodingOptions, ReadOptions


@dataclass(frozen=True, kw_only=True)
class InspectOptions(DecodingOptions, ReadOptions):
    """Each is the command-line option of the same name; docs/commands.md describes them."""

    limit: int | None = None
    record: int | None = None
    preview: PathLike | None = None
    code: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--limit", self.limit, 0)
        check_whole("--record", self.record, 0)

    def wanted(self, default: int) -> range:
        first = self.record or 0
        count = (default if self.record is None else 1) if self.limit is None else self.limit
        return range(first, first + count)
