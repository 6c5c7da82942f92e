"""Checks a sample's image or mask, and brings it to a form that can be spooled."""

import io
import os
import sys
from typing import Any, NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.images.encode import to_png
from recordsmith.images.types import Array, BadImage, DecodeOptions
from recordsmith.options import PACKED_DTYPES
from recordsmith.sources.items.samples import PixelForm
from recordsmith.sources.options import SourceOptions
from recordsmith.text import dimensions

_EXPECTED = "an H×W or H×W×C array, a PIL image, a file's bytes or a path"
IF_CHANNELS_LAST = "If it is H×W×C, give image.transpose(2, 0, 1) with channels_first=True"


class Picture(NamedTuple):
    """A picture as pixels, as the content of a file, or else only as a path."""

    pixels: Array | None = None
    content: bytes | None = None
    path: str = ""
    has_alpha: bool = False
    orientation: int = 1

    @property
    def form(self) -> PixelForm:
        if self.pixels is None:
            return PixelForm()
        dtype = 0 if self.pixels.dtype == np.uint8 else PACKED_DTYPES.index(self.pixels.dtype.name)
        height, width, channels = self.pixels.shape
        return PixelForm(height, width, channels, dtype, self.has_alpha, self.orientation)

    def as_file(self) -> "Picture":
        """Return bare pixels as a PNG, which is how images with masks are read."""
        if self.pixels is None:
            return self
        if self.pixels.dtype.kind == "f" or not (self.has_alpha or self.form.channels in (1, 3, 4)):
            raise BadImage("has a mask, so it goes into a PNG: 1, 3 or 4 channels, and no floats")
        if self.orientation == 1:
            return Picture(content=to_png(self.pixels))
        from PIL import ExifTags, Image

        content, exif = io.BytesIO(), Image.Exif()
        exif[ExifTags.Base.Orientation] = self.orientation
        pixels = self.pixels[..., 0] if self.pixels.shape[2] == 1 else self.pixels
        Image.fromarray(pixels).save(content, "PNG", exif=exif)
        return Picture(content=content.getvalue())


def kind_of(value: object) -> str:
    """Describe a value without showing it, since it may be large or private."""
    return "None" if value is None else f"of type {type(value).__name__}"


def as_array(value: Any) -> Array | None:
    """Return an array, a tensor or nested lists as an array, or None if they make none."""
    if type(value) is np.ndarray:
        return value
    try:
        return np.asarray(value.detach().cpu().numpy() if hasattr(value, "detach") else value)
    except (TypeError, ValueError):
        return None


def read_image(value: Any, options: SourceOptions) -> Picture:
    """Return a sample's image as a `Picture`, or raise BadImage."""
    if type(value) is not np.ndarray:
        if file := _file(value, options):
            return file
        if is_from_pillow(value):
            return _from_pillow(value, options)
    pixels = _channels_last(_numbers(value, options.channels_first), options.channels_first)
    DecodeOptions(options.max_pixels).check(*pixels.shape[:2])
    if options.bgr and pixels.shape[2] in (3, 4):
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    return Picture(_storable(pixels.swapaxes(0, 1) if options.transpose else pixels, options))


def read_mask(value: Any, options: SourceOptions) -> Picture:
    """Return the mask as a file. Raises BadImage."""
    if file := _file(value, options):
        return file
    if is_from_pillow(value) and value.mode in ("P", "RGB", "RGBA"):  # A legend may name colours.
        content = io.BytesIO()
        _transposed_if_asked(value, options).save(content, "PNG", compress_level=1)
        return Picture(content=content.getvalue())
    values = _numbers(_loaded(value) if is_from_pillow(value) else value, is_planar=False)
    values = values[0, ..., None] if values.shape[0] == 1 < values.shape[2] else values
    if values.shape[2] != 1 or not values.size:
        raise BadImage(f"is {dimensions(values.shape)}, not H×W class numbers")
    if not _are_whole(values, 65535):
        raise BadImage(f"holds {_span(values)}, not class numbers. 255 marks pixels to ignore")
    values = values.astype(np.uint8 if values.max() < 256 else np.uint16)
    return Picture(values.swapaxes(0, 1) if options.transpose else values).as_file()


def _file(value: Any, options: SourceOptions) -> Picture | None:
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:  # As Hugging Face has it.
        file = Picture(content=value["bytes"], path=value["path"] or "")
    elif isinstance(value, bytes | bytearray | memoryview):
        file = Picture(content=bytes(value))
    elif isinstance(value, str | os.PathLike):
        file = Picture(path=storage.locate(value))
    else:
        return None
    if options.transpose:
        raise BadImage("is a file, and transpose is for arrays and PIL images")
    return file


