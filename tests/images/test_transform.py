"""A box must end up over the same pixels as the picture's own transform puts there."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from recordsmith.images.pipeline import store_picture
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import DecodedImage
from recordsmith.options import FITS


def bounds(pixels):
    rows, columns = np.nonzero(pixels > 127)
    corners = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
    return np.array(corners) / (pixels.shape * 2)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("exif", ["apply", "ignore"])
def test_a_box_follows_its_rectangle(orientation, fit, exif):
    stored = np.zeros((60, 101), np.uint8)
    stored[14:33, 40:71] = 255
    image = Image.fromarray(stored)
    image.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(image))
    settings = ImageSettings(channels=1, size=(77, 64), fit=fit, exif=exif)
    result = store_picture(DecodedImage(stored[..., None], orientation), settings)
    found = bounds(np.frombuffer(result.data, np.uint8).reshape(77, 64))
    for drawn_on in (stored, upright):
        moved = result.transform.moved(tuple(bounds(drawn_on)), is_upright=drawn_on is upright)
        assert np.abs((np.clip(moved, 0, 1) - found) * [77, 64, 77, 64]).max() <= 0.6
