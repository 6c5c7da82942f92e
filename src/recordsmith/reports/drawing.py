"""Draws boxes and masks over a picture. A class has one colour in every picture and legend."""

import colorsys
import math
import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from recordsmith.dataset.samples import Sample
from recordsmith.images.geometry import Box
from recordsmith.images.runs import Runs
from recordsmith.images.types import Array
from recordsmith.schema.boxes import Boxes, is_sound
from recordsmith.schema.stored import IGNORED
from recordsmith.text import printable

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

BAD = "#ff0000"
"""This red marks what is wrong. No class gets it, even one that is called red."""
_PALETTE = (
    *("#000000", "#ffd60a", "#1e90ff", "#2fd05a", "#ff4fd8", "#19e3e3", "#ff8c1a", "#8a4dff"),
    *("#c2f542", "#ffb3c1", "#0b7a75", "#9a5b24", "#c9b6ff", "#1b2fb5", "#7d8500", "#a11a78"),
    *("#a8ffd4", "#ffe2ad", "#6f8799", "#14591d", "#a6d8ff"),
)
_NAMED = {
    "black": "#000000",
    "yellow": "#ffd60a",
    "blue": "#1e90ff",
    "green": "#2fd05a",
    "magenta": "#ff4fd8",
    "cyan": "#19e3e3",
    "orange": "#ff8c1a",
    "purple": "#8a4dff",
    "violet": "#8a4dff",
    "pink": "#ffb3c1",
    "brown": "#9a5b24",
    "grey": "#6f8799",
    "gray": "#6f8799",
    "white": "#f4f4f4",
    "red": "#d62839",
}
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_MASK_OPACITY = 0.5
_MOST_BOXES = 1000
_LONGEST_TAG = 24


class Corners(NamedTuple):
    """The outermost pixels of a rectangle."""

    left: int
    top: int
    right: int
    bottom: int


class LegendEntry(NamedTuple):
    label: int | str
    name: str
    colour: str
    amount: str = ""
    """The amount is a count of boxes such as '×3', or a share of the pixels such as '12%'."""

    @property
    def tag(self) -> str:
        """Return the name to draw on a box, or the label if the font cannot draw the name."""
        name = drawable(self.name)
        if name.count("?") > self.name.count("?") and isinstance(self.label, int):
            return f"class {self.label}"
        return name if len(name) <= _LONGEST_TAG else f"{name[: _LONGEST_TAG - 2]}.."


class Overlay(NamedTuple):
    legend: tuple[LegendEntry, ...]
    boxes: tuple[tuple[Box, LegendEntry], ...] = ()
    mask: Array | None = None


class _Frame(NamedTuple):
    corners: Corners
    colour: str
    tag: str


class Palette:
    """The colours of a dataset's classes. A class such as 'blue cone' gets the one it names."""

    def __init__(self, classes: Mapping[int, str]) -> None:
        namesakes = defaultdict(list)
        for label, name in classes.items():
            if colour := _named_colour(name):
                namesakes[colour].append(label)
        self._taken = set(namesakes)
        self._colours: dict[int | str, str] = {
            label: _shade(colour, number / len(labels))
            for colour, labels in namesakes.items()
            for number, label in enumerate(labels)
        }

    def colour(self, label: int | str, name: str = "") -> str:
        """Return the class's colour. `name` serves where no table lists the classes."""
        if named := self._colours.get(label) or _named_colour(name):
            return named
        usual = _colour(label)
        return _spread(_PALETTE.index(usual)) if usual in self._taken else usual


@cache
def _named_colour(name: str) -> str | None:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
    return next(filter(None, (_NAMED.get(word.lower()) for word in words)), None)


def _shade(colour: str, share: float) -> str:
    """Darken a colour, or lighten black, so that classes which name one colour still differ."""
    goal = 255 if colour == _NAMED["black"] else 0
    values = (value + (goal - value) * 0.45 * share for value in ImageColor.getrgb(colour))
    return "#" + bytes(map(round, values)).hex()


