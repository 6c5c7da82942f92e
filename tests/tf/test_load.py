"""Which records `load` gives, in what order, and in what form."""

import os
from pathlib import Path

import imagecodecs
import numpy as np
import pytest

import recordsmith
from recordsmith import DataError, UsageError
from tests.support import (
    example,
    frame,
    idx_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    run_python,
    unframe,
)
from tests.tf.helpers import (
    OUT,
    PACKINGS,
    assert_same,
    columns,
    load,
    make_foreign,
    make_mixed_tree,
    make_numbered,
    packed,
)

pytestmark = pytest.mark.tensorflow


def labels_of(data):
    return columns(data)[1]


@pytest.mark.parametrize("packing", ["shards", "float32", "jpeg-grey"])
def test_batches_have_the_manifests_shape_and_the_stored_order(tree, packing):
    images, labels = packed(**PACKINGS[packing])
    data = load(batch_size=5)
    assert data.element_spec[0].shape.as_list() == [None, *images[0].shape]
    batches, label_batches = columns(data)
    assert_same(np.concatenate(batches), images)
    assert label_batches == [labels[:5], labels[5:10], labels[10:]]


def test_png_of_16_bits():
    image = noise(0, dtype=np.uint16)
    put("images/a/0.png", imagecodecs.png_encode(image))
    recordsmith.pack("images", OUT, dtype="uint16", encoding="png")
    assert_same(columns(load())[0], [image])


def test_the_defaults_are_train_unbatched_in_order_and_once(tf):
    images = make_tree("images", {"train/a": 1, "train/b": 40, "test/a": 2})
    recordsmith.pack("images", OUT, shuffle=False)
    data = load()
    assert isinstance(data, tf.data.Dataset)
    assert data.element_spec == (tf.TensorSpec((8, 6, 3), tf.uint8), tf.TensorSpec((), tf.int64))
    assert (len(data), labels_of(data)) == (41, [0] + [1] * 40)
    assert_same(columns(load(split="test"))[0], [images["test/a/0.png"], images["test/a/1.png"]])


def test_steps_of_a_cifar_schedule():
    put("idx/train-images-idx3-ubyte", idx_bytes(noise(0, (50_000, 2, 2))))
    put("idx/train-labels-idx1-ubyte", idx_bytes(np.arange(50_000) % 10))
    recordsmith.pack("idx", OUT, split={"val": 5000}, group_similar=False, workers=1)
    options = {"batch_size": 100, "shuffle": True, "augment": "cifar"}
    assert (len(load(**options)), len(load(epochs=300, **options))) == (450, 135_000)


@pytest.mark.parametrize(
    ("options", "steps", "batch"),
    [
        ({"batch_size": 5, "epochs": 2}, 6, [None]),
        ({"batch_size": 5, "epochs": 2, "drop_remainder": True, "augment": "cifar"}, 4, [5]),
        ({"batch_size": 50, "drop_remainder": True}, 0, [50]),
        ({"drop_remainder": True, "epochs": 3, "augment": "cifar"}, 36, []),
        ({"batch_size": np.int64(2), "shard": (1, 5)}, 2, [None]),
    ],
)
def test_cardinality_is_what_comes(tree, options, steps, batch):
    packed()
    data = load(**options)
    assert len(data) == len(list(data)) == steps
    assert [spec.shape.as_list() for spec in data.element_spec] == [[*batch, 8, 6, 3], batch]


def test_epochs_without_end(tf, tree):
    _, labels = packed()
    data = load(epochs=None)
    assert data.cardinality() == tf.data.INFINITE_CARDINALITY
    assert labels_of(data.take(36)) == labels * 3


@pytest.mark.parametrize("seed", [0, 2**40])
def test_shuffles_anew_each_epoch_and_alike_for_a_seed(seed):
    stored = make_numbered(30, shards=3)

    def three_epochs(seed):
        data = load(shuffle=True, seed=seed, epochs=2, batch_size=30)
        return [*labels_of(data), labels_of(data)[0]]  # Keras iterates again for each epoch.

    orders = three_epochs(seed)
    assert all(sorted(order) == list(range(30)) for order in orders)
    assert len({tuple(order) for order in (stored, *orders)}) == 4
    assert orders == three_epochs(seed) != three_epochs(seed + 1)


def test_shuffles_differently_without_a_seed():
    make_numbered(30)
    assert labels_of(load(shuffle=True)) != labels_of(load(shuffle=True))


def test_shuffles_the_files_too():
    stored = make_numbered(12, shards=4)
    epochs = labels_of(load(shuffle=True, shuffle_buffer=1, seed=0, batch_size=12, epochs=12))
    assert {epoch[0] for epoch in epochs} == set(stored[::3])


@pytest.mark.parametrize(
    ("shards", "workers", "shuffle"), [(1, 2, False), (4, 2, True), (4, 3, True), (3, 3, False)]
)
def test_workers_share_evenly_and_lose_or_repeat_nothing(shards, workers, shuffle):
    make_numbered(23, shards=shards)
    shares = [load(shard=(index, workers), shuffle=shuffle) for index in range(workers)]
    assert sorted(label for share in shares for label in labels_of(share)) == list(range(23))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_more_workers_than_records():
    make_numbered(2)
    assert [len(labels_of(load(shard=(index, 3)))) for index in range(3)] == [1, 1, 0]


def test_one_hot_leaves_room_for_gaps():
    make_tree("images", {"0": 1, "3": 1})
    _, labels = packed()
    assert labels_of(load(one_hot=True)) == np.eye(4)[labels].tolist()


