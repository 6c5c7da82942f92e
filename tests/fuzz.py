"""Fuzzes our own parsers with atheris: `python -m tests.fuzz [--seconds N] [TARGET...]`.

A target may raise RecordsmithError and nothing else. An input that breaks this is saved under
build/fuzz; once the parser is fixed, add it to tests/test_fuzz_finds.py.
"""

import argparse
import gzip
import io
import json
import os
import pickle
import re
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Manifest, Shard, Skipped, Split, parse_manifest
from recordsmith.errors import MachineError, RecordsmithError
from recordsmith.images import decode
from recordsmith.images.masks import decode_mask_file
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage, DecodeOptions
from recordsmith.packing.excluding.name_list import parse_name_list
from recordsmith.packing.inputs.config import read_configuration
from recordsmith.packing.options import pack_options
from recordsmith.packing.updating.lock_file import lock_bytes, parse_lock
from recordsmith.schema import writing
from recordsmith.schema.class_file import parse_class_file
from recordsmith.schema.label_map import parse_label_map
from recordsmith.sources.formats.coco.outlines import box_of_outline
from recordsmith.sources.stages.masks.legend import parse_legend
from recordsmith.sources.templates import parse_template
from recordsmith.textfile import decode_text
from recordsmith.tfrecord.scanner import Block, Scanner
from recordsmith.verifying.accepting import accepted_rows
from recordsmith.verifying.config import configured_options
from tests import support
from tests.tfrecord.helpers import assert_columns_equal_protobuf

CUT = b"|||"
"""Parts one input into several records or files."""
PICTURE = support.image_bytes(support.noise(0, (20, 20, 3)))


def framing(data):
    """No mutation guesses a checksum, so the first byte can ask for some parts to be framed."""
    mode, parts = data[0] if data else 0, data[1:].split(CUT)
    content = b"".join(support.frame(p) if mode >> n % 4 & 1 else p for n, p in enumerate(parts))
    stored = (content, content, gzip.compress(content), zlib.compress(content))[mode >> 4 & 3]
    for item in Scanner(io.BytesIO(stored).read, len(stored), 1 << 16, 1 << (4 + (mode >> 6) * 4)):
        if isinstance(item, Block):
            for n in range(len(item.starts)):
                framed = item.data[item.starts[n] - 12 : item.ends[n] + 4]
                assert framed == support.frame(item.payload(n))


def examples(data):
    """What the fast path recognises, protobuf reads the same."""
    assert_columns_equal_protobuf(data, data)


def idx(data):
    images, _, labels = data.partition(CUT)
    _read_source({"train-images-idx3-ubyte": images, "train-labels-idx1-ubyte": labels})


def cifar(data):
    """The first byte chooses Python batches, or how binary ones are padded to whole rows."""
    mode, (batch, _, names) = data[0] % 4 if data else 0, data[1:].partition(CUT)
    if mode == 0:
        files = {"data_batch_1": batch.replace(b"PIXELS", bytes(3072)), "batches.meta": names}
    else:
        stride = (1, 3073, 3074)[mode - 1]
        files = {"data_batch_1.bin": batch + bytes(-len(batch) % stride), "batches.meta.txt": names}
    _read_source({name: content for name, content in files.items() if content})


def class_file(data):
    """Each class has a label of its own."""
    rows = parse_class_file(decode_text(data), "classes.txt")
    assert len({row.label for row in rows}) == len(rows)


def files_of(*names, within="", **options):
    """Return a target whose input is these files, which lie beside two images."""

    def parse(data):
        files = dict(zip(names, data.split(CUT), strict=False))
        _read_source({"images/a.png": PICTURE, "images/b.png": PICTURE} | files, within, **options)

    return parse


def alone(name):
    """Return a target whose input is the one file that is the source."""
    return lambda data: _read_source({name: data}, f"/{name}")


def webdataset(data):
    """The input is the names and contents of the members beside two images."""
    parts = data.split(CUT)
    members = {"0.png": PICTURE, "1.a.png": PICTURE}
    members |= {n.decode("latin-1"): c for n, c in zip(parts[::2], parts[1::2], strict=False)}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, value in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(value)
            archive.addfile(member, io.BytesIO(value))
    _read_source({"a.tar": content.getvalue()}, "/a.tar", source_format="webdataset")


