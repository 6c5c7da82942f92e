"""Makes thumbnails of pixels of any type and any number of channels."""

import base64
import io

from PIL import Image

from recordsmith.images import convert
from recordsmith.images.encode import to_png
from recordsmith.images.geometry import scaled_size
from recordsmith.images.resize import resized
from recordsmith.images.types import Array
from recordsmith.reports.drawing import Overlay, drawn

TINY = 96
"""A picture up to this size is embedded exactly, and a page shows its pixels as squares."""
_SIDES = (800, 576, 400, 288)
"""The smallest side is still twice the size at which a page lists a picture."""
_LEAST_BYTES_A_PIXEL = 0.1


def thumbnail(pixels: Array, side: int, overlay: Overlay | None = None) -> Array:
    """Return 8-bit RGB pixels that fit a square. Small images are enlarged without blur."""
    size = scaled_size(pixels.shape[0], pixels.shape[1], (side, side), "contain")
    shown = convert.as_bytes(pixels[..., : 3 if pixels.shape[2] >= 3 else 1])
    filter = "nearest" if size[0] >= pixels.shape[0] else "bilinear"
    shown = convert.expand_channels(resized(shown, size, filter), 3)
    return drawn(shown, overlay) if overlay else shown


def data_uri(pixels: Array, room: int, overlay: Overlay | None = None) -> str:
    """Return the largest rendering that fits `room` bytes, or else the smallest useful one."""
    longest = max(pixels.shape[:2])
    if overlay:
        longest = max(longest, _SIDES[-1])  # Names need room, however small the picture is.
    elif longest <= TINY:
        return _uri("png", to_png(thumbnail(pixels, longest)))
    promising = [side for side in _SIDES[:-1] if side * side * _LEAST_BYTES_A_PIXEL <= room]
    for side in dict.fromkeys(min(side, longest) for side in (*promising, _SIDES[-1])):
        pixels, content = thumbnail(pixels, side), io.BytesIO()
        picture = Image.fromarray(drawn(pixels, overlay) if overlay else pixels)
        # Thin lines lose their colour where it is stored at half the resolution.
        # At full resolution, noise overflows the buffer that Pillow optimizes in.
        colour = 0 if overlay else -1
        picture.save(content, "JPEG", quality=78, optimize=not overlay, subsampling=colour)
        if len(uri := _uri("jpeg", content.getvalue())) <= room:
            break
    return uri


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