@pytest.mark.parametrize("encoding", ["raw", "png"])
def test_mixed_shapes_need_a_size_to_be_batched(encoding):
    make_mixed_tree()
    images, _ = packed(encoding=encoding)
    assert_same(columns(load())[0], images)
    assert_same(columns(load(batch_size=1))[0], [image[None] for image in images])
    assert [image.shape for image, _ in load(augment="cifar")] == [one.shape for one in images]
    assert load(batch_size=2, size=(5, 4)).element_spec[0].shape.as_list() == [None, 5, 4, 3]
    with pytest.raises(UsageError, match=r"mixed shapes.*\nGive size"):
        load(batch_size=2)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("form", ["raw", "png"])
def test_other_writers_records_get_a_static_shape_and_a_length(form, mixed):
    """tests/test_readers_agree.py has every way of storing an image."""
    expected = make_foreign(form, mixed=mixed)
    data = load()
    assert data.element_spec[0].shape.as_list() == [None if mixed else 8, 6, 3]
    images, labels = columns(data)
    assert_same(images, expected)
    assert (len(data), labels) == (4, [0, 1, 2, 3])


def test_records_that_do_not_describe_themselves():
    image = noise(0, dtype=np.uint16)
    put(OUT, frame(example({"x": image.tobytes(), "answer": 2.0})))
    with pytest.raises(UsageError, match="image_key"):
        load()
    with pytest.raises(UsageError, match="shape= and dtype="):
        load(image_key="x")
    data = load(image_key="x", label_key="answer", shape=(8, 6, 3), dtype="uint16")
    assert_same(columns(data)[0], [image])
    assert labels_of(data) == [2]


def test_labels_that_are_names_agree_across_splits():
    for split, names in {"train": (b"dog", b"cat", b"eel"), "test": (b"eel", b"dog")}.items():
        put(f"data/{split}.tfrecords", frame(*(raw_example(noise(0), name) for name in names)))
    assert labels_of(load("data")) == [1, 0, 2]
    assert labels_of(load("data", split="test")) == [2, 1]


def test_records_without_labels():
    put(OUT, frame(example({"image": noise(0).tobytes(), "shape": [8, 6, 3]})))
    assert labels_of(load()) == [-1]
    with pytest.raises(UsageError, match="no labels"):
        load(one_hot=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cifar-png", {}),
        ("jpeg-in-image-raw", {}),
        ("mnist-float-list", {"shape": "28x28x1"}),
        ("raw-without-shape", {"shape": "64x64x3"}),
        ("base64-pixels/validation-00000-of-00001.tfrecord.gz", {}),
    ],
)
def test_public_records_read_as_in_numpy(shared, name, options):
    path = shared / "tfrecords" / name
    images, labels = columns(recordsmith.Dataset(path, **options))
    loaded = columns(load(path, **options))
    assert_same(loaded[0], images)
    assert loaded[1] == labels


def test_a_url(tree):
    images, _ = packed(shards=2)
    url = f"memory://{Path.cwd().name}/{OUT}"
    recordsmith.pack("images", url, shards=2)
    assert_same(columns(load(url))[0], images)
    assert_same(columns(load(url, shard=(1, 3)))[0], images[1::3])


def test_survives_a_change_of_folder(tree):
    _, labels = packed()
    data = load()
    os.chdir("images")
    assert labels_of(data) == labels


def test_damage_is_never_read_short(tf, tree):
    packed()
    content = Path(OUT).read_bytes()
    put(OUT, content[:500] + bytes([content[500] ^ 1]) + content[501:])
    with pytest.raises(tf.errors.DataLossError):
        list(load())
    put(OUT, content[: len(content) // 2])
    with pytest.raises(DataError, match="manifest says"):
        load()


def test_a_cut_between_records_after_loading_is_an_error(tf, tree):
    packed()
    data = load()
    put(OUT, frame(*unframe(Path(OUT).read_bytes())[:6]))
    with pytest.raises(tf.errors.FailedPreconditionError, match="12 elements"):
        list(data)


@pytest.mark.parametrize(
    "options",
    [
        {"split": "val"},
        {"batch_size": 0},
        {"epochs": 1.5},
        {"seed": -1},
        {"shuffle_buffer": 0},
        {"shard": 2},
        {"shard": (2, 2)},
        {"shard": (0.5, 2)},
        {"shard": (0, "2")},
        {"size": (1, 2, 3)},
        {"fit": "cover"},
        {"filter": "box"},
        {"central_crop": 0},
        {"central_crop": "half"},
        {"normalize": "imagenet"},
        {"layout": "NCHW"},
        {"augment": "mnist"},
        {"augment": True},
    ],
    ids=str,
)
def test_a_wrong_option_is_named(tree, options):
    packed()
    with pytest.raises(UsageError, match=next(iter(options))):
        load(**options)


def test_keras_takes_it_as_it_is(tf):
    for name, level in ("dark", 0), ("light", 223):
        for seed in range(8):
            put(f"images/{name}/{seed}.png", imagecodecs.png_encode(noise(seed) // 8 + level))
    packed()
    layers = tf.keras.layers
    head = layers.Dense(2, "softmax", kernel_initializer="zeros")
    model = tf.keras.Sequential([layers.Flatten(), head])
    model.compile("sgd", "categorical_crossentropy", metrics=["accuracy"])
    data = load(batch_size=5, shuffle=True, one_hot=True, normalize=(0.5, 0.5))
    history = model.fit(data, validation_data=data, epochs=2, verbose=0)
    assert (history.params["steps"], history.history["val_accuracy"][-1]) == (4, 1)


def test_without_tensorflow_the_import_names_the_extra():
    code = "import sys; sys.modules['tensorflow'] = None; import recordsmith.tf"
    assert "needs the extra 'tensorflow'" in run_python("-c", code).err
