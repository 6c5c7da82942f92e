"""Parses the values of options alike for the command line, TOML and Python."""

import operator
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from recordsmith.errors import UsageError

PROJECT_FILE = "pyproject.toml"
MAX_PIXELS = 250_000_000
MAX_BYTES = 1 << 30

FITS = ("stretch", "cover", "contain", "crop-or-pad")
FILTERS = ("bilinear", "nearest", "bicubic", "lanczos", "area")
PACKED_DTYPES = ("uint8", "uint16", "float32")
STORED_DTYPES = (*PACKED_DTYPES, "float16", "float64", "int8", "int16", "int32", "int64")
ENCODINGS = ("raw", "original", "jpeg", "png")
COMPRESSIONS = ("none", "gzip", "zlib")
SCHEMAS = ("recordsmith", "imagenet")
CLASSIFICATION, MULTI_LABEL, REGRESSION = "classification", "multi-label", "regression"
DETECTION, SEGMENTATION = ANNOTATED_TASKS = "detection", "segmentation"
"""The targets of these tasks are places in the picture."""
TASKS = (CLASSIFICATION, MULTI_LABEL, REGRESSION, *ANNOTATED_TASKS)
DIFF_KINDS = ("added", "removed", "relabelled", "moved", "changed", "renumbered")

PathLike = str | os.PathLike[str]
Datasets = PathLike | Sequence[PathLike]
Shape = tuple[int, int, int]
OpenShape = tuple[int | None, int | None, int | None]
"""A side is None where it is not known, or not the same in all records."""
Progress = Callable[[int, int], None] | bool | None
"""Progress is True for a bar, or a function that is told the amount done and the total."""


class Amount(NamedTuple):
    """A count, or a share of a total that is known only later."""

    value: float
    is_percent: bool

    def of(self, total: int) -> float:
        return total * self.value / 100 if self.is_percent else self.value

    def __str__(self) -> str:
        return f"{self.value:g}%" if self.is_percent else str(int(self.value))


def parse_amount(option: str, value: int | str) -> Amount:
    text = str(value).strip()
    if re.fullmatch(r"[0-9]+", text):
        return Amount(int(text), is_percent=False)
    if re.fullmatch(r"[0-9]*\.?[0-9]+ ?%", text) and float(text[:-1]) <= 100:
        return Amount(float(text[:-1]), is_percent=True)
    raise UsageError(f"{option} takes a count such as 500 or a share such as 10%, not {value!r}")


