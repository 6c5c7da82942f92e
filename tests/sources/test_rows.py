"""CIFAR batches and IDX pairs."""

import gzip
import os
import pickle
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recordsmith.errors import DataError
from tests.sources.helpers import classes_of, follow, forecast, pack, refusal
from tests.support import cifar_bytes, idx_bytes, noise, open_source, put

IMAGES = noise(0, (4, 32, 32, 3))
PLANES = IMAGES.transpose(0, 3, 1, 2).reshape(4, -1)
LABELS, COARSE = [2, 0, 1, 2], [1, 0, 0, 1]
BATCH, BATCH_100 = cifar_bytes(IMAGES, LABELS), cifar_bytes(IMAGES, COARSE, LABELS)
DIGITS = noise(1, (4, 5, 7))
IDX_IMAGES, IDX_LABELS = idx_bytes(DIGITS), idx_bytes(np.array(LABELS))


def check(found, file, images=IMAGES, labels=LABELS, split="train"):
    for row, (image, label) in enumerate(zip(images, labels, strict=True)):
        record = found[f"{file}#{row}"]
        assert (record["label"], record["split"]) == (label, split)
        assert np.array_equal(record["image"], np.atleast_3d(image))


def read(files):
    shutil.rmtree("in", ignore_errors=True)
    for name, content in files.items():
        put(f"in/{name}", content)
    source = open_source("in")
    return source.items.images(source.items.contents()), source.labels.tolist()


def test_public_cifar_and_mnist(shared):
    _, found = pack(shared / "cifar-10-batches-bin")
    rows = np.fromfile(shared / "cifar-10-batches-bin/test_batch.bin", np.uint8).reshape(-1, 3073)
    images = rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    check(found, "test_batch.bin", images, rows[:, 0], "test")
    assert found["data_batch_1.bin#0"]["name"] == "frog"
    source = open_source(str(shared / "mnist"))
    assert source.labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert round(source.items.images(source.items.contents()).mean() / 255, 4) == 0.1325


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("data_batch_1.bin", "train"),
        ("mine.dat", "train"),
        ("my_test.bin", "test"),
        ("train", "train"),
    ],
)
@pytest.mark.parametrize("content", [BATCH, BATCH_100], ids=["10", "100"])
def test_own_images_in_cifars_layout(name, split, content):
    put(f"in/{name}", content)
    check(pack("in")[1], name, split=split)
    check(pack(f"in/{name}")[1], name, split=split)


def test_a_batch_that_begins_like_text_is_not_dropped():
    pale = np.full((1, 32, 32, 3), 200, np.uint8)
    put("in/a.dat", BATCH)
    put("in/b.dat", cifar_bytes(pale, [9]))
    check(pack("in")[1], "b.dat", pale, [9])
    check(pack("in/b.dat")[1], "b.dat", pale, [9])


def test_cifar_100_has_two_levels():
    put("in/train.bin", BATCH_100)
    put("in/fine_label_names.txt", b"oak\r\n\r\nelm\r\ncat\r\n\r\n")
    put("in/coarse_label_names.txt", b"tree\nanimal\n")
    assert classes_of("in") == {"oak": 0, "elm": 1, "cat": 2}
    outcome, found = pack("in", "--labels", "coarse")
    check(found, "train.bin", labels=COARSE)
    assert [row["name"] for row in outcome.json["classes"]] == ["tree", "animal"]


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (b"cow\ncat\ndog", ["cow", "cat", "dog", "cow"]),
        (b"Katze\nHund\nKuh", ["Kuh", "Katze", "Hund", "Kuh"]),
        (b"class\nKatze\nHund\nKuh", ["Kuh", "Katze", "Hund", "Kuh"]),
    ],
)
def test_classes_reorder_or_rename_stored_labels(classes, names):
    put("in/a.bin", BATCH)
    put("in/batches.meta.txt", b"cat\ndog\ncow\n")
    _, found = pack("in", "--classes", put("classes.txt", classes))
    assert [found[f"a.bin#{row}"]["name"] for row in range(4)] == names


def test_a_new_order_with_a_misspelt_name_is_refused():
    put("in/a.bin", BATCH)
    put("in/batches.meta.txt", b"cat\ndog\ncow\n")
    assert "these classes: dog" in refusal("in", "--classes", put("classes.txt", b"cow\ncat\ndgo"))


