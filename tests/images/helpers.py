import io

import numpy as np
import png
from PIL import Image

from recordsmith.images.pipeline import store_files
from recordsmith.images.settings import ImageSettings


def stored(content, **settings):
    return store_files([content], ImageSettings(**settings))


def pixels_of(content, **settings):
    one = stored(content, **settings)
    return np.frombuffer(one.data, one.format).reshape(one.shape)


def distance(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(float) - np.asarray(theirs, float)).max()


def saved(image, format, **options):
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def opened(content):
    return Image.open(io.BytesIO(content))


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def deep_png(pixels):
    height, width, channels = pixels.shape
    content = io.BytesIO()
    writer = png.Writer(width, height, greyscale=channels < 3, alpha=channels % 2 == 0, bitdepth=16)
    writer.write(content, pixels.reshape(height, -1).tolist())
    return content.getvalue()


def on_white(rgba, white=255):
    alpha = rgba[..., 3:] / white
    return rgba[..., :3] * alpha + white * (1 - alpha)
