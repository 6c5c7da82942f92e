from collections.abc import Sequence
from dataclasses import dataclass

from recordsmith import options, storage
from recordsmith.options import Amount, PathLike, Shape, check_whole
from recordsmith.options.shared import ClusterOptions, DecodingOptions, ReadOptions


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(ClusterOptions, DecodingOptions, ReadOptions):
    """Each field is the option of the same name; docs/commands.md describes them."""

    expect_records: int | None = None
    expect_classes: int | None = None
    expect_shape: Shape | str | None = None
    min_per_class: int | None = None
    max_leakage: int | str = "1%"
    deep: bool = False
    strict: bool = False
    fail_on: Sequence[str] = ()
    ignore: Sequence[str] = ()
    accept: PathLike | Sequence[PathLike] | None = None
    baseline: PathLike | None = None
    tensorflow: bool = False
    findings: PathLike | None = None
    html: PathLike | None = None
    junit: PathLike | None = None
    markdown: PathLike | None = None
    config: PathLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--expect-records", self.expect_records, 0)
        check_whole("--expect-classes", self.expect_classes, 0)
        check_whole("--min-per-class", self.min_per_class, 0)
        _ = self.expected_shape, self.leakage_limit, self.accept_files  # These parse them.

    @property
    def ignored(self) -> list[str]:
        return options.split_at_commas(self.ignore)

    @property
    def failing(self) -> list[str]:
        return options.split_at_commas(self.fail_on)

    @property
    def accept_files(self) -> list[str]:
        return [*map(storage.locate, options.parse_paths("--accept", self.accept))]

    @property
    def expected_shape(self) -> Shape | None:
        shape = self.expect_shape
        return None if shape is None else options.parse_shape("--expect-shape", shape)

    @property
    def leakage_limit(self) -> Amount:
        return options.parse_amount("--max-leakage", self.max_leakage)
