"""Decodes TIFF through Pillow up to 8 bits, and through libtiff where Pillow would lose values."""

import io
from typing import Any

import numpy as np
from PIL import TiffImagePlugin as tags

from recordsmith.images import pillow_formats
from recordsmith.images.convert import oriented
from recordsmith.images.exif import ORIENTATION_TAG
from recordsmith.images.geometry import inverse_orientation
from recordsmith.images.types import Array, BadImage, DecodedImage, DecodeOptions, Header, cut_short

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_PREMULTIPLIED_ALPHA, _ALPHA = 1, 2
_SUBFILE_TYPE, _DNG_VERSION = 254, 50706


def _directory(data: bytes) -> tags.ImageFileDirectory_v2:
    directory = tags.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
    file = io.BytesIO(data)
    file.seek(directory.next)
    directory.load(file)
    if tags.IMAGEWIDTH not in directory or tags.IMAGELENGTH not in directory:
        raise BadImage(f"TIFF header is damaged, or the file is cut at {len(data):,} bytes")
    if _DNG_VERSION in directory or data[8:10] == b"CR" or _first(directory, _SUBFILE_TYPE, 0) & 1:
        raise BadImage("a camera's raw file, or a TIFF that begins with a thumbnail; export it")
    return directory


def _first(directory: tags.ImageFileDirectory_v2, tag: int, default: int) -> int:
    value: Any = directory.get(tag, default)
    return int(value[0] if isinstance(value, tuple) else value)


def _orientation(directory: tags.ImageFileDirectory_v2) -> int:
    orientation = _first(directory, ORIENTATION_TAG, 1)
    return orientation if 1 <= orientation <= 8 else 1


def read_header(data: bytes) -> Header:
    directory = _directory(data)
    photometric = _first(directory, tags.PHOTOMETRIC_INTERPRETATION, _BLACK_IS_ZERO)
    is_grey = photometric < _RGB and _first(directory, tags.SAMPLESPERPIXEL, 1) <= 2
    return Header(
        directory[tags.IMAGELENGTH], directory[tags.IMAGEWIDTH], is_grey, _orientation(directory)
    )


def decode(data: bytes, options: DecodeOptions) -> DecodedImage:
    directory = _directory(data)
    options.check(directory[tags.IMAGELENGTH], directory[tags.IMAGEWIDTH])
    bits = _first(directory, tags.BITSPERSAMPLE, 1)
    bands = _first(directory, tags.SAMPLESPERPIXEL, 1)
    photometric = _first(directory, tags.PHOTOMETRIC_INTERPRETATION, _BLACK_IS_ZERO)
    orientation = _orientation(directory)
    has_alpha = _first(directory, tags.EXTRASAMPLES, _ALPHA) in (_PREMULTIPLIED_ALPHA, _ALPHA)
    if photometric <= _RGB and (bands > 4 or (bands == 2 and not has_alpha)):
        raise BadImage(f"TIFF with {bands} bands; save each as a file and use --stack-channels")

    is_unsigned = _first(directory, tags.SAMPLEFORMAT, 1) == 1
    is_ordinary = bits <= 8 and is_unsigned and (bands == 1 or photometric >= _RGB) and has_alpha
    if photometric <= _RGB and bits % 8 == 0 and not is_ordinary:
        pixels = _decode_values(data, directory, bands, photometric)
        if pixels.dtype.kind == "f":  # Writers call any fourth band alpha, whatever it measures.
            has_alpha = has_alpha and bool(0 <= pixels[..., -1].min() <= pixels[..., -1].max() <= 1)
        conversions = ("first-frame",) * bool(directory.next)
        return DecodedImage(pixels, orientation, conversions, has_alpha=has_alpha)

    picture = pillow_formats.decode("TIFF", data, options)
    pixels = oriented(picture.pixels, inverse_orientation(orientation))  # Pillow turned it.
    if pixels.dtype == np.uint16:
        pixels = pillow_formats.to_sixteen_bits(pixels, 2**bits - 1)
    depth_lost = "16-bit TIFF that is not RGB" if bits > 8 and pixels.dtype == np.uint8 else None
    return picture._replace(pixels=pixels, orientation=orientation, depth_lost=depth_lost)


def _decode_values(
    data: bytes, directory: tags.ImageFileDirectory_v2, bands: int, photometric: int
) -> Array:
    import imagecodecs

    _check_extent(data, directory)
    pixels: Array = np.atleast_3d(imagecodecs.tiff_decode(data, index=0))
    if bands > 1 and _first(directory, tags.PLANAR_CONFIGURATION, 1) == 2:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.shape != (directory[tags.IMAGELENGTH], directory[tags.IMAGEWIDTH], bands):
        raise BadImage("TIFF holds a volume, or its data does not fit its header")
    if pixels.dtype not in (np.uint8, np.uint16):
        return _as_float(pixels)
    largest = np.iinfo(pixels.dtype).max
    if photometric == _WHITE_IS_ZERO:
        pixels[..., 0] = largest - pixels[..., 0]
    if _first(directory, tags.EXTRASAMPLES, 0) == _PREMULTIPLIED_ALPHA:
        straight = pixels[..., :-1] / np.maximum(pixels[..., -1:], 1) * largest
        pixels[..., :-1] = np.rint(np.minimum(straight, largest))
    return pixels


def _check_extent(data: bytes, directory: tags.ImageFileDirectory_v2) -> None:
    offsets = directory.get(tags.STRIPOFFSETS) or directory.get(tags.TILEOFFSETS) or ()
    sizes = directory.get(tags.STRIPBYTECOUNTS) or directory.get(tags.TILEBYTECOUNTS) or ()
    if any(offset + size > len(data) for offset, size in zip(offsets, sizes, strict=False)):
        raise cut_short("TIFF", data)


def _as_float(pixels: Array) -> Array:
    if pixels.dtype.kind not in "iuf":
        raise BadImage(f"TIFF of {pixels.dtype} values is not supported")
    with np.errstate(over="ignore"):
        floats = pixels.astype(np.float32)
    if pixels.dtype.kind != "f" and not np.array_equal(floats, pixels):
        raise BadImage(f"{pixels.dtype} TIFF has values beyond 2^24, which float32 would round")
    if np.isinf(floats).sum() > np.isinf(pixels).sum():
        raise BadImage(f"{pixels.dtype} TIFF has values beyond the range of float32")
    return floats
