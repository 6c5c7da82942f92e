"""Each kind of picture gives the right values, or a reason of its own."""

import json
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

import recordsmith
from recordsmith.images import decode
from recordsmith.images.encode import to_png, to_tiff
from recordsmith.images.types import BadImage
from tests.images.helpers import (
    deep_png,
    distance,
    exif,
    on_white,
    opened,
    pixels_of,
    saved,
    stored,
)
from tests.support import by_source, image_bytes, noise, put, run

RGB = noise(1, (24, 40, 3))
RGBA = noise(2, (24, 40, 4))
DEEP = noise(3, (24, 40, 3), np.uint16)
JPEG = image_bytes(RGB, "JPEG")
PNG = image_bytes(RGB)
CMYK = Image.fromarray(RGB).convert("CMYK")


def tiff(pixels, **options):
    return bytes(imagecodecs.tiff_encode(np.ascontiguousarray(pixels), **options))


def bit_field_bmp(words, masks):
    header = struct.pack("<IiiHHI20x4I", 56, len(words), -1, 1, 32, 3, *masks)
    return b"BM" + struct.pack("<I4xI", 0, 70) + header + struct.pack(f"<{len(words)}I", *words)


def with_stray_bytes(jpeg):
    return jpeg.replace(b"\xff\xdb", b"junk\xff\xdb", 1)


def ended_early(jpeg):
    return jpeg[:-200] + b"\xff\xd9"


@pytest.mark.parametrize("name", ["a.jpg", "a.JPEG", "a.jfif", "a", "a.dat"])
def test_the_content_decides_and_not_the_name(name):
    put(f"in/cat/{name}", PNG)
    assert run("pack", "in", "out").code == 0
    assert distance(by_source()[f"cat/{name}"]["image"], RGB) == 0


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "PPM", "WEBP"])
def test_lossless_formats(format):
    assert distance(pixels_of(image_bytes(RGB, format, lossless=True)), RGB) == 0


LOSSY = {
    "baseline": (JPEG, ()),
    "progressive": (image_bytes(RGB, "JPEG", progressive=True), ()),
    "rgb": (image_bytes(RGB, "JPEG", keep_rgb=True), ()),
    "cmyk": (saved(CMYK, "JPEG"), ("cmyk",)),
    "ycck": (saved(CMYK, "JPEG").replace(b"Adobe\0d\0\0\0\0\0", b"Adobe\0d\0\0\0\0\2"), ("cmyk",)),
    "cmyk tiff": (saved(CMYK, "TIFF"), ("cmyk",)),
    "gif": (image_bytes(RGB, "GIF"), ()),
    "avif": (image_bytes(RGB, "AVIF"), ()),
}


