"""The options of `verify`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recordsmith import options
from recordsmith.errors import UsageError
from recordsmith.options import Amount, PathLike, Progress, Shape, check_whole
from recordsmith.schema.schema import ReadOptions
from recordsmith.text import listed
from recordsmith.verifying.findings import NEVER_IGNORED, RULES


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(ReadOptions):
    """Each is the command-line option of the same name; docs/commands.md describes them."""

    expect_records: int | None = None
    expect_classes: int | None = None
    expect_shape: Shape | str | None = None
    min_per_class: int | None = None
    max_leakage: int | str = "1%"
    strict: bool = False
    fail_on: Sequence[str] = ()
    ignore: Sequence[str] = ()
    baseline: PathLike | None = None
    tensorflow: bool = False
    html: PathLike | None = None
    junit: PathLike | None = None
    markdown: PathLike | None = None
    config: PathLike | None = None
    max_pixels: int = options.MAX_PIXELS
    max_bytes: int | str = options.MAX_BYTES
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--expect-records", self.expect_records, 0)
        check_whole("--expect-classes", self.expect_classes, 0)
        check_whole("--min-per-class", self.min_per_class, 0)
        check_whole("--max-pixels", self.max_pixels)
        check_whole("--workers", self.workers)
        _ = self.expected_shape, self.leakage_limit, self.byte_limit  # Reading these parses them.
        for rule in self.ignored:
            if rule in NEVER_IGNORED:
                raise UsageError(f"the rule {rule} cannot be ignored: such records are lost")
            if rule in parse_rules("--fail-on", self.fail_on):
                raise UsageError(f"the rule {rule} is given to both --fail-on and --ignore")
        parse_rules("--fail-on", self.fail_on)

    @property
    def ignored(self) -> list[str]:
        return parse_rules("--ignore", self.ignore)

    @property
    def failing(self) -> list[str]:
        return list(RULES) if self.strict else parse_rules("--fail-on", self.fail_on)

    @property
    def expected_shape(self) -> Shape | None:
        shape = self.expect_shape
        return None if shape is None else options.parse_shape("--expect-shape", shape)

    @property
    def leakage_limit(self) -> Amount:
        return options.parse_amount("--max-leakage", self.max_leakage)

    @property
    def byte_limit(self) -> int:
        return options.parse_bytes("--max-bytes", self.max_bytes)


def parse_rules(option: str, names: Sequence[str]) -> list[str]:
    given = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    rules = [rule.strip() for name in given for rule in str(name).split(",")]
    for rule in rules:
        if rule not in RULES:
            raise UsageError(f"{option}: there is no rule '{rule}', only {listed(RULES, 99)}")
    return rules