def joined_table(data):
    with _file("joined.csv", data) as path:
        files_of(join=[path])(b"")


def lock(data):
    """A lock that is read and written again stays the same from then on."""
    written = lock_bytes(parse_lock(data, "data.lock"))
    assert lock_bytes(parse_lock(written, "again.lock")) == written


def template(data):
    text, _, path = data.decode(errors="replace").partition(CUT.decode())
    parsed = parse_template("--match", text)
    if (fields := parsed.fields(path)) is not None:
        assert fields.keys() == set(parsed.names)


def configuration(data):
    """A URL in the file must not be looked up, so no input has one."""
    with _file("pyproject.toml", re.sub(rb"[:\\]", b"", data)) as path:
        pack_options(read_configuration(path).options)
        configured_options(config=path)


def decisions(data):
    parse_name_list(data, "findings.csv")
    with _file("findings.csv", data) as path:
        accepted_rows(configured_options(accept=[path]))


def legend(data):
    assert all(row.name for row in parse_legend(decode_text(data, "utf-8"), "legend.txt"))


def run_lengths(data):
    """A box around COCO's run lengths lies within their mask."""
    box = box_of_outline({"size": [20, 40], "counts": data.decode("latin-1")})
    top, left, bottom, right = box
    assert np.isnan(box).all() or (0 <= top < bottom <= 20 and 0 <= left < right <= 40)


def label_map(data):
    parse_label_map(decode_text(data, "utf-8"), "label_map.pbtxt")


def picture(data):
    """This reaches our own reading of headers, palettes and EXIF, and the decoders behind it."""
    with suppress(BadImage):
        decode.read_header(data)
        decode.decode(data, DecodeOptions(1 << 16))
        decode_mask_file(data, 1 << 16)


def sidecars(data):
    names = "features.json", "dataset_info.json", "labels.txt", "label_map.pbtxt"
    shard = support.frame(support.raw_example(support.noise(0), 0))
    _read_source({"a.tfrecords": shard, **dict(zip(names, data.split(CUT), strict=False))})


@contextmanager
def _file(name, content):
    with tempfile.TemporaryDirectory() as folder:
        yield str(support.put(Path(folder, name), content))


def _read_source(files, within="", **options):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            support.put(Path(folder, "source", name), content)
        location, scratch = f"{folder}/source{within}", f"{folder}/scratch"
        source = support.open_source(location, scratch, max_bytes=1 << 20, **options)
        assert len(source.labels) == len(source.items)
        if len(source.items):
            source.items.take(np.array([0, len(source.items) - 1])).contents()


def manifest(data):
    parsed = parse_manifest(data, "out.manifest.json")
    assert parse_manifest(parsed.to_bytes(), "again").to_bytes() == parsed.to_bytes()
    for name in parsed.file_names:
        assert Path("/data", name).resolve().is_relative_to("/data")


def _framing_seeds():
    whole = support.frame(b"one", b"", b"three" * 9)
    contents = (whole, gzip.compress(whole) * 2, zlib.compress(whole), b"a" + CUT + whole + CUT)
    return [bytes([mode]) + content for mode in (0, 5, 0x2F, 0x7A) for content in contents]


def _example_seeds():
    heads = [writing.head_of(n, (2, 1, 3), kind, 5, 6) for n, kind in ((1, "uint8"), (-1, "png"))]
    ours = [writing.framed([(head, b"a.png", b"pixels")])[12:-4] for head in heads]
    return [*ours, support.example({"a": [1, 2], "b": 0.5, "c": [b"x", b""]})]


def _idx_seeds():
    images, labels = support.idx_bytes(np.ones((2, 3, 2))), support.idx_bytes(np.arange(2))
    return [images + CUT + labels, gzip.compress(images) + CUT + gzip.compress(labels)]


