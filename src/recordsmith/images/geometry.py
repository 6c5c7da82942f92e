"""Works out how a picture is fitted to a size, and where that takes a box."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


def scaled_size(
    height: Any,
    width: Any,
    size: tuple[int, int],
    fit: str,
    maximum: Callable[[Any, Any], Any] = max,
    minimum: Callable[[Any, Any], Any] = min,
) -> tuple[Any, Any]:
    """Return the size to resample to, before the centre is cropped or padded to `size`.

    It uses only integers, so that it works on tensors too.
    """
    rows, columns = size
    if fit == "stretch":
        return size
    if fit == "crop-or-pad":
        return height, width
    if fit == "cover":
        return (
            maximum(rows, (height * columns + width // 2) // width),
            maximum(columns, (width * rows + height // 2) // height),
        )
    # Rounded down, as in tf.image.resize_with_pad.
    return (
        maximum(1, minimum(rows, height * columns // width)),
        maximum(1, minimum(columns, width * rows // height)),
    )


Size = tuple[int, int]
Box = tuple[float, float, float, float]
"""A box is ymin, xmin, ymax and xmax, as fractions of the picture."""


class Transform(NamedTuple):
    """What was done to a picture. Its boxes and its mask go the same way."""

    stored: Size
    """This is the size that the file has."""
    orientation: int
    """This is the file's orientation, whether or not it was applied."""
    is_turned: bool
    scaled: Size
    size: Size
    """This is the final size, after the centre was cropped or padded."""

    @classmethod
    def none(cls, size: Size, orientation: int = 1) -> "Transform":
        return cls(size, orientation, False, size, size)

    @classmethod
    def fitting(cls, stored: Size, size: Size, fit: str) -> "Transform":
        return cls(stored, 1, False, scaled_size(*stored, size, fit), size)

    @property
    def upright(self) -> Size:
        return self.stored[::-1] if self.orientation >= 5 else self.stored

    def moved(self, box: Box, *, is_upright: bool) -> Box:
        """Return where a box of the upright or stored picture ends up, perhaps beyond the edges."""
        if is_upright != self.is_turned and self.orientation != 1:
            turn = self.orientation if self.is_turned else inverse_orientation(self.orientation)
            box = oriented_box(box, turn)
        if self.scaled == self.size:
            return box
        (top, bottom), (left, right) = (
            _cropped(box[axis::2], self.scaled[axis], self.size[axis]) for axis in (0, 1)
        )
        return top, left, bottom, right


def inverse_orientation(orientation: int) -> int:
    """Return the orientation that undoes this one. All but the quarter turns undo themselves."""
    return {6: 8, 8: 6}.get(orientation, orientation)


def oriented_box(box: Box, orientation: int) -> Box:
    """Turn and mirror a box as `convert.oriented` does with pixels."""
    top, left, bottom, right = box
    if orientation >= 5:
        top, left, bottom, right = left, top, right, bottom
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return top, left, bottom, right


def _cropped(fractions: Sequence[float], scaled: int, size: int) -> list[float]:
    shift = -((scaled - size) // 2) if scaled > size else (size - scaled) // 2
    return [(fraction * scaled + shift) / size for fraction in fractions]
