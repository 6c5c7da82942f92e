"""Guesses the shapes and types that a length could stand for, and explains mismatches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from recordsmith.options import Shape
from recordsmith.text import dimensions

ITEM_SIZES = {
    "uint8": 1,
    "int8": 1,
    "uint16": 2,
    "int16": 2,
    "float16": 2,
    "float32": 4,
    "int32": 4,
    "float64": 8,
    "int64": 8,
}

_ASPECTS = ((3, 4), (9, 16), (2, 3), (1, 2))
_RATIOS = {
    4: ("4 times", "float32"),
    8: ("8 times", "float64"),
    2: ("twice", "uint16"),
    3: ("3 times", "RGB among grey"),
    12: ("12 times", "float32 RGB"),
    4 / 3: ("a third more than", "RGBA among RGB"),
    3 / 4: ("three quarters of", "RGB among RGBA"),
    1 / 3: ("a third of", "grey among RGB"),
    1 / 4: ("a quarter of", "uint8"),
}


class ShapeGuess(NamedTuple):
    shape: Shape
    dtype: str
    channels_first: bool = False

    def __str__(self) -> str:
        return f"{dimensions(self.shape)} {self.dtype}" + " channels-first" * self.channels_first


class KnownSizes(NamedTuple):
    """All that is known of an image whose shape or type is not."""

    size: int
    """The size is in bytes."""
    dtype: str | None = None
    height: int | None = None
    width: int | None = None
    pixels: int | None = None


def fitting(known: KnownSizes) -> list[ShapeGuess]:
    """Return the usual shapes that would fit the known sizes, likeliest first."""
    choices = [
        (known.size // (ITEM_SIZES[name] * channels), channels, name)
        for channel_counts in ((3, 1), (4,))
        for name in ([known.dtype] if known.dtype else ["uint8", "float32", "uint16", "float64"])
        for channels in channel_counts
        if known.size and known.size % (ITEM_SIZES[name] * channels) == 0
    ]
    choices = [
        (area, c, name) for area, c, name in choices if known.pixels in (None, area, area * c)
    ]
    if known.height and known.width:
        sides = known.height, known.width
        return [
            ShapeGuess((*sides, c), name) for area, c, name in choices if area == math.prod(sides)
        ]
    for aspects in (((1, 1),), _ASPECTS):
        fits = [
            ShapeGuess((rows * unit, columns * unit, channels), name)
            for area, channels, name in choices
            for rows, columns in aspects
            if (unit := math.isqrt(area // (rows * columns))) ** 2 * rows * columns == area
        ]
        if fits:
            return fits[:3]
    return []


def looks_channels_first(shape: Sequence[int]) -> bool:
    return shape[0] in (1, 3) and shape[2] > 4


def options_for(guesses: Sequence[ShapeGuess]) -> str:
    is_planar = any(guess.channels_first for guess in guesses)
    return "--shape, --dtype and --channels-first" if is_planar else "--shape and --dtype"


def explain_mismatch(length: int, needed: int, unit: str, wanted: str) -> str:
    """Explain a wrong length, as in 'has 4 times the bytes that 32×32×3 uint8 needs'."""
    counts = f"{length:,}, not {needed:,}"
    if not needed or length / needed not in _RATIOS:
        return f"has the wrong number of {unit} for {wanted} ({counts})"
    amount, guess = _RATIOS[length / needed]
    message = f"has {amount} the {unit} that {wanted} needs ({counts})"
    item_size = ITEM_SIZES.get(guess.split()[0])
    if item_size is None:
        return f"{message}: {guess}?"
    if unit != "bytes":  # Another type would not change the number of values.
        return message
    dtypes = [name for name, size in ITEM_SIZES.items() if size == item_size]
    return f"{message}: {guess}? Give --dtype {' or '.join(dtypes)}"


def explain_odd_length(odd: int, usual: int) -> str:
    """Explain an unusual length, as in 'a third longer: RGBA among RGB?'."""
    if usual and odd / usual in _RATIOS:
        amount, guess = _RATIOS[odd / usual]
        return f"{'a third longer' if odd * 3 == usual * 4 else amount + ' the length'}: {guess}?"
    return f"{odd:,} long, not {usual:,}"
