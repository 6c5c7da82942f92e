"""Pictures that can be told by their pixels alone, whatever their names have become."""

import json
from pathlib import Path

from tests.support import image_bytes, noise, parse_features, put, unframe


def picture(seed):
    """Its first value is the seed."""
    pixels = noise(seed, (8, 8, 3))
    pixels[0, 0, 0] = seed
    return pixels


def draw(folder, seeds, names=None):
    """Even seeds are cats, and odd ones dogs."""
    for seed, name in zip(seeds, names or seeds, strict=True):
        put(f"{folder}/{['cat', 'dog'][seed % 2]}/{name}.png", image_bytes(picture(seed)))


def pictures(folder):
    """Return the split of each seed; 'several' for one whose copies lie in more than one."""
    manifest = json.loads(Path(folder, "dataset.manifest.json").read_text())
    splits = {}
    for split, row in manifest["splits"].items():
        for shard in row["shards"]:
            for payload in unframe(Path(folder, shard["name"]).read_bytes()):
                seed = parse_features(payload)["image_raw"][0][0]
                splits[seed] = split if splits.get(seed, split) == split else "several"
    return splits


def without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}