def overlay_of(sample: Sample, classes: Mapping[int, str]) -> Overlay | None:
    """Return the overlay of a sample's boxes or mask, or None if it has neither.

    A class that is not in `classes` is drawn as bad, unless `classes` is empty.
    """
    if sample.mask is not None:
        return mask_overlay(sample.mask, classes)
    return _box_overlay(sample.boxes, classes) if sample.boxes else None


def _box_overlay(boxes: Boxes, classes: Mapping[int, str]) -> Overlay:
    """Return the overlay of boxes, named by the class table or else by the record's own names."""
    labels = {name: label for label, name in classes.items()}
    stated, entries, palette = boxes.class_names, {}, Palette(classes)
    for one, count in Counter(boxes.classes).items():
        label = labels.get(one, one) if isinstance(one, str) else one
        name = (classes.get(one) or stated.get(one) or str(one)) if isinstance(one, int) else one
        if classes and label not in classes:
            entries[one] = LegendEntry(label, f"{name} (no class)", BAD, f"×{count}")
        else:
            entries[one] = LegendEntry(label, name, palette.colour(label, name), f"×{count}")
    pairs = zip(boxes.corners[:_MOST_BOXES], map(entries.__getitem__, boxes.classes), strict=False)
    return Overlay(tuple(sorted(entries.values(), key=lambda entry: entry.name)), tuple(pairs))


def mask_overlay(mask: Array, classes: Mapping[int, str]) -> Overlay:
    """Return the overlay of an H×W mask of class numbers, with the largest class first."""
    counts = Runs.of(mask).pixels()
    legend, palette = [], Palette(classes)
    for label in sorted(counts, key=lambda label: -counts[label]):
        share = counts[label] / mask.size
        amount = f"{share:.0%}" if share >= 0.01 else "<1%"
        legend.append(LegendEntry(label, *_mask_class(label, classes, palette), amount))
    return Overlay(tuple(legend), mask=mask)


def _mask_class(label: int, classes: Mapping[int, str], palette: Palette) -> tuple[str, str]:
    if label == IGNORED and label not in classes:
        return "ignored", "#ffffff"
    if classes and label not in classes:
        # Other people's tables often leave the background out.
        return (f"{label} (no class)", BAD) if label else ("background", palette.colour(0))
    return classes.get(label, str(label)), palette.colour(label)


def _colour(label: int | str) -> str:
    number = label if isinstance(label, int) else 1 + zlib.crc32(ascii(label).encode()) % 1000
    return _PALETTE[number] if 0 <= number < len(_PALETTE) else _spread(number)


def _spread(number: int) -> str:
    """Return one of any number of colours, whose hues lie far apart for neighbouring numbers."""
    hue = 0.07 + 0.83 * (number % 2**16 * _GOLDEN_RATIO % 1)
    colour = colorsys.hsv_to_rgb(hue, (0.9, 0.55)[number % 2], (1, 0.8, 0.6)[number % 3])
    return "#" + bytes(round(255 * value) for value in colour).hex()