def python_batch(protocol=2, **content):
    return pickle.dumps({key.encode(): value for key, value in content.items()}, protocol)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("labels", [LABELS, np.array(LABELS), list(np.array(LABELS))])
def test_python_batches_in_a_torchvision_cache(protocol, labels):
    folder = "cifar-10-batches-py"
    put(f"in/{folder}/data_batch_1", python_batch(protocol, data=PLANES, labels=labels))
    put(
        f"in/{folder}/test_batch",
        python_batch(protocol, data=np.asfortranarray(PLANES), labels=labels),
    )
    put(f"in/{folder}/batches.meta", python_batch(protocol, label_names=[b"a", b"b", b"c"]))
    put(f"in/{folder}/readme.html", b"<meta>")
    put("in/cifar-10-python.tar.gz", gzip.compress(b"the download"))
    _, found = pack("in")
    check(found, f"{folder}/data_batch_1")
    check(found, f"{folder}/test_batch", split="test")
    assert found[f"{folder}/test_batch#0"]["name"] == "c"


def test_a_batch_as_python_2_wrote_it():
    dtype = b"cnumpy\ndtype\nU\x02u1K\0K\1\x87R(K\3U\1|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R"
    array += b"(K\1K\4M\0\x0c\x86" + dtype + b"\x89T\0\x30\0\0" + PLANES.tobytes() + b"tb"
    labels = b"U\x0bfine_labels](K\2K\0K\1K\2eU\x0dcoarse_labels](K\1K\0K\0K\1e"
    put("in/train", b"\x80\2}(U\4data" + array + labels + b"u.")
    check(pack("in")[1], "train")
    check(pack("in", "--labels", "coarse")[1], "train", labels=COARSE)


def test_a_pickle_can_call_nothing():
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    put("in/data_batch_1", python_batch(data=MakesFolder()))
    assert "mkdir, which was not run" in refusal("in")
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("images", "labels", "squeeze", "split"),
    [
        ("t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte", bytes, "test"),
        ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", gzip.compress, "train"),
        ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz", bytes, "train"),
    ],
)
def test_idx_goes_by_content(images, labels, squeeze, split):
    put(f"in/{images}", squeeze(IDX_IMAGES))
    put(f"in/{labels}", squeeze(IDX_LABELS))
    for source in ("in", f"in/{images}", f"in/{labels}"):
        check(pack(source)[1], images, DIGITS, split=split)


@pytest.mark.parametrize(
    ("copy", "squeeze"),
    [("{}.gz", gzip.compress), ("copies/{}", bytes)],
    ids=["torchvision", "kaggle"],
)
def test_second_copies_of_idx_files_are_left_out(copy, squeeze):
    for name, content in {"train-images-idx3": IDX_IMAGES, "train-labels-idx1": IDX_LABELS}.items():
        put(f"in/raw/{name}", content)
        put(f"in/raw/{copy.format(name)}", squeeze(content))
    outcome, found = pack("in")
    assert outcome.json["records"] == 4
    check(found, "raw/train-images-idx3", DIGITS)


FAULTS = {
    "b.bin is cut": {"a.bin": BATCH, "b.bin": BATCH[:-1]},
    "images without labels": {"a.bin": PLANES.tobytes()},
    "4 images of 300 bytes, with their labels apart in train_y.bin": {
        "train_X.bin": b"pale" * 300,
        "train_y.bin": bytes(LABELS),
    },
    "a.bin is cut": {"a.bin": b"pale" * 300 + BATCH},
    "a.bin is text": {"a.bin": b"Not found"},
    "8 for each image": {"images": IDX_IMAGES, "labels": idx_bytes(np.ones((4, 8)))},
    "has CIFAR-100's rows": {"a.bin": BATCH_100, "batches.meta.txt": b"a\nb\nc"},
    "keep one variant": {"a.bin": BATCH, "b.bin": BATCH_100},
    "only 2 classes have a name": {"a.bin": BATCH, "batches.meta.txt": b"a\nb"},
    "is an HTML page": {"a.bin": b"<html>Not found</html>"},
    "two sets of batches": {"a.bin": BATCH, "copy/a.bin": BATCH},
    "4 images but 3 labels": {"train": python_batch(data=PLANES, labels=LABELS[:3])},
    "it lacks 'fine_labels'": {"train": python_batch(data=PLANES)},
    "not a CIFAR Python batch": {"train": python_batch(data=PLANES, labels=LABELS)[:-99]},
    "images is cut": {"images": IDX_IMAGES[:-1], "labels": IDX_LABELS},
    "is longer than it says": {"images": IDX_IMAGES + b"\0", "labels": IDX_LABELS},
    "is cut or damaged": {"images": gzip.compress(IDX_IMAGES)[:-4], "labels": IDX_LABELS},
    "holds 3 labels, but": {"images": IDX_IMAGES, "labels": idx_bytes(np.arange(3))},
    "no IDX file of labels": {
        "train-images": IDX_IMAGES,
        "t10k-labels": IDX_LABELS,
        "t10k-images": IDX_IMAGES,
    },
    "Git LFS pointer": {"train-images-idx3-ubyte.gz": b"version https://git-lfs.github.com/"},
}


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_is_named(message):
    for name, content in FAULTS[message].items():
        put(f"in/{name}", content)
    assert message in refusal("in")