@pytest.mark.parametrize("kind", LOSSY)
def test_lossy_formats_equal_pillow(kind):
    content, conversions = LOSSY[kind]
    assert distance(pixels_of(content), np.asarray(opened(content).convert("RGB"))) == 0
    assert stored(content).conversions == conversions


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "AVIF"])
def test_the_first_of_several_frames_is_taken(format):
    first, second = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    content = saved(first, format, save_all=True, append_images=[second])
    assert distance(pixels_of(content), np.asarray(first)) <= 3
    assert stored(content).conversions == ("first-frame",)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientation_is_applied_before_resizing(format):
    plain = opened(image_bytes(RGB, format)).convert("RGB")
    for orientation in range(1, 9):
        content = image_bytes(RGB, format, exif=exif(orientation))
        upright = ImageOps.exif_transpose(opened(saved(plain, "PNG", exif=exif(orientation))))
        assert distance(pixels_of(content), np.asarray(upright)) == 0
        assert distance(pixels_of(content, exif="ignore"), np.asarray(plain)) == 0
        small = upright.resize((7, 11), Image.Resampling.BILINEAR)
        assert distance(pixels_of(content, size=(11, 7)), np.asarray(small)) <= 1
        assert stored(content).conversions == ("exif-rotated",) * (orientation > 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("block", [exif(6)[:20], b"Exif\0\0junk", exif(0), exif(9)])
def test_a_damaged_exif_block_turns_nothing(block):
    assert stored(image_bytes(RGB, "JPEG", exif=block)).shape == RGB.shape


DEEP_FILES = {
    "png": (deep_png(DEEP), DEEP),
    "grey png": (deep_png(DEEP[..., :1]), DEEP[..., :1]),
    "tiff": (tiff(DEEP, compression="lzw"), DEEP),
    "planar tiff": (
        tiff(DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
        DEEP,
    ),
    "big-endian tiff": (image_bytes(DEEP[..., :1].astype(">u2"), "TIFF"), DEEP[..., :1]),
    "inverted tiff": (tiff(DEEP[..., 0], photometric="miniswhite"), 65535 - DEEP[..., :1]),
    "ppm": (b"P6 40 24 65535\n" + DEEP.astype(">u2").tobytes(), DEEP),
    "12-bit pgm": (b"P5 2 1 4095\n\0\0\x0f\xff", np.array([[[0], [65535]]])),
    "10-bit bmp": (
        bit_field_bmp([0x3FF], (0x3FF << 20, 0x3FF << 10, 0x3FF, 0)),
        np.array([[[0, 0, 65535]]]),
    ),
}


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_sixteen_bits_are_kept_or_scaled(kind):
    content, values = DEEP_FILES[kind]
    channels = values.shape[2]
    assert distance(pixels_of(content, channels=channels, dtype="uint16"), values) == 0
    assert distance(pixels_of(content, channels=channels, dtype="float32"), values / 65535) < 1e-7
    assert distance(pixels_of(content, channels=channels), values >> 8) == 0
    assert stored(content, channels=channels).conversions == ("16-bit-to-8",)


@pytest.mark.parametrize("encode", [deep_png, lambda pixels: tiff(pixels[..., 0])])
def test_twelve_bits_in_sixteen_are_not_blackened_unasked(encode):
    values = DEEP[..., :1] >> 4
    put("scans/a/1.png", encode(values))
    put("scans/b/1.png", encode(values[::-1].copy()))
    with pytest.raises(recordsmith.DataError, match=r"(?s)2 of 2 16-bit images.*--dtype uint16"):
        recordsmith.pack("scans", "out/")
    for dtype, expected in ("uint16", values), ("uint8", values >> 8):
        recordsmith.pack("scans", f"{dtype}/", dtype=dtype, shuffle=False)
        assert distance(recordsmith.Dataset(dtype)[0][0], expected) == 0
    with pytest.raises(recordsmith.DataError, match="8 bits; nothing was published"):
        recordsmith.pack("scans", "uint8/", shuffle=False)


def test_dark_scans_stop_an_update_unless_the_old_pack_took_them():
    put("scans/a/1.png", saved(Image.fromarray((DEEP >> 8).astype(np.uint8)), "PNG"))
    put("scans/b/1.png", saved(Image.fromarray((DEEP >> 9).astype(np.uint8)), "PNG"))
    recordsmith.pack("scans", "first/")
    put("scans/b/2.png", deep_png(DEEP >> 4))
    with pytest.raises(recordsmith.DataError, match="1 of 1 16-bit images"):
        recordsmith.pack("scans", "second/", like="first")
    recordsmith.pack("scans", "second/", like="first", dtype="uint8")
    assert recordsmith.pack("scans", "third/", like="second").records == 3


def test_a_white_background_does_not_hide_that_a_picture_is_dark():
    alpha = np.full_like(DEEP[..., :1], 65535)
    alpha[0] = 0
    assert "dark-16-bit" in stored(deep_png(np.dstack([DEEP >> 4, alpha]))).conversions


def test_one_dark_picture_among_bright_ones_is_only_counted():
    put("scans/a/1.png", deep_png(DEEP >> 4))
    put("scans/b/1.png", deep_png(DEEP))
    assert recordsmith.pack("scans", "out/").conversions == {"16-bit-to-8": 2, "dark-16-bit": 1}


def test_depth_that_the_decoder_loses_is_refused_by_name():
    with pytest.raises(BadImage, match="PNM of more than 8 bits"):
        stored(b"P3 1 1 65535\n1 2 3\n", dtype="uint16")


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int16"])
def test_float_and_signed_tiffs_are_kept_or_refused(dtype):
    values = (DEEP[..., :1] / 4 - 5000).astype(dtype)
    content = tiff(values[..., 0])
    assert distance(pixels_of(content, channels=1, dtype="float32"), values) == 0
    with pytest.raises(BadImage, match="--dtype float32"):
        stored(content)


def test_a_fourth_band_of_measurements_is_not_alpha():
    bands = RGBA.astype(np.float32) - 100
    content = tiff(bands, photometric="rgb", extrasample=2)
    assert distance(pixels_of(content, dtype="float32"), bands[..., :3]) == 0
    assert distance(pixels_of(content, dtype="float32", channels=4), bands) == 0
    assert stored(content, dtype="float32").conversions == ("extra-band-dropped",)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
def test_alpha_is_blended_or_kept(format):
    content = image_bytes(RGBA, format, lossless=True, exact=True)
    assert distance(pixels_of(content), on_white(RGBA)) <= 0.501
    assert distance(pixels_of(content, channels=4), RGBA) == 0


@pytest.mark.parametrize(
    ("mode", "clear", "ink", "format", "options"),
    [
        ("RGBA", (0, 0, 0, 0), (0, 0, 0, 255), "PNG", {}),
        ("LA", (0, 0), (0, 255), "PNG", {}),
        ("LA", (0, 0), (0, 255), "TIFF", {}),
        ("L", 1, 0, "PNG", {"transparency": 1}),
        ("RGB", (0, 0, 1), (0, 0, 0), "PNG", {"transparency": (0, 0, 1)}),
        ("P", (0, 0, 1), (0, 0, 0), "PNG", {"transparency": 0}),
        ("P", (0, 0, 1), (0, 0, 0), "GIF", {"transparency": 0}),
    ],
)
def test_ink_on_clear_is_laid_on_the_background(mode, clear, ink, format, options):
    image = Image.new(mode, (2, 1), clear)
    image.putpixel((1, 0), ink)
    content = saved(image, format, **options)
    assert pixels_of(content, channels=1).tolist() == [[[255], [0]]]
    assert pixels_of(content, background=(9, 8, 7)).tolist() == [[[9, 8, 7], [0, 0, 0]]]


@pytest.mark.parametrize(("alpha", "second"), [(0, [4, 5, 6]), (255, [255, 255, 255])])
def test_bmp_alpha_counts_only_where_it_is_set(alpha, second):
    masks = (0xFF00, 0xFF << 24, 0xFF << 16, 0xFF)
    content = bit_field_bmp([0x02030100 | alpha, 0x05060400], masks)
    assert pixels_of(content).tolist() == [[[1, 2, 3], second]]


def test_grey_is_pillows():
    assert distance(pixels_of(PNG, channels=1)[..., 0], np.asarray(opened(PNG).convert("L"))) == 0


@pytest.mark.parametrize(
    ("content", "sound"),
    [
        (JPEG[:-2], JPEG),
        (with_stray_bytes(JPEG), JPEG),
        (PNG[:-12], PNG),
        (PNG[:-16] + b"0000" + PNG[-12:], PNG),
    ],
    ids=["no end marker", "stray bytes", "no end chunk", "bad checksum"],
)
def test_a_flaw_that_costs_no_pixel_is_counted_and_safe_for_tensorflow(content, sound, tf):
    assert distance(pixels_of(content), np.asarray(opened(sound))) == 0
    one = stored(content, encoding="original")
    assert "irregular-file" in one.conversions
    theirs = tf.io.decode_jpeg(one.data, dct_method="INTEGER_ACCURATE").numpy()
    assert distance(theirs, np.asarray(opened(sound))) == 0


BAD = {
    "JPEG ends early": JPEG[:-200],
    "JPEG ends early (cut": image_bytes(RGB, "JPEG", progressive=True).rpartition(b"\xff\xda")[0],
    "JPEG data is damaged": ended_early(JPEG),
    "damaged (premature end": ended_early(with_stray_bytes(JPEG)),
    "PNG ends early": PNG[:-200],
    "PNG data is damaged": PNG[:100] + b"0000" + PNG[104:],
    "BMP ends early": image_bytes(RGB, "BMP")[:-200],
    "GIF ends early": image_bytes(RGB, "GIF")[:-200],
    "TIFF ends early": image_bytes(RGB, "TIFF")[:-200],
    "WebP is damaged or cut": image_bytes(RGB, "WEBP")[:-200],
    "an empty file": b"",
    "an HTML page": b"\n<!DOCTYPE html><title>404</title>",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "a PostScript file": b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n",
    "JPEG 2000 is not supported": image_bytes(RGB, "JPEG2000"),
    "too large: 30000×20000": PNG[:16] + struct.pack(">II", 30000, 20000) + PNG[24:],
    "too large: 20000×20000": b"P5 20000 20000 255\n",
    "TIFF with 5 bands": to_tiff(noise(0, (8, 8, 5))),
    "beyond 2^24": tiff(np.full((4, 4), 2**24 + 1, np.int32)),
}


@pytest.mark.parametrize("encoding", ["raw", "original"])
@pytest.mark.parametrize("reason", BAD)
def test_each_bad_file_has_its_own_reason(reason, encoding, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # As training scripts set it.
    with pytest.raises(BadImage) as caught:
        stored(BAD[reason], encoding=encoding)
    assert reason in str(caught.value)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_heic_comes_upright(tmp_path):
    heif = pytest.importorskip("pillow_heif")
    pixels = np.zeros((70, 90, 3), np.uint8)
    pixels[:32] = (200, 30, 30)
    file = heif.from_bytes("RGB", (90, 70), pixels.tobytes())
    file.save(tmp_path / "a.heic", quality=-1, chroma=444, exif=exif(6))
    assert distance(pixels_of((tmp_path / "a.heic").read_bytes()), np.rot90(pixels, -1)) <= 2


def test_heic_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.delitem(sys.modules, "recordsmith.images.heic", raising=False)
    decode._decoder.cache_clear()
    put("in/cat/a.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    outcome = run("pack", "in", "out")
    assert outcome.code == 3
    assert "heif" in outcome.err


def test_png_and_jpeg_encodings():
    deep = stored(deep_png(DEEP), encoding="png", dtype="uint16")
    assert distance(imagecodecs.png_decode(deep.data), DEEP) == 0
    assert distance(np.asarray(opened(stored(PNG, encoding="png").data)), RGB) == 0
    good, poor = (stored(PNG, encoding="jpeg", quality=quality).data for quality in (100, 30))
    assert distance(np.asarray(opened(good)), RGB) <= 4 < distance(np.asarray(opened(poor)), RGB)


@pytest.mark.parametrize("encoding", ["png", "jpeg"])
@pytest.mark.parametrize("size", [(1, 1), (1, 5), (5, 1), (24, 40)])
def test_thin_and_grey_pictures_can_be_encoded(encoding, size):
    grey = image_bytes(np.full((24, 40, 1), 128, np.uint8), exif=exif(5))
    for content in (grey, saved(opened(grey).convert("RGB"), "BMP")):
        data = stored(content, encoding=encoding, size=size, channels=1).data
        assert distance(np.asarray(opened(data)), np.full(size, 128)) == 0


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_a_written_tiff_is_one_page_with_every_channel(channels):
    values = noise(0, (6, 7, channels)).astype(np.float32)
    assert distance(np.atleast_3d(imagecodecs.tiff_decode(to_tiff(values), index=0)), values) == 0


def test_the_summary_and_the_manifest_count_conversions():
    put("in/cat/a.png", image_bytes(RGBA))
    put("in/cat/b.png", deep_png(noise(0, (4, 4, 4), np.uint16)))
    outcome = run("pack", "in", "out")
    manifest = json.loads(Path("out.manifest.json").read_text())
    assert manifest["conversions"] == {"16-bit-to-8": 1, "transparency": 2}
    assert "transparency" in outcome.out


def test_a_tall_strip_of_noise_fits_the_png_encoders_buffer():
    strip = noise(0, (70_000, 1, 1))
    np.testing.assert_array_equal(Image.open(put("strip.png", to_png(strip))), strip[..., 0])
