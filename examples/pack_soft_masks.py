"""Packs data/images with the masks in data/masks, which need a threshold.

Black and white masks get grey edges when they are smoothed or saved as JPEG.
"""

from pathlib import Path

import numpy as np
from PIL import Image

import recordsmith


def thresholded():
    for path in sorted(Path("data/images").glob("*.jpg")):
        with Image.open(f"data/masks/{path.stem}.png") as mask:
            yield {"image": path, "mask": np.asarray(mask.convert("L")) >= 128}


recordsmith.pack(thresholded(), "out/", classes=["background", "object"])
