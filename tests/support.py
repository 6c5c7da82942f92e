"""Makes inputs and reads outputs without using recordsmith, so that tests have a second opinion."""

import gzip
import io
import json
import os
import re
import shlex
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import google_crc32c
import numpy as np
from click.testing import CliRunner
from PIL import Image

from recordsmith.cli import cli

PROJECT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("RECORDSMITH_TEST_DATA", PROJECT.parent / "shared" / "data"))
COMMAND = [sys.executable, "-m", "recordsmith"]
COMMANDS = {name: cli.get_command(None, name) for name in cli.list_commands(None)}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments):
    """The command line, in this process."""
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert "fault in recordsmith" not in result.stderr, result.stderr
    return Outcome(result.exit_code, result.stdout, result.stderr)


def run_apart(*arguments, **options):
    """The command line, in a process of its own."""
    return run_python(*COMMAND[1:], *arguments, **options)


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def noise(seed, shape=(8, 6, 3), dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def image_bytes(pixels, format="PNG", **options):
    content = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(
        content, format, **options
    )
    return content.getvalue()


def open_source(location, scratch="scratch", split=None, **options):
    """List a source without packing it. Tests reach the pipeline of sources only through this."""
    from recordsmith.sources.context import Context
    from recordsmith.sources.opening import SourceArgument, open_sources
    from recordsmith.sources.options import SourceOptions

    context = Context(options=SourceOptions(**options), scratch=os.path.abspath(scratch))
    return open_sources([SourceArgument(str(location), split)], context)


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def make_tree(root, counts, shape=(8, 6, 3)):
    """`counts` maps folders to numbers of PNG files. Gives the pixels by relative name."""
    images = {}
    for folder, count in counts.items():
        for number in range(count):
            name = f"{folder}/{number}.png"
            images[name] = noise(zlib.crc32(os.fsencode(name)), shape)
            put(Path(root, name), image_bytes(images[name]))
    return images


def cifar_bytes(images, *labels):
    planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    return np.column_stack([*labels, planes]).astype(np.uint8).tobytes()


def idx_bytes(values):
    header = bytes([0, 0, 8, values.ndim]) + struct.pack(f">{values.ndim}I", *values.shape)
    return header + values.astype(np.uint8).tobytes()


def masked_crc(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def frame(*payloads):
    lengths = [struct.pack("<Q", len(payload)) for payload in payloads]
    pairs = zip(lengths, payloads, strict=True)
    return b"".join(n + masked_crc(n) + data + masked_crc(data) for n, data in pairs)


def unframe(content):
    if content[:2] == b"\x1f\x8b":
        content = gzip.decompress(content)
    elif content and content[8:12] != masked_crc(content[:8]):
        content = zlib.decompress(content)
    payloads, position = [], 0
    while position < len(content):
        (length,) = struct.unpack_from("<Q", content, position)
        payloads.append(content[position + 12 : position + 12 + length])
        position += length + 16
    assert frame(*payloads) == content
    return payloads


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(value):
    values = value if isinstance(value, list) else [value]
    if isinstance(values[0], bytes):
        return field(1, b"".join(field(1, one) for one in values))
    if isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(varint(int(one)) for one in values)))


def example(features):
    """A tf.train.Example of ints, floats, bytes, or lists of them."""
    entries = (field(1, key.encode()) + field(2, feature(v)) for key, v in features.items())
    return field(1, b"".join(field(1, entry) for entry in entries))


def raw_example(pixels, label, **more):
    height, width, depth = pixels.shape
    sides = {"height": height, "width": width, "depth": depth}
    return example({"image_raw": pixels.tobytes(), "label": label, **sides, **more})


def _read_varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_read_varint(stream) << 7)


def _parts(message):
    stream = io.BytesIO(message)
    while tag := stream.read(1):
        yield tag[0] >> 3, stream.read(_read_varint(stream))


def _values(kind, contents):
    if kind == 1:
        return contents
    packed = b"".join(contents)
    if kind == 2:
        return np.frombuffer(packed, "<f4").tolist()
    stream, numbers = io.BytesIO(packed), []
    while stream.tell() < len(packed):
        numbers.append(_read_varint(stream))
    return [number - (number >> 63 << 64) for number in numbers]


def parse_features(payload):
    """Any Example, as a list of values for each key."""
    features = {}
    for _, entry in _parts(dict(_parts(payload))[1]):
        (_, key), (_, value) = _parts(entry)
        ((kind, values),) = _parts(value)
        features[key.decode()] = _values(kind, [content for _, content in _parts(values)])
    return features


def parse_record(payload):
    """One of our records, as a dict with the decoded `image` added."""
    record = {
        key: found if len(found) != 1 or key in ("labels", "target") else found[0]
        for key, found in parse_features(payload).items()
    }
    record["source"], record["format"] = os.fsdecode(record["source"]), record["format"].decode()
    if record["format"] in ("jpeg", "png"):
        record["image"] = np.atleast_3d(np.asarray(Image.open(io.BytesIO(record["image_raw"]))))
    else:
        shape = record["height"], record["width"], record["channels"]
        record["image"] = np.frombuffer(record["image_raw"], record["format"]).reshape(shape)
    return record


def records(pattern="out*.tfrecords*", folder="."):
    """Every record of the shards that match, in order."""
    paths = sorted(Path(folder).glob(pattern))
    assert paths, f"nothing matches {pattern}"
    return [parse_record(payload) for path in paths for payload in unframe(path.read_bytes())]


def by_source(pattern="out*.tfrecords*", folder="."):
    return {record["source"]: record for record in records(pattern, folder)}


def snapshot(folder):
    """Every file's bytes by its relative name, hidden ones too."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def rules(report, severity=None):
    return {finding.rule for finding in report.findings if severity in (None, finding.severity)}


def page(name):
    return (PROJECT / "docs" / name).read_text("utf-8")


def section(name, title):
    """Return the text under a heading of the docs, up to the next heading below the title."""
    return page(name).split(f"# {title}\n")[1].split("\n##")[0]


def recipe(name, title, language="python"):
    """Return the first block of code in that language under a heading of the docs."""
    return section(name, title).split(f"```{language}\n")[1].split("```")[0]


def commands_in(text):
    """Return the arguments of each of our commands in a page, a shell block or a CI file."""
    lines = re.findall(r"^(?:\$ | +- (?:run: )?)?(recordsmith [a-z]+.*)$", text, re.MULTILINE)
    return [shlex.split(line, comments=True)[1:] for line in lines]
