"""Writes inputs whose bytes depend on no image encoder and no random generator."""

import io
import json
import tarfile
import zlib
from pathlib import Path

import numpy as np

from tests.released.cases import pixels, png
from tests.support import put

CLASSES = ("dog", "cat", "fox")
SHAPE = (4, 6, 3)


def arguments(source="in", **options):
    return {"source": source, **options}


def class_of(number):
    return CLASSES[number % len(CLASSES)]


def picture(seed, shape=SHAPE):
    return png(pixels(seed, shape))


def images(paths, shape=SHAPE):
    """Write a different PNG at each path, whatever its extension."""
    for path in paths:
        put(path, picture(path, shape))


def class_tree(root, numbers=range(6), classes=CLASSES):
    """Write ROOT/CLASS/N.png, and return those paths without ROOT."""
    names = [f"{classes[n % len(classes)]}/{n}.png" for n in numbers]
    images(f"{root}/{name}" for name in names)
    return names


def numbered_images(folder, numbers=range(6), shape=SHAPE):
    images((f"{folder}/{n}.png" for n in numbers), shape)


def lines(path, rows, encoding="utf-8"):
    put(path, "".join(f"{row}\n" for row in rows).encode(encoding))


def table(path, header, rows, separator=","):
    cells = [header.split(","), *rows] if header else rows
    lines(path, (separator.join(map(str, row)) for row in cells))


def palette_png(indices, colours):
    def chunk(name, body):
        return len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)

    grey = png(indices[..., None])
    signature, header, rest = grey[:8], bytearray(grey[16:29]), grey[33:]
    header[9] = 3  # The colour type.
    palette = np.array(colours, np.uint8).tobytes()
    return signature + chunk(b"IHDR", bytes(header)) + chunk(b"PLTE", palette) + rest


def tar(path, members, mode="w"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def webdataset(path, count=6, mode="w", **fields):
    """Write samples with a file for each field, whose values are JSON or else text."""
    members = {}
    for n in range(count):
        members[f"{n:03}.png"] = picture((path, n))
        for field, values in fields.items():
            text = json.dumps(values[n]) if field == "json" else str(values[n])
            members[f"{n:03}.{field}"] = text.encode()
    tar(path, members, mode)


def parquet(path, features=None, paths=None, **columns):
    """Write the columns, and images as Hugging Face stores them unless `image` is a column."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    count = len(next(iter(columns.values())))
    names = paths or [None] * count
    cells = [{"bytes": picture((path, n)), "path": name} for n, name in enumerate(names)]
    image = pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    content = pa.table({"image": image, **columns})
    if features:
        info = {"info": {"features": {"image": {"_type": "Image"}, **features}}}
        content = content.replace_schema_metadata({"huggingface": json.dumps(info)})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(content, path, row_group_size=4)


def npz(path, save=np.savez, **arrays):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    save(path, **arrays)


def pixel_row(seed, count=64):
    return pixels(seed, (count,)).tolist()


def pixel_header(count=64):
    return ",".join(f"pixel{n}" for n in range(count))