def drawn(pixels: Array, overlay: Overlay) -> Array:
    """Return 8-bit RGB pixels with the overlay drawn on them, at the size that they have."""
    if overlay.mask is not None:
        return _tinted(pixels, overlay.mask, overlay.legend)
    picture = Image.fromarray(pixels)
    pen, frames = ImageDraw.Draw(picture), [*_frames(overlay, *picture.size)]
    stroke = max(1, round(max(picture.size) / 170))
    for frame in frames:
        pen.rectangle(frame.corners, outline=frame.colour, width=stroke + (frame.colour == BAD))
    letters = font(max(10, max(picture.size) // 30))
    for area, frame in _tag_places(frames, letters, pixels.shape[:2]):
        pen.rectangle(area, frame.colour)
        is_light = np.dot(ImageColor.getrgb(frame.colour), (0.3, 0.59, 0.11)) > 130
        ink = "black" if is_light else "white"
        pen.text((area.left + 2, area.top - 1), frame.tag, ink, letters)
    return np.asarray(picture)


def _tinted(pixels: Array, mask: Array, legend: tuple[LegendEntry, ...]) -> Array:
    """Return the pixels tinted by the mask, with each region's edge in its full colour."""
    sides = zip(mask.shape, pixels.shape[:2], strict=True)
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in sides)
    mask = mask[rows[:, None], columns]
    colours = np.zeros((max(int(entry.label) for entry in legend) + 1, 3), np.uint8)
    for entry in legend:
        colours[int(entry.label)] = ImageColor.getrgb(entry.colour)
    around = np.pad(mask, 1, "edge")
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    opacity = np.where(np.any([mask != other for other in neighbours], 0), 1, _MASK_OPACITY)
    blend: Array = np.rint(pixels + (colours[mask] - pixels.astype(float)) * opacity[..., None])
    return blend.astype(np.uint8)


def _frames(overlay: Overlay, width: int, height: int) -> Iterator[_Frame]:
    for box, entry in overlay.boxes:
        if corners := _in_pixels(box, width, height):
            is_negative = isinstance(entry.label, int) and entry.label < 0
            if is_sound(box) and not is_negative and entry.colour != BAD:
                yield _Frame(corners, entry.colour, entry.tag)
            else:
                yield _Frame(corners, BAD, f"! {entry.tag}")


def _in_pixels(box: Box, width: int, height: int) -> Corners | None:
    """Return the visible part of a box in pixels, or None if it has none."""
    if any(map(math.isnan, box)):
        return None
    (top, bottom), (left, right) = sorted(box[::2]), sorted(box[1::2])
    if min(bottom, right) < 0 or max(top, left) > 1:
        return None
    x, y = min(round(max(left, 0) * width), width - 1), min(round(max(top, 0) * height), height - 1)
    last_x, last_y = round(min(right, 1) * width) - 1, round(min(bottom, 1) * height) - 1
    return Corners(x, y, max(x, last_x), max(y, last_y))


def _tag_places(
    frames: list[_Frame], letters: Font, size: tuple[int, ...]
) -> Iterator[tuple[Corners, _Frame]]:
    """Yield a place for each box's name: above, below or inside the box.

    No name hides another name, and a repeated name hides no box.
    """
    boxed, tagged, named = np.zeros(size, bool), np.zeros(size, bool), set[str]()
    for frame in frames:
        _part(boxed, frame.corners)[:] = True
    height = int(letters.getbbox("g")[3]) + 1
    for frame in frames:
        width = math.ceil(letters.getlength(frame.tag)) + 4
        box = frame.corners
        left = max(0, min(box.left, size[1] - width))
        tops = box.top - height, box.bottom + 1, box.top
        fitting = (y for y in tops if 0 <= y <= size[0] - height)
        areas = [Corners(left, y, left + width - 1, y + height - 1) for y in fitting]
        areas = [area for area in areas if not _part(tagged, area).any()]
        clear = [area for area in areas if not _part(boxed, area).any()]
        for area in (clear if frame.tag in named else clear or areas)[:1]:
            _part(tagged, area)[:] = True
            named.add(frame.tag)
            yield area, frame


def _part(plane: Array, corners: Corners) -> Array:
    return plane[corners.top : corners.bottom + 1, corners.left : corners.right + 1]


@cache
def font(size: int) -> Font:
    return ImageFont.load_default(size)


def drawable(text: str) -> str:
    """Reduce a text to ASCII for Pillow's own font: accents go, and other letters become '?'."""
    letters = unicodedata.normalize("NFKD", printable(text).replace("×", "x"))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return plain.encode("ascii", "replace").decode()