def test_the_wrong_variant_is_named():
    assert "--source-format cifar10," in refusal(put("a.bin", BATCH), "--source-format", "cifar100")


LABEL_LISTS = st.lists(st.integers(0, 255), min_size=1, max_size=5)


@given(LABEL_LISTS, st.integers(1, 6), st.sampled_from([(), (1,), (3,), (4,)]), st.booleans())
def test_any_idx_pair_reads_back(labels, width, channels, is_gzip):
    images, squeeze = (
        noise(width, (len(labels), 3, width, *channels)),
        gzip.compress if is_gzip else bytes,
    )
    files = {"images": squeeze(idx_bytes(images)), "labels": squeeze(idx_bytes(np.array(labels)))}
    pixels, read_labels = read(files)
    assert (pixels.tobytes(), pixels.shape[:3], read_labels) == (
        images.tobytes(),
        images.shape[:3],
        labels,
    )


@given(st.integers(0, 15), st.integers(0, 255), st.booleans())
def test_an_idx_file_with_any_header_is_right_or_refused(place, value, is_gzip):
    content = bytearray(gzip.compress(IDX_IMAGES) if is_gzip else IDX_IMAGES)
    content[place] = value
    with suppress(DataError):
        assert np.array_equal(read({"images": content, "labels": IDX_LABELS})[0][..., 0], DIGITS)


@given(LABEL_LISTS, st.booleans(), st.integers(1, 3000))
def test_any_batch_reads_back_and_a_cut_one_does_not(labels, has_coarse, cut):
    images = noise(cut, (len(labels), 32, 32, 3))
    content = cifar_bytes(images, *[np.array(labels) // 5] * has_coarse, labels)
    pixels, read_labels = read({"a.bin": content})
    assert (pixels.tobytes(), read_labels) == (images.tobytes(), labels)
    with pytest.raises(DataError):
        read({"a.bin": content[:-cut], "b.bin": content})


@pytest.mark.parametrize("options", [(), ("--encoding", "png")])
def test_transpose_swaps_rows_and_columns(options):
    put("idx/images", IDX_IMAGES), put("idx/labels", IDX_LABELS), put("a.bin", BATCH)
    check(pack("idx", "--transpose", *options)[1], "images", DIGITS.swapaxes(1, 2))
    check(pack("a.bin", "--transpose", *options)[1], "a.bin", IMAGES.swapaxes(1, 2))


def test_a_transposed_pack_is_another_dataset(tree):
    pack(put("a.bin", BATCH))
    assert "--overwrite" in refusal("a.bin", "--transpose")
    assert "--transpose does not apply" in refusal("images", "--transpose", code=2)


def test_each_of_several_idx_datasets_packs_with_both_splits():
    for name in ("digits-train", "digits-test", "letters-train", "letters-test"):
        put(f"in/{name}-images", IDX_IMAGES), put(f"in/{name}-labels", IDX_LABELS)
    for message in (refusal("in"), "\n".join(forecast("in/letters-test-labels").warnings)):
        assert [split["records"] for split in follow(message)["splits"].values()] == [4, 4]


def test_idx_images_of_a_named_split_need_no_labels():
    put("images", IDX_IMAGES)
    check(pack("test=images")[1], "images", DIGITS, [-1] * 4, "test")
