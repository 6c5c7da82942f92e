"""Every file of the public suites, against a picture from another decoder."""

import numpy as np
import png
import pytest
from PIL import Image, ImageOps

from tests.images.helpers import distance, on_white, pixels_of, stored
from tests.support import run


def files(shared, folder):
    paths = sorted((shared / "formats").glob(f"{folder}/*"))
    assert len(paths) > 10
    return paths


def by_pypng(path):
    """RGBA on the scale 0 to 1, from the stored values: viewers do not narrow them by sBIT."""
    width, height, rows, info = png.Reader(bytes=path.read_bytes()).read()
    values = np.array([list(row) for row in rows]).reshape(height, width, -1)
    if not info["greyscale"] and info["planes"] == 1:
        return np.array([(*entry, 255)[:4] for entry in info["palette"]])[values[..., 0]] / 255
    scaled = values / (2 ** info["bitdepth"] - 1)
    colour = scaled[..., [0, 0, 0] if info["greyscale"] else [0, 1, 2]]
    opaque = (values != info.get("transparent", -1)).any(axis=2)
    return np.dstack([colour, scaled[..., -1] if info["alpha"] else opaque])


def by_pillow(path):
    with Image.open(path) as image:
        if image.mode.startswith("I"):
            return np.dstack([np.asarray(image) >> 8] * 3)
        upright = ImageOps.exif_transpose(image)
        if upright.has_transparency_data:
            return on_white(np.asarray(upright.convert("RGBA")))
        return np.asarray(upright.convert("RGB"))


def test_pngsuite_keeps_every_bit(shared):
    for path in files(shared, "pngsuite"):
        ours = pixels_of(path.read_bytes(), dtype="uint16", channels=4)
        assert distance(ours, np.rint(by_pypng(path) * 65535)) == 0, path.name


def test_every_file_gives_what_a_viewer_shows(shared):
    for path in files(shared, "*"):
        # Pillow cannot read rgb32bf.bmp, which is the suite's picture with the fields rearranged.
        same = path.with_name(path.name.replace("rgb32bf", "rgb24"))
        is_png = path.parent.name == "pngsuite"
        expected = on_white(by_pypng(path), 1) * 255 if is_png else by_pillow(same)
        # Blending, and scaling 5 or 16 bits to 8, may round either way.
        is_rounded = is_png or "rgb16" in path.name or "transparent" in path.name
        assert distance(pixels_of(path.read_bytes()), expected) <= is_rounded, path.name


def test_every_file_packs(shared):
    outcome = run("pack", shared / "formats", "out", "--size", "16", "--json")
    assert outcome.json["records"] == len(files(shared, "*"))


@pytest.mark.parametrize(
    "settings", [{}, {"channels": 1}, {"channels": 4}, {"dtype": "uint16"}], ids=str
)
def test_tensorflow_decodes_original_encoding_to_the_raw_picture(shared, tf, settings):
    kept = set()
    for path in files(shared, "*"):
        if path.parent.name == "exif" and (settings or path.stem[-1] not in "16"):
            continue  # They are large, and alike.
        content = path.read_bytes()
        one, expected = (
            stored(content, encoding="original", **settings),
            pixels_of(content, **settings),
        )
        theirs = tf.io.decode_image(one.data, dtype=expected.dtype).numpy()
        if one.format == "jpeg":
            assert distance(theirs, expected) <= 40, path.name  # Its default is a faster transform.
            theirs = tf.io.decode_jpeg(one.data, dct_method="INTEGER_ACCURATE").numpy()
        assert distance(theirs, expected) == 0, path.name
        assert (one.data == content) != ("re-encoded" in one.conversions), path.name
        kept |= {path.name} if one.data == content else set()
    assert len(kept) > 5
    assert settings or {"hopper.jpg", "basn2c08.png", "basn3p08.png"} <= kept
