import io
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support import image_bytes, noise, parse_features, put, run, unframe

MASK_KEY = "image/segmentation/class/encoded"
SIZE = (8, 12)


def stripes(*values, size=SIZE):
    """Upright bands of equal width, one for each number or colour."""
    row = np.array(values, np.uint8).repeat(size[1] // len(values), axis=0)
    return np.stack([row] * size[0])


def with_palette(indices, colours, format="PNG", **options):
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette([channel for colour in colours for channel in colour])
    image.save(file, format, **options)
    return file.getvalue()


def pair(image, mask, content=None, size=SIZE):
    """Writes both under in/. `content` is the mask's pixels or its file."""
    seed = sum(map(ord, image)) * 1000 + len(image)
    put(f"in/{image}", image_bytes(noise(seed, (*size, 3)), "JPEG" if ".jpg" in image else "PNG"))
    if mask:
        content = stripes(0, 1) if content is None else content
        put(f"in/{mask}", content if isinstance(content, bytes) else image_bytes(content))


def dataset(*masks):
    for number, mask in enumerate(masks):
        pair(f"images/{number}.png", f"masks/{number}.png", mask)


def pack(*arguments):
    """The outcome, and each record's features by its name, with `split` added."""
    outcome = run("pack", *arguments, "out/data", "--overwrite", "--json")
    assert outcome.code == 0, outcome.err
    found = {}
    for split, facts in outcome.json["splits"].items():
        for payload in (p for shard in facts["shards"] for p in unframe(Path(shard).read_bytes())):
            record = {key: values[0] for key, values in parse_features(payload).items()}
            found[record["image/filename"].decode()] = record | {"split": split}
    return outcome, found


def stored_mask(record):
    image = Image.open(io.BytesIO(record[MASK_KEY]))
    assert (image.format, image.mode) == ("PNG", "L")
    return np.asarray(image)


def bands(record):
    """The value of each of the stored mask's stripes."""
    row = stored_mask(record)[0]
    return row[np.r_[True, row[1:] != row[:-1]]].tolist()


def packed(source="in", *options):
    """The classes, and each mask's stripes in the order of the images' names."""
    outcome, found = pack(source, *options)
    classes = {row["label"]: row["name"] for row in outcome.json["classes"]}
    return classes, [bands(found[name]) for name in sorted(found)]
