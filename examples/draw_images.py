"""Draw a small tree of class folders to try recordsmith on.

python examples/draw_images.py FOLDER
"""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

CORNERS = {"circle": 60, "square": 4, "triangle": 3}
IMAGES_A_CLASS = {"train": 40, "test": 10}
SIDE = 64


def draw(corners, chance):
    def colour(least, most):
        return tuple(chance.randint(least, most) for _ in range(3))

    image = Image.new("RGB", (4 * SIDE, 4 * SIDE), colour(150, 225))
    pen = ImageDraw.Draw(image)
    for _ in range(12):  # On a plain ground, some shapes would be look-alikes of each other.
        spot = chance.randint(0, 4 * SIDE), chance.randint(0, 4 * SIDE)
        pen.circle(spot, chance.randint(15, 50), colour(140, 225))
    circle = chance.randint(100, 156), chance.randint(100, 156), chance.randint(60, 95)
    pen.regular_polygon(circle, corners, chance.randint(-15, 15), colour(0, 110))
    return image.reduce(4)


if __name__ == "__main__":
    chance = random.Random(0)
    for split, count in IMAGES_A_CLASS.items():
        for name, corners in CORNERS.items():
            folder = Path(sys.argv[1], split, name)
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(count):
                draw(corners, chance).save(folder / f"{number:02}.jpg", quality=90)
