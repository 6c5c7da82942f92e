"""Pixels to file bytes."""

import numpy as np

from recordsmith.images.picture import BadImage, Pixels

DEFAULT_QUALITY = 95
_LONGEST_JPEG_SIDE = 65500


def to_raw(pixels: Pixels) -> bytes:
    return pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes()


def to_png(pixels: Pixels) -> bytes:
    import imagecodecs

    # Level 6 takes three times as long for a few percent.
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=3))


def to_jpeg(pixels: Pixels, quality: int | None = None) -> bytes:
    import simplejpeg

    if max(pixels.shape) > _LONGEST_JPEG_SIDE:
        raise BadImage(f"has a side longer than JPEG's {_LONGEST_JPEG_SIDE:,} pixels")
    colours, sampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "444")
    contiguous = np.ascontiguousarray(pixels)
    quality = quality or DEFAULT_QUALITY
    return bytes(simplejpeg.encode_jpeg(contiguous, quality, colours, sampling, fastdct=False))


def to_tiff(pixels: Pixels) -> bytes:
    import imagecodecs

    channels = pixels.shape[2]
    if channels == 1:
        return bytes(imagecodecs.tiff_encode(np.ascontiguousarray(pixels[..., 0])))
    photometric = "rgb" if channels in (3, 4) else "minisblack"
    return bytes(
        imagecodecs.tiff_encode(
            np.ascontiguousarray(pixels), photometric=photometric, planarconfig="contig"
        )
    )