def parse_bytes(option: str, value: int | str) -> int:
    """Parse a size in bytes. '64MB' counts in thousands; '64MiB' and '64M' count in 1024s."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(?:([kmgt])(i?b)?|b)?", str(value).strip().lower())
    if match:
        base = 1000 if match[3] == "b" else 1024
        size = int(float(match[1]) * base ** " kmgt".index(match[2] or " "))
        if size > 0:
            return size
    raise UsageError(f"{option} takes a size such as 100MB or 1GiB, not {value!r}")


def _sides(value: object) -> list[int]:
    """Return the positive whole numbers in 224, '224x224' or (224, 224); none for anything else."""
    parts = value if isinstance(value, tuple | list) else re.split("[xX×,]", str(value))
    if not all(re.fullmatch(r"0*[1-9][0-9]{0,8}", str(part).strip()) for part in parts):
        return []
    return [int(part) for part in parts]


def parse_size(option: str, value: object) -> tuple[int, int]:
    sides = _sides(value)
    if len(sides) not in (1, 2):
        raise UsageError(f"{option} takes N or HxW, such as 224 or 480x640, not {value!r}")
    return sides[0], sides[-1]


def parse_shape(option: str, value: object) -> Shape:
    sides = _sides(value)
    if len(sides) != 3:
        raise UsageError(f"{option} takes HxWxC, such as 224x224x3 or 28x28x1, not {value!r}")
    return sides[0], sides[1], sides[2]


def parse_names(option: str, value: object) -> tuple[str, ...]:
    """Return the distinct names in 'a,b' or in a list."""
    names = value.split(",") if isinstance(value, str) else () if value is None else value
    if isinstance(names, list | tuple) and all(isinstance(name, str | int) for name in names):
        stripped = tuple(str(name).strip() for name in names)
        if all(stripped) and len(set(stripped)) == len(stripped):
            return stripped
    raise UsageError(f"{option} takes different names, such as a,b; not {value!r}")


def parse_paths(option: str, value: object) -> list[PathLike]:
    """Return the paths of a repeatable option, which may also be one path or None."""
    given = () if value is None else value
    paths: list[Any] = [*given] if isinstance(given, list | tuple) else [given]
    if not all(isinstance(path, str | os.PathLike) and path != "" for path in paths):
        raise UsageError(f"{option} takes the path of a file, not {value!r}")
    return paths


def parse_pairs(option: str, value: object, form: str) -> dict[Any, Any]:
    """Accept a mapping, or one or several texts such as 'a=b'. A key may hold '=' itself."""
    if isinstance(value, Mapping):
        return dict(value)
    pairs: dict[str, str] = {}
    for text in () if value is None else value if isinstance(value, list | tuple) else [value]:
        key, _, rest = text.rpartition("=") if isinstance(text, str) else ("", "", "")
        if not key or key in pairs:
            raise UsageError(f"{option} takes {form}, each name once; not {text!r}")
        pairs[key] = rest
    return pairs


def split_at_commas(names: Sequence[str]) -> list[str]:
    """Return the values of a repeatable option, each of which may be a list such as 'a,b'."""
    given = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [part.strip() for name in given for part in str(name).split(",")]


def check_choice(option: str, value: object, choices: Sequence[object]) -> None:
    if not isinstance(value, Hashable) or value not in choices:
        raise UsageError(f"{option} is one of {', '.join(map(str, choices))}; not {value!r}")


def check_flag(option: str, value: object) -> None:
    """Refuse anything but a boolean or None, since text such as "false" would count as true."""
    if not isinstance(value, Hashable) or value not in (True, False, None):
        raise UsageError(f"{option} is True or False, not {value!r}")


def check_text(option: str, value: object) -> None:
    if not isinstance(value, str | None):
        raise UsageError(f"{option} takes a name, not {value!r}")


def check_whole(option: str, value: object, least: int = 1, most: int = 2**63 - 1) -> None:
    """Refuse anything but None or a whole number in the range."""
    if value is None:
        return
    try:
        is_in_range = least <= operator.index(value) <= most  # type: ignore[arg-type]
    except TypeError:
        is_in_range = False
    if isinstance(value, bool) or not is_in_range:
        wanted = f"of at least {least}" if most == 2**63 - 1 else f"from {least} to {most}"
        raise UsageError(f"{option} takes a whole number {wanted}, not {value!r}")


def check_pattern(option: str, pattern: object, part: str) -> None:
    if pattern is None:
        return
    if not isinstance(pattern, str):
        raise UsageError(f"{option} takes a regular expression as text, not {pattern!r}")
    try:
        captures = re.compile(pattern).groups
    except re.error as error:
        raise UsageError(f"{option} is not a valid regular expression: {error}") from None
    if not captures:
        raise UsageError(f"{option} has no capture", advice=f"Put brackets around the part {part}.")


def parse_colour(colour: str | tuple[int, int, int]) -> tuple[int, int, int]:
    if colour == "white":  # The default needs no import.
        return 255, 255, 255
    from PIL import ImageColor

    text = ",".join(map(str, colour)) if isinstance(colour, tuple | list) else str(colour)
    try:
        red, green, blue = bytes(ImageColor.getrgb(f"rgb({text})" if text[:1].isdigit() else text))
        return red, green, blue
    except ValueError:
        raise UsageError(
            f"--background takes a name, #rrggbb or R,G,B from 0 to 255; not {colour!r}"
        ) from None
