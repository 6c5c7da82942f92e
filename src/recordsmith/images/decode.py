"""Decodes any supported file to pixels. The content decides the format, never the name."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from recordsmith.errors import RecordsmithError
from recordsmith.images.identify import HEAD_BYTES, picture_format, why_unreadable
from recordsmith.images.types import BadImage, DecodedImage, DecodeOptions, Header

# Each has `read_header` and `decode`, and is imported when its first file turns up.
_MODULES = {"JPEG": "jpeg", "BMP": "bmp", "PNG": "png", "TIFF": "tiff", "HEIC": "heic"}


def read_header(data: bytes) -> Header:
    header: Header = _call("read_header", data)
    return header


def decode(data: bytes, options: DecodeOptions) -> DecodedImage:
    picture: DecodedImage = _call("decode", data, options)
    return picture


def _call(function: str, data: bytes, *more: DecodeOptions) -> Any:
    name = picture_format(data)
    if name is None:
        raise BadImage(why_unreadable(data[:HEAD_BYTES]))
    decoder = _decoder(name, function)
    try:
        return decoder(data, *more)
    except (BadImage, RecordsmithError, MemoryError, ImportError):
        raise
    except Exception as error:  # Decoders raise all kinds; and with bytes in hand, none is I/O.
        detail = f" ({reason})" if (reason := str(error).strip()) else ""
        raise BadImage(f"{name} is damaged or cut{detail}") from error


@functools.cache
def _decoder(name: str, function: str) -> Callable[..., Any]:
    module = importlib.import_module(f"recordsmith.images.{_MODULES.get(name, 'pillow_formats')}")
    decoder: Callable[..., Any] = getattr(module, function)
    return decoder if name in _MODULES else functools.partial(decoder, name)
