"""The inputs and commands whose results are pinned in `pins.json`.

    python -m tests.released.cases    adds the cases that are not pinned yet, and changes no other

The inputs are made without an encoder or a random generator wherever that can be done, so that a
new version of either moves no pin. Where `pack` itself encodes, as in "original", a pin holds for
the imagecodecs of `constraints.txt`.
"""

import base64
import gzip
import hashlib
import io
import json
import os
import pickle
import struct
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tests.support import (
    cifar_bytes,
    example,
    field,
    frame,
    idx_bytes,
    image_bytes,
    put,
    raw_example,
    run,
    snapshot,
    varint,
)

PINS = Path(__file__).with_name("pins.json")
NAMES = ("cat", "dog", "fox")


def pixels(seed, shape=(8, 6, 3)):
    content = hashlib.shake_128(str(seed).encode()).digest(int(np.prod(shape)))
    return np.frombuffer(content, np.uint8).reshape(shape)


def png(image):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + zlib.crc32(name + body).to_bytes(4)

    height, width, channels = image.shape
    header = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image), 0)
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", data), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def write_sources():
    files = {f"{NAMES[n % 3]}/{n}.png": png(pixels(n)) for n in range(40)}
    files["cat/copy.png"] = files["cat/0.png"]
    with zipfile.ZipFile("pets.zip", "w") as zipped, tarfile.open("pets.tar", "w") as tar:
        for name, content in files.items():
            put(f"pets/{name}", content)
            zipped.writestr(f"pets/{name}", content)
            member = tarfile.TarInfo(f"pets/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    splits = ("train", "train", "train", "valid")
    rows = [f"pets/{name},{name[:3]},{splits[n % 4]}\n" for n, name in enumerate(files)]
    Path("labels.csv").write_text("path,label,split\n" + "".join(rows))
    Path("classes.txt").write_text("fox\ncat\ndog\n")
    for n in range(24):
        split = ("train", "train", "val", "test")[n % 4]
        folder = "" if split == "test" else f"{n % 3 * 5}/"
        put(f"splits/{split}/{folder}{n}.png", png(pixels(n, (5, 7, 1))))
        shape = (9 + n % 5 * 4, 30 - n % 4 * 6, (3, 4, 1)[n % 3])
        put(f"mixed/{NAMES[n % 2]}/{n}.png", png(pixels(n, shape)))
        put(f"photos/{NAMES[n % 2]}/{n}.jpg", image_bytes(pixels(n, (24, 32, 3)), "JPEG"))
        put(f"stacks/{NAMES[n // 12]}/{n // 2}_{'ab'[n % 2]}.png", png(pixels(n, (4, 4, 1))))
    put("mixed/cat/bad.png", b"<html>")
    _write_rows()


def _write_rows():
    for seed, name in enumerate(("data_batch_1", "data_batch_2", "test_batch")):
        images, labels = pixels(seed, (20, 32, 32, 3)), np.arange(20) % 10
        put(f"cifar10/{name}.bin", cifar_bytes(images, labels))
        put(f"cifar100/{name}.bin", cifar_bytes(images, labels // 5, labels))
        batch = {b"data": images.reshape(20, -1), b"labels": labels.tolist()}
        put(f"pickles/{name}", pickle.dumps(batch, 2))
    for seed, name in enumerate(("train", "t10k")):
        put(f"mnist/{name}-images-idx3-ubyte", idx_bytes(pixels(seed, (30, 7, 7))))
        put(f"mnist/{name}-labels-idx1-ubyte", idx_bytes(np.arange(30) % 10))


PACKS = {
    "folders": "pets",
    "folders in order": "pets --no-shuffle",
    "shards": "pets --shards 3 --seed 7 --dali-index",
    "shard size": "pets --shard-size 4KB",
    "splits by class": "pets --split val=20% --split test=5 --seed 3",
    "splits by order": "pets --split val=7 --split-by order",
    "listed classes": "pets --classes classes.txt --tfds",
    "split folders": "splits",
    "counted labels": "splits --labels index --channels 3",
    "table": "labels.csv --split test=10%",
    "zip": "pets.zip --split val=20%",
    "tar": "pets.tar --split val=20%",
    "stacks": "stacks --stack-channels a,b",
    "cifar10": "cifar10 --split val=10 --shards 2",
    "cifar100": "cifar100 --labels coarse",
    "cifar pickles": "pickles",
    "idx": "mnist --split val=10%",
    "own sizes": "mixed --on-error skip --shard-size 8KB",
    "original": "mixed --on-error skip --encoding original",
    "stretch": "mixed --on-error skip --size 12x10",
    "cover": "mixed --on-error skip --size 12 --fit cover",
    "cover enlarged": "mixed --on-error skip --size 40 --fit cover --filter bicubic",
    "cover nearest": "mixed --on-error skip --size 16 --fit cover --filter nearest",
    "contain": "mixed --on-error skip --size 12 --fit contain --filter area",
    "crop or pad": "mixed --on-error skip --size 12 --fit crop-or-pad --channels 4",
    "shorter side": "mixed --on-error skip --shorter-side 10 --dtype float32",
    "photographs": "photos --size 16",
    "kept photographs": "photos --encoding original",
    "jpeg": "pets --encoding jpeg --quality 80",
    "png": "pets --encoding png --dtype uint16",
    "gzip": "pets --compression gzip",
}


def _tensor(image):
    sides = b"".join(field(2, b"\x08" + varint(side)) for side in image.shape)
    return b"\x08\x04" + field(2, sides) + field(4, image.tobytes())


def _sequence(n):
    steps = field(1, field(3, field(1, varint(n)))) * (n % 3 + 1)
    return example({"id": n}) + field(2, field(1, field(1, b"steps") + field(2, steps)))


def _faulty(n):
    odd = {
        2: raw_example(pixels(0), 0),
        3: raw_example(pixels(1), 0),
        4: raw_example(np.zeros((8, 6, 3), np.uint8), 1),
        5: raw_example(pixels(n), -4),
        6: raw_example(pixels(n), b"cat"),
        7: raw_example(pixels(n), 1, image_raw=b"short"),
        8: b"no example",
        9: raw_example(pixels(n), 1, weight=float("nan")),
        10: raw_example(pixels(n, (4, 4, 3)), 1),
    }
    return odd.get(n) or raw_example(pixels(n), n % 2)


RECORDS = {
    "raw": lambda n: raw_example(pixels(n), n % 3, filename=b"%d.png" % n),
    "shapeless": lambda n: example({"img_raw": pixels(n, (8, 8, 3)).tobytes(), "label": n % 3}),
    "files": lambda n: example(
        {
            "image/encoded": png(pixels(n, (4 + n % 2, 5, 3))),
            "image/class/label": n % 3,
            "image/class/text": NAMES[n % 3].encode(),
            "image/format": b"png",
        }
    ),
    "text labels": lambda n: raw_example(pixels(n), NAMES[n % 3].encode()),
    "one-hot": lambda n: raw_example(pixels(n), np.eye(3)[n % 3].tolist()),
    "floats": lambda n: example(
        {"image": (pixels(n) / 256).ravel().tolist(), "shape": [8, 6, 3], "label": float(n % 2)}
    ),
    "integers": lambda n: example(
        {"image": pixels(n).ravel().tolist(), "height": 8, "width": 6, "label": n % 2}
    ),
    "base64": lambda n: raw_example(pixels(n), n % 2, image_raw=base64.b64encode(pixels(n))),
    "tensors": lambda n: example({"image": _tensor(pixels(n)), "target": n % 2}),
    "table": lambda n: example({"age": n * 1.5, "city": b"x" * (n % 4), "visits": [n] * (n + 1)}),
    "sequences": _sequence,
    "no examples": lambda n: b"line %d" % n,
    "faults": _faulty,
}


def _json_of(*arguments):
    outcome = run(*arguments, "--json")
    return {"exit": outcome.code, "json": outcome.json if outcome.out else None}


def packed(name):
    write_sources()
    source, *options = PACKS[name].split()
    options += ["--no-group-similar"] if "--split" in options else []
    result = _json_of("pack", source, "out/", *options)
    del result["json"]["seconds"]
    files = sorted(pair for pair in snapshot("out").items() if "manifest" not in pair[0])
    return result | {"files": {path: hashlib.sha256(data).hexdigest() for path, data in files}}


def examined(name):
    train, test = (frame(*map(RECORDS[name], part)) for part in (range(24), range(22, 30)))
    put("theirs/train.tfrecord", train[:-5] if name == "faults" else train)
    put("theirs/test.tfrecord.gz", gzip.compress(test, 0))
    return {
        "inspect": _json_of("inspect", "theirs", "--limit", 1),
        "verify": _json_of("verify", "theirs"),
    }


def _add_new_pins():
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    for make, names in ((packed, PACKS), (examined, RECORDS)):
        for name in (name for name in names if f"{make.__name__} {name}" not in pins):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                pins[f"{make.__name__} {name}"] = make(name)
                os.chdir(PINS.parent)
    lines = [f"{json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items()]
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    _add_new_pins()