def _cifar_seeds():
    batch = {b"data": np.zeros((1, 3072), np.uint8), b"labels": [1]}
    names = pickle.dumps({b"label_names": [b"cat", b"dog"]}, 2)
    pickles = [pickle.dumps(batch, n).replace(bytes(3072), b"PIXELS") for n in (2, 4, 5)]
    binary = [bytes([mode, 1, 1, 7]) + CUT + b"cat\ndog\n" for mode in (1, 2, 3)]
    return binary + [b"\0" + content + CUT + names for content in pickles]


def _tar_seeds():
    parts = [tarfile.TarInfo(name).tobuf() + bytes(1024) for name in ("a/1.png", "b/1.png")]
    return [b"".join(parts), b"".join(map(gzip.compress, parts))]


def _manifest_seeds():
    sound = Manifest(
        classes={0: "cat"},
        splits={"train": Split((Shard("out.tfrecords", 1, 2, "ab"),))},
        extension=".tfrecords",
        compression="none",
        settings=ImageSettings(channels=3, size=(4, 4)),
        conversions={"a": 1},
        skipped=(Skipped("a", "b"),),
        sidecars=("out.index/a.idx",),
    )
    return [json.dumps(sound.to_json(), separators=(",", ":")).encode()]


def _zip_seeds():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a/1.png"), PICTURE[:40])
        archive.writestr(zipfile.ZipInfo("é/1.png"), PICTURE[:40], zipfile.ZIP_DEFLATED)
    return [content.getvalue()]


def _npy_seeds():
    images, labels = io.BytesIO(), io.BytesIO()
    np.save(images, support.noise(0, (2, 5, 5))), np.save(labels, [0, 1])
    return [images.getvalue() + CUT + labels.getvalue()]


def _picture_seeds():
    formats = "JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP", "PNG"
    return [support.image_bytes(support.noise(0, (3, 2, 3)), format) for format in formats]


def _texts(*texts):
    return lambda: [text.encode() for text in texts]


_TABLES = (
    '{"file_name": "images/a.png", "labels": [1, 2]}\n',
    "images/a.png 0.5\nimages/b.png 1\n",
    "file;x;y\nimages/a.png;0;1\nimages/b.png;1;1\n",
    'file,label,split\nimages/a.png,"cat",train\nimages/b.png,dog,test\n',
)
_PIXELS = "label," + ",".join(f"pixel{n}" for n in range(64)) + "\n1" + ",7" * 64
_BOX_TABLE = "filename,class,xmin,ymin,xmax,ymax\na.png,cat,1,2,9,9\na.png,dog,2,2,8,8\n"
_COCO = (
    '{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "cat"}], '
    '"annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 5, 5], "iscrowd": 0}]}'
)
_COCO_OUTLINES = (
    '{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "segmentation": '
    '{"size": [2, 2], "counts": [1, 3]}}, {"image_id": 1, "segmentation": [[1, 2, 5, 5, 2, 7]]}]}'
)
_VOC = (
    "<annotation><size><width>20</width><height>20</height></size><object><name>cat</name><bndbox>"
    "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>"
)
_YOLO = "0 .5 .5 .2 .2\n|||train: images\nnames: [cat]\n"
_LAYOUT = '{"classes": [{"label": 0, "name": "a", "folder": "images"}], "split_folders": false}'
_CONFIGURATION = """[tool.recordsmith.verify]
fail-on = ["duplicate"]
[tool.recordsmith.pack]
output = "data/"
size = 224
split = { val = "10%" }
rename-class = ["a=b"]
sources = ["a", { path = "b", split = "test", match = "{label}/*" }]
"""
_FINDINGS = "rule,severity,source,twin,decision\nduplicate,warning,a.png,b.png,keep\n"


class Target(NamedTuple):
    parse: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]

    def attempt(self, data):
        with suppress(RecordsmithError):
            self.parse(data)


