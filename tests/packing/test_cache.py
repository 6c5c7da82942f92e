"""A pack reuses what its earlier passes decoded, and writes the same bytes without that."""

import errno
from pathlib import Path

import pytest
from PIL import Image

from recordsmith.images import masks, pipeline
from recordsmith.packing import dividing
from recordsmith.sources.tree import cache
from tests.sources.masks.helpers import dataset, stripes, with_palette
from tests.support import by_source, image_bytes, noise, put, run

SHAPE = (64, 56, 3)
SPLIT = "--split", "val=2"


def photographs():
    exif = Image.Exif()
    exif[0x0112] = 6
    for number in range(8):
        options = {"exif": exif} if number % 3 == 0 else {}
        put(f"in/{number % 2}/{number}.png", image_bytes(noise(number, SHAPE), **options))


def some_masks():
    dataset(
        stripes(0, 1), stripes(2, 0, 1), with_palette(stripes(1, 2), [(n,) * 3 for n in range(3)])
    )


def shards(folder, *options):
    outcome = run("pack", "in", f"{folder}/data", "--workers", "1", "--json", *options)
    assert outcome.code == 0, outcome.err
    paths = sorted(Path(folder).glob("*.tfrecords*"))
    return {path.name: path.read_bytes() for path in paths}, outcome.json["conversions"]


def count_decodes(monkeypatch, module):
    calls, decode = [], module.decode
    monkeypatch.setattr(module, "decode", lambda *given: calls.append(1) or decode(*given))
    return calls


def full_disk(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("make", "module", "count", "options"),
    [
        (photographs, pipeline, 8, (*SPLIT, "--size", "20x12", "--fit", "cover")),
        (photographs, pipeline, 8, (*SPLIT, "--encoding", "jpeg")),
        (photographs, pipeline, 8, (*SPLIT, "--size", "16", "--dtype", "float32")),
        (some_masks, masks, 3, ()),
        (some_masks, masks, 3, ("--size", "5")),
    ],
)
def test_the_cache_saves_one_decode_of_each_and_changes_no_byte(
    monkeypatch, make, module, count, options
):
    make()
    calls = count_decodes(monkeypatch, module)
    quick, quick_calls = shards("quick", *options), len(calls)
    calls.clear()
    monkeypatch.setattr(cache.Blob, "write", full_disk)
    assert shards("slow", *options) == quick
    assert len(calls) - quick_calls >= count
    assert not [*Path("quick").rglob("*.cache")]


def test_a_file_that_changes_after_the_search_is_packed_as_it_then_is(monkeypatch):
    photographs()
    make_splits, new = dividing.make_splits, noise(99, SHAPE)

    def changing(*arguments):
        put("in/1/1.png", image_bytes(new))
        return make_splits(*arguments)

    monkeypatch.setattr(dividing, "make_splits", changing)
    run("pack", "in", "out.tfrecords", "--encoding", "raw", *SPLIT)
    assert by_source()["1/1.png"]["image_raw"] == new.tobytes()


def test_a_cache_keeps_within_a_tenth_of_the_free_space(monkeypatch):
    monkeypatch.setattr("recordsmith.storage.local.LocalStore.free_bytes", lambda *_: 1000)
    small = cache.Cache.for_items(20, "scratch")
    with small.writing() as keep:
        places = [keep(b"12345"), keep(b"123456"), keep(b"abc")]
    assert [*map(small.read, places)] == [b"12345", b"", b"abc"]