def is_from_pillow(value: object) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def _loaded(image: Any) -> Any:
    """Make Pillow decode an image now, and raise BadImage if it cannot."""
    try:
        image.load()
    except Exception as error:  # Its decoders raise all kinds.
        raise BadImage(f"is a PIL image that cannot be loaded ({error})") from error
    return image


def _transposed_if_asked(image: Any, options: SourceOptions) -> Any:
    from PIL.Image import Transpose

    return _loaded(image).transpose(Transpose.TRANSPOSE) if options.transpose else _loaded(image)


def _from_pillow(image: Any, options: SourceOptions) -> Picture:
    """Convert a PIL image as its file would be: by its palette, transparency and orientation."""
    from recordsmith.images.exif import exif_orientation
    from recordsmith.images.pillow_formats import pixels_of

    DecodeOptions(options.max_pixels).check(image.height, image.width)
    image = _transposed_if_asked(image, options)
    if image.mode in ("I", "F"):
        pixels = _storable(np.asarray(image)[..., None], options)
    else:
        pixels = pixels_of(image)
    orientation = exif_orientation(image.info.get("exif", b""))
    return Picture(pixels, has_alpha=pixels.shape[2] in (2, 4), orientation=orientation)


def _numbers(value: Any, is_planar: bool) -> Array:
    """Return an array of numbers with three axes, or raise BadImage."""
    array = as_array(value)
    if array is None or not array.ndim or array.dtype.kind not in "biuf":
        raise BadImage(f"is {kind_of(value)}, not {_EXPECTED}")
    if array.ndim == 2:
        return array[None] if is_planar else array[..., None]
    if array.ndim != 3 or not array.size:
        raise BadImage(f"has the shape {array.shape}, not H×W or H×W×C")
    return array


def _channels_last(pixels: Array, is_planar: bool) -> Array:
    pixels = pixels.transpose(1, 2, 0) if is_planar else pixels
    height, width, channels = pixels.shape
    if channels <= 4:
        return pixels
    if is_planar and width <= 4 and height > 4:
        shape = dimensions((channels, height, width))
        raise BadImage(f"is {shape}, which looks like H×W×C. Leave out channels_first")
    is_thin = height < min(width, channels) and (height <= 4 or 2 * height <= min(width, channels))
    if not is_planar and (is_thin or height != width == channels):
        raise BadImage(
            f"is {dimensions(pixels.shape)}, which looks like C×H×W. Give channels_first=True, or, "
            f"if it is a batch, its images one by one. {IF_CHANNELS_LAST}"
        )
    return pixels


def _storable(pixels: Array, options: SourceOptions) -> Array:
    """Return the pixels in a type that is stored, if the options allow one that loses nothing."""
    if pixels.dtype == np.uint8:
        return pixels
    kind, wanted = pixels.dtype.kind, options.packed_dtype
    if kind == "b":
        return pixels * np.uint8(255)
    if pixels.dtype.name == "uint16" and options.dtype:  # It is converted as a 16-bit file is.
        return pixels.astype(np.uint16, copy=False)
    if not (np.abs(pixels) <= np.finfo(np.float32).max).all():
        raise BadImage("holds NaN, or values beyond float32. np.nan_to_num replaces them")
    if wanted == "float32":
        return pixels.astype(np.float32, copy=False)
    if kind != "f" and _are_whole(pixels, np.iinfo(wanted).max):
        return pixels.astype(wanted)
    if kind == "f" and options.dtype == "uint8":  # This undoes a division by 255.
        scaled = pixels.astype(np.float32) * 255
        slack = 254 * max(float(np.finfo(pixels.dtype).eps), 1e-6)
        levels: Array = np.rint(scaled)
        if _are_whole(levels, 255) and np.abs(scaled - levels).max() <= slack:
            return levels.astype(np.uint8)
    advised = "uint16" if kind != "f" and _are_whole(pixels, 65535) else "float32"
    raise BadImage(
        f"holds {_span(pixels)}. Keep that with dtype='{advised}', or convert it to {wanted}"
    )


def _are_whole(values: Array, most: int) -> bool:
    is_in_range = values.min() >= 0 and float(values.max()) <= most
    return bool(is_in_range and (values.dtype.kind != "f" or (values == np.rint(values)).all()))


def _span(values: Array) -> str:
    return f"{values.dtype.name} from {float(values.min()):g} to {float(values.max()):g}"
