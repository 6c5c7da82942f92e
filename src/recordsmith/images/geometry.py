"""How a picture is fitted to a size. Only integers, so that it works on tensors too."""

from collections.abc import Callable
from typing import Any


def scaled_size(
    height: Any,
    width: Any,
    size: tuple[int, int],
    fit: str,
    maximum: Callable[[Any, Any], Any] = max,
    minimum: Callable[[Any, Any], Any] = min,
) -> tuple[Any, Any]:
    """The size to resample to, before the centre is cropped or padded to `size`."""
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
