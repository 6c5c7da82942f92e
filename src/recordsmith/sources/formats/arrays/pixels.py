"""Reads arrays of images as rows of pixels, in a type that loses none of their values."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array, BadImage, DecodeOptions
from recordsmith.options import Shape
from recordsmith.sources.context import Context
from recordsmith.sources.detect.flat_rows import are_planar, square_shape
from recordsmith.sources.formats.arrays.npy import StoredArray
from recordsmith.sources.items import RowFile, RowItems
from recordsmith.sources.tree.scratch import Blob, spool
from recordsmith.text import byte_size, dimensions, listed

_CHANNELS = (1, 3, 4)
_BLOCK_VALUES = 1 << 18
_GATHERED_BYTES = 48 << 20
_RESHAPE = "Save it as N×H×W, or as N×H×W×C with 1, 3 or 4 channels."


class _LocalArray(NamedTuple):
    """An array, with the local file and the offset of its values."""

    array: StoredArray
    blob: Blob
    offset: int

    def blocks(self) -> Iterator[Array]:
        """Yield whole images in C's order, a row for each."""
        (count, *sides), dtype = self.array.sides, self.array.dtype
        width = math.prod(sides)
        step = max(1, _BLOCK_VALUES // width)
        with open(self.blob.path(), "rb", buffering=0) as file:
            if self.array.is_fortran:
                for images in self._gathered(file):
                    for start in range(0, len(images), step):
                        yield images[start : start + step].reshape(-1, width)
                return
            file.seek(self.offset)
            for start in range(0, count, step):
                yield np.fromfile(file, dtype, min(step, count - start) * width).reshape(-1, width)

    def _gathered(self, file: io.FileIO) -> Iterator[Array]:
        """Yield images from Fortran's order, in which each pixel runs through all the images."""
        (count, *sides), dtype = self.array.sides, self.array.dtype
        step = max(1, _GATHERED_BYTES // (math.prod(sides) * dtype.itemsize))
        for start in range(0, count, step):
            runs = np.empty((math.prod(sides), min(step, count - start)), dtype)
            for number, run in enumerate(runs.view(np.uint8)):
                file.seek(self.offset + (number * count + start) * dtype.itemsize)
                file.readinto(run)
            yield runs.reshape(*sides[::-1], -1).T


def read_pixels(arrays: Sequence[StoredArray], context: Context) -> RowItems:
    layouts = {_layout(array, context) for array in arrays}
    if len(layouts) > 1:
        raise DataError(
            f"the arrays' images differ: {listed(f'{a.where} is {a.summary}' for a in arrays)}",
            advice="Give each dataset as a SOURCE of its own.",
        )
    ((shape, is_planar),) = layouts
    parts = [_LocalArray(array, *array.located(context.scratch)) for array in arrays]
    is_planar = _is_planar(parts[0], shape) if is_planar is None else is_planar
    dtype, factor = _conversion(parts, context.options.packed_dtype)

    files = []
    for part in parts:
        array, blob, offset = part
        if array.dtype != dtype or array.is_fortran:
            blob, offset = spool(context.scratch, partial(_convert, part, dtype, factor)), 0
        stride = math.prod(shape) * np.dtype(dtype).itemsize
        files.append(RowFile(array.name, array.file.stamp, blob, offset, stride, array.sides[0]))
    own = sorted({array.dtype.name for array in arrays} - {dtype})
    if len(arrays[0].sides) == 2:
        context.describe(f"rows read as {dimensions(shape)}")
    if is_planar:
        context.describe("channels first")
    if own:
        context.describe(f"{listed(own)}{' times 255' if factor > 1 else ''} read as {dtype}")
    return replace(RowItems.of(files, shape, is_planar=is_planar), dtype=dtype)


def _layout(array: StoredArray, context: Context) -> tuple[Shape, bool | None]:
    """Return the shape, and whether the channels come first, or None if only pixels can tell."""
    layout: tuple[Shape, bool | None] | None = None
    match array.sides[1:]:
        case (length,) if square := square_shape(length):
            layout = square, None if square[2] > 1 else False
        case (height, width):
            layout = (height, width, 1), False
        case (1, height, width) if width > 1:
            layout = (height, width, 1), False
        case (height, width, channels) if channels in _CHANNELS:
            layout = (height, width, channels), False
        case (channels, height, width) if channels in _CHANNELS:
            layout = (height, width, channels), True
    if layout is None or array.dtype.kind not in "biuf":
        raise DataError(f"{array.where} holds {array.summary}, which are no images", (), _RESHAPE)
    (height, width, channels), _ = layout
    try:
        DecodeOptions(context.options.max_pixels).check(height, width)
    except BadImage as error:
        raise DataError(f"{array.where}, each image: {error}") from error
    if (size := height * width * channels * array.dtype.itemsize) > context.options.byte_limit:
        raise DataError(
            f"{array.where}: each image takes {byte_size(size)}, more than --max-bytes allows"
        )
    return layout


def _is_planar(part: _LocalArray, shape: Shape) -> bool:
    return are_planar(next(part.blocks()), shape, part.array.where, _RESHAPE)


def _conversion(parts: Sequence[_LocalArray], wanted: str) -> tuple[str, int]:
    """Return the type to store all the splits in, and the factor that leads to it."""
    own = {part.array.dtype.name for part in parts}
    if own == {"uint8"} or (own == {"uint16"} and wanted != "uint8"):
        return own.pop(), 1  # Widened later, as image files are.
    if own == {"bool"}:
        return "uint8", 255
    ranges = [_range(part) for part in parts]
    # A split that was scaled to 0..1 beside one that was not would come out black.
    scales = {most <= 1 for _, most in ranges if most > 0}
    if len(scales) > 1 and any(name.startswith("float") for name in own):
        pairs = zip(parts, ranges, strict=True)
        raise DataError(
            "the arrays' pixels are on different scales",
            [f"{part.array.where}: {least:g} to {most:g}" for part, (least, most) in pairs],
            "Scale them alike, and save them again.",
        )
    least, most = min(least for least, _ in ranges), max(most for _, most in ranges)
    factor = 255 if wanted == "uint8" and most <= 1 else 1
    if wanted == "float32" or _fits(parts, least, most, wanted, factor):
        return wanted, factor
    advised = "uint16" if _fits(parts, least, most, "uint16", 1) else "float32"
    raise DataError(
        f"{parts[0].array.where}: the pixels are {listed(sorted(own))} from {least:g} to {most:g}, "
        f"which {wanted} cannot hold",
        advice=f"Keep them with --dtype {advised}.",
    )


def _range(part: _LocalArray) -> tuple[float, float]:
    ends = np.array([(block.min(), block.max()) for block in part.blocks()], np.float64)
    if not (np.abs(ends) <= np.finfo(np.float32).max).all():
        raise DataError(
            f"{part.array.where} holds NaN, or values beyond float32",
            advice="Replace them, as np.nan_to_num does, and save it again.",
        )
    return ends.min(), ends.max()


def _fits(parts: Sequence[_LocalArray], least: float, most: float, dtype: str, factor: int) -> bool:
    """Return whether all the values, times the factor, are whole numbers of this type."""
    if least < 0 or most * factor > np.iinfo(dtype).max:
        return False
    for part in parts:
        if part.array.dtype.kind == "f":
            # Dividing by 255 has rounded them, perhaps to float32 on the way.
            slack = (factor - 1) * max(float(np.finfo(part.array.dtype).eps), 1e-6)
            scaled = (block * np.float32(factor) for block in part.blocks())
            if any(np.abs(block - np.rint(block)).max() > slack for block in scaled):
                return False
    return True


def _convert(part: _LocalArray, dtype: str, factor: int, target: BinaryIO) -> None:
    for block in part.blocks():
        values = np.rint(block * np.float32(factor)) if factor > 1 else block
        target.write(values.astype(dtype, order="C").data)
