"""Decodes the formats that we leave to Pillow."""

import importlib
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from recordsmith.images.exif import exif_orientation
from recordsmith.images.types import Array, BadImage, DecodedImage, DecodeOptions, Header, cut_short

# Only these plugins ever see a file. Others, such as EPS, would start an outside program.
_PLUGINS = {
    "AVIF": ("Avif", "AVIF"),
    "BMP": ("Bmp", "BMP"),
    "GIF": ("Gif", "GIF"),
    "JPEG": ("Jpeg", "JPEG"),
    "PNM": ("Ppm", "PPM"),
    "TIFF": ("Tiff", "TIFF"),
    "WebP": ("WebP", "WEBP"),
}
_GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


class _OurRules:
    """Sets Pillow's two global switches while we decode, and puts the program's own back.

    Our limit on pixels replaces Pillow's, and training scripts often let it pad cut files.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._theirs = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = self._theirs


_our_rules = _OurRules()


@contextmanager
def _opened(name: str, data: bytes) -> Iterator[ImageFile.ImageFile]:
    plugin, pillow_name = _PLUGINS[name]
    importlib.import_module(f"PIL.{plugin}ImagePlugin")
    try:
        with _our_rules, Image.open(io.BytesIO(data), formats=[pillow_name]) as image:
            yield image
    except UnidentifiedImageError as error:
        raise BadImage(f"{name} header is damaged, or of a kind that is not supported") from error
    except OSError as error:
        if "truncated" in str(error).lower():
            raise cut_short(name, data) from error
        raise


def read_header(name: str, data: bytes) -> Header:
    with _opened(name, data) as image:
        orientation = exif_orientation(image.info.get("exif", b""))
        return Header(image.height, image.width, image.mode in _GREY_MODES, orientation)


def decode(name: str, data: bytes, options: DecodeOptions) -> DecodedImage:
    with _opened(name, data) as image:
        options.check(image.height, image.width)
        conversions = ["cmyk"] if image.mode == "CMYK" else []
        is_deep_colour = _is_deep_colour(name, image, data)
        if is_deep_colour and data.startswith(b"P6"):
            return DecodedImage(_deep_ppm(image, data))
        pixels = pixels_of(image)
        with suppress(OSError, EOFError, ValueError):  # Damage in a later frame costs nothing.
            conversions += ["first-frame"] if getattr(image, "is_animated", False) else []
        return DecodedImage(
            pixels,
            exif_orientation(image.info.get("exif", b"")),
            tuple(conversions),
            depth_lost=f"{name} of more than 8 bits" if is_deep_colour else None,
        )


def indexed(name: str, data: bytes) -> tuple[Array, bytes] | None:
    """Return the H×W indices and the palette of a file that decodes, or None without a palette."""
    with suppress(BadImage, OSError), _opened(name, data) as image:
        if image.mode == "P":
            return np.asarray(image), bytes(image.getpalette() or ())
    return None


def pixels_of(image: Image.Image) -> Array:
    if image.mode == "F":
        return np.asarray(image)[..., None]
    if image.mode.startswith("I"):  # Pillow's convert() would clip these at 255.
        return np.asarray(image).astype(np.uint16)[..., None]
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _is_deep_colour(name: str, image: ImageFile.ImageFile, data: bytes) -> bool:
    """Return whether a file has more than 8 bits of colour, which Pillow silently reduces."""
    if name == "AVIF":
        configuration = data.find(b"av1C")
        return configuration >= 0 and bool(data[configuration + 6] & 0x40)
    return name == "PNM" and image.mode == "RGB" and _largest_value(image) > 255


def _largest_value(image: ImageFile.ImageFile) -> int:
    arguments: Any = image.tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 255


def _deep_ppm(image: ImageFile.ImageFile, data: bytes) -> Array:
    count, offset = image.height * image.width * 3, image.tile[0].offset
    if len(data) < offset + 2 * count:
        raise cut_short("PNM", data)
    values = np.frombuffer(data, ">u2", count, offset).reshape(image.height, image.width, 3)
    return to_sixteen_bits(values, _largest_value(image))


def to_sixteen_bits(values: Array, largest: int) -> Array:
    scaled: Array = (np.minimum(values, largest) * np.uint32(65535) + largest // 2) // largest
    return scaled.astype(np.uint16)
