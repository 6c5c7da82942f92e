"""Declares the options of `verify`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from recordsmith import options, storage
from recordsmith.options import Amount, PathLike, Shape, check_flag
from recordsmith.options.declaring import option
from recordsmith.options.shared import ClusterOptions, DecodingOptions, ReadOptions


def _path(help: str, metavar: str = "FILE", *, is_repeatable: bool = False) -> Any:
    return option(None, help, metavar=metavar, is_path=True, is_repeatable=is_repeatable)


def _count(help: str) -> Any:
    return option(None, help, metavar="N", least=0)


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(ClusterOptions, DecodingOptions, ReadOptions):
    expect_records: int | None = _count("Fail unless there are N records.")
    expect_classes: int | None = _count("Fail unless N classes have records.")
    expect_shape: Shape | str | None = option(
        None, "Fail unless every image has this shape.", metavar="HxWxC"
    )
    min_per_class: int | None = _count("Fail if a class has fewer than N records in train.")
    max_leakage: int | str = option(
        "1%", "How much of the smaller split may be in another.", metavar="N|P%"
    )
    deep: bool = option(False, "Also look for look-alikes and poor pictures.")
    # The command declares the next three flags itself, for --no-strict and to complete rules.
    strict: bool = False
    fail_on: Sequence[str] = ()
    ignore: Sequence[str] = ()
    accept: PathLike | Sequence[PathLike] | None = _path(
        "Pass the findings that this file marks as keep.", is_repeatable=True
    )
    baseline: PathLike | None = _path("An earlier dataset, manifest or --json report.", "PATH")
    tensorflow: bool = option(False, "Also read everything with TensorFlow.")
    findings: PathLike | None = _path("Write every case as CSV, for pack --exclude.")
    html: PathLike | None = _path("Write a report with pictures.")
    junit: PathLike | None = _path("Write JUnit XML.")
    markdown: PathLike | None = _path("Write a job summary.")
    config: PathLike | None = _path("Options from TOML.  [default: ./pyproject.toml]")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("--strict", self.strict)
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
