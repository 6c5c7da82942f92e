"""Encodes pixels as image files."""

import struct

import numpy as np

from recordsmith.images.types import Array, BadImage

DEFAULT_QUALITY = 95
_LONGEST_JPEG_SIDE = 65500
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_UP_FILTER = 2


def _packed(pixels: Array) -> Array:
    """Make pixels contiguous with exact strides, which the encoders check on axes of length 1."""
    return pixels.ravel().reshape(pixels.shape)


def to_raw(pixels: Array) -> bytes:
    return pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes()


def to_png(pixels: Array) -> bytes:
    return bytes(to_png_in_place(pixels))


def to_png_in_place(pixels: Array) -> memoryview:
    """Return a PNG as a view of the encoder's own buffer, which saves a copy of a large file."""
    import imagecodecs

    # Noise does not shrink, and each row and each chunk adds a little.
    room = np.empty(pixels.nbytes + pixels.nbytes // 64 + 2 * len(pixels) + 1024, np.uint8)
    # Level 6 takes three times as long for a few percent.
    return memoryview(imagecodecs.png_encode(_packed(pixels), level=3, out=room))


def to_mask_png(labels: Array) -> bytes:
    """Encode H×W uint8 labels, several times as fast as `to_png`.

    Most rows of a mask are nearly the row above, so every row gets PNG's Up filter.
    """
    from recordsmith.deflater import Deflater
    from recordsmith.images.png import framed_chunk

    height, width = labels.shape
    rows = np.empty((height, 1 + width), np.uint8)
    rows[:, 0], rows[0, 1:] = _UP_FILTER, labels[0]
    np.subtract(labels[1:], labels[:-1], out=rows[1:, 1:])
    header = struct.pack(">IIB4x", width, height, 8)
    stream = Deflater(1)
    deflated = stream.compress(rows.ravel().data) + stream.flush()
    chunks = (b"IHDR", header), (b"IDAT", deflated), (b"IEND", b"")
    return _PNG_SIGNATURE + b"".join(framed_chunk(*chunk) for chunk in chunks)


def to_jpeg(pixels: Array, quality: int | None = None) -> bytes:
    import simplejpeg

    if max(pixels.shape) > _LONGEST_JPEG_SIDE:
        raise BadImage(f"has a side longer than JPEG's {_LONGEST_JPEG_SIDE:,} pixels")
    colours, sampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "444")
    contiguous = _packed(pixels)
    quality = quality or DEFAULT_QUALITY
    return bytes(simplejpeg.encode_jpeg(contiguous, quality, colours, sampling, fastdct=False))


def to_tiff(pixels: Array) -> bytes:
    import imagecodecs

    photometric = "rgb" if pixels.shape[2] in (3, 4) else "minisblack"
    # Without `extrasample`, the encoder takes H×W×2 or H×W×5 for H pages.
    return bytes(
        imagecodecs.tiff_encode(
            _packed(pixels), photometric=photometric, planarconfig="contig", extrasample=0
        )
    )