TARGETS = {
    "framing": Target(framing, _framing_seeds),
    "example": Target(examples, _example_seeds),
    "idx": Target(idx, _idx_seeds),
    "cifar": Target(cifar, _cifar_seeds),
    "tar": Target(alone("a.tar"), _tar_seeds),
    "class-file": Target(class_file, lambda: [b"class\ncat\ndog", b"0:cat\n1:dog\n"]),
    "manifest": Target(manifest, _manifest_seeds),
    "zip": Target(alone("a.zip"), _zip_seeds),
    "npy": Target(
        lambda data: _read_source(dict(zip(("x.npy", "y.npy"), data.split(CUT), strict=False))),
        _npy_seeds,
    ),
    "webdataset": Target(webdataset, _texts('0.json|||{"label": 1}', "0.cls|||0|||1.cls|||1")),
    "table": Target(files_of("t.csv", within="/t.csv"), _texts(*_TABLES)),
    "lists": Target(files_of("train.txt", "test.txt"), _texts("images/a.png 0|||images/b.png 1")),
    "joined-table": Target(joined_table, _texts(*_TABLES)),
    "pixel-table": Target(alone("t.csv"), _texts(_PIXELS)),
    "box-table": Target(files_of("t.csv"), _texts(_BOX_TABLE)),
    "coco": Target(files_of("instances.json"), _texts(_COCO_OUTLINES, _COCO)),
    "run-lengths": Target(run_lengths, _texts("[6>60g:DeE0^5")),
    "voc": Target(files_of("Annotations/a.xml"), _texts(_VOC)),
    "yolo": Target(files_of("labels/a.txt", "data.yaml"), _texts(_YOLO)),
    "yolo-keras": Target(files_of("images/_annotations.txt"), _texts("a.png 4,2,10,10,0\nb.png")),
    "layout": Target(files_of("recordsmith-layout.json"), _texts(_LAYOUT)),
    "legend": Target(legend, _texts('{"a": [1, 2, 3]}', "name,r,g,b\na,1,2,3", "7,a\n8,b")),
    "label-map": Target(label_map, _texts("item { id: 1 name: 'c\\141t' }")),
    "sidecars": Target(sidecars, _texts('{"featuresDict": {"features": {}}}|||{}|||cat')),
    "picture": Target(picture, _picture_seeds),
    "lock": Target(lock, lambda: [(support.PROJECT / "tests/formats/version-1.lock").read_bytes()]),
    "template": Target(template, _texts("**/{split}/{label}_*.jpg|||a/train/cat_1.jpg")),
    "configuration": Target(configuration, _texts(_CONFIGURATION)),
    "decisions": Target(decisions, _texts("a.png\nb.png", _FINDINGS)),
}

# atheris measures only the modules that are imported after it.
_RUNNER = """
import importlib, pkgutil, atheris
with atheris.instrument_imports(include=["recordsmith"]):
    import recordsmith.sources, recordsmith.tfrecord.resync
    for module in pkgutil.walk_packages(recordsmith.sources.__path__, "recordsmith.sources."):
        importlib.import_module(module.name)
    from tests.fuzz import main
main()
"""


def _stay_offline(event, arguments):
    """A mutation can turn any path into a URL."""
    if event.startswith("socket."):
        raise MachineError("the fuzzer reaches no network")


def fuzz(name, seconds):
    """Return whether nothing was found. atheris ends its process, so each target gets a fork."""
    import atheris

    folder = support.PROJECT / "build" / "fuzz" / name
    for number, seed in enumerate(TARGETS[name].seeds()):
        support.put(folder / "corpus" / f"seed-{number}", seed)
    flags = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={folder}/"]
    with open(folder / "log", "w") as log:
        if not (child := os.fork()):
            os.dup2(log.fileno(), 1), os.dup2(log.fileno(), 2)
            sys.addaudithook(_stay_offline)
            atheris.Setup(
                [name, *flags, str(folder / "corpus")], lambda d: TARGETS[name].attempt(d)
            )
            atheris.Fuzz()
    _, status = os.waitpid(child, 0)
    lines = (folder / "log").read_text(errors="replace").splitlines()
    print(f"{name}:", "\n".join(lines[-40 if status else -1 :]), flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    outcomes = [fuzz(name, arguments.seconds) for name in arguments.targets or TARGETS]
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    os.execv(sys.executable, [sys.executable, "-c", _RUNNER, *sys.argv[1:]])
