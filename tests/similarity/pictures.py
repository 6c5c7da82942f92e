"""Drawn stand-ins for photographs, and edits of them by Pillow."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from recordsmith.images.overview import overviews
from recordsmith.similarity.fingerprint import Fingerprints, views_of


def photo(seed, width=200, height=150):
    random, total = np.random.default_rng(seed), np.full((height, width, 3), 110.0)
    for cell, strength in ((50, 30), (20, 20), (8, 8), (2, 6)):
        coarse = random.normal(0, strength, (height // cell + 2, width // cell + 2))
        layer = Image.fromarray(coarse.astype(np.float32)).resize((width, height), Image.BICUBIC)
        total += np.asarray(layer)[..., None] * random.uniform(0.8, 1.2, 3)
    return Image.fromarray(total.clip(0, 255).astype(np.uint8))


def drawing(seed, ground="white", size=(320, 240)):
    """Return outlined shapes in flat colours, on a ground with wide margins at the sides."""
    random, image = np.random.default_rng(seed), Image.new("RGB", size, ground)
    for _ in range(6):
        corners = (random.uniform((0.3, 0.15), (0.7, 0.85), (4, 2)) * size).ravel().tolist()
        fill = tuple(random.choice([40, 120, 190, 255], 3).tolist())
        ImageDraw.Draw(image).polygon(corners, fill, "black", 2)
    return image


def stamped(image, place):
    ImageDraw.Draw(image := image.copy()).text(place, "sample 1234", "yellow", font_size=20)
    return image


def pan(seed, count, step=2):
    """Frames of a camera that moves sideways: each is like the next, and unlike those far off."""
    scene = photo(seed, 200 + count * step)
    return [scene.crop((n * step, 0, n * step + 200, 150)) for n in range(count)]


def saved_again(image, quality=30):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def painted(image, box):
    ImageDraw.Draw(image := image.copy()).rectangle(box, "white")
    return image


EDITS = {
    "saved again": saved_again,
    "smaller": lambda image: image.resize((50, 38)),
    "stretched": lambda image: image.resize((224, 224)),
    "grey": lambda image: image.convert("L"),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.6),
    "with a logo": lambda image: painted(image, (165, 130, 195, 145)),
    "padded": lambda image: ImageOps.pad(image, (230, 230)),
    "framed and padded": lambda image: ImageOps.pad(
        ImageOps.expand(image, 15, "white"), (260, 260)
    ),
    "cropped": lambda image: image.crop((8, 2, 196, 144)),
    **{way.name: lambda image, way=way: image.transpose(way) for way in Image.Transpose},
}


def prints_of(images):
    arrays = (np.atleast_3d(np.asarray(image))[None] for image in images)
    return Fingerprints(views_of(np.concatenate([overviews(array) for array in arrays])))
