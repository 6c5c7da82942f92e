"""What people would write with TensorFlow instead, tuned: python -m benchmarks.peers JOB ...

Prints one JSON line. Its `work_s` starts after the imports.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

import recordsmith.tf
from recordsmith import pack

AUTO = tf.data.AUTOTUNE
FEATURES = {
    "image_raw": tf.io.FixedLenFeature((), tf.string),
    "label": tf.io.FixedLenFeature((), tf.int64),
    "pixels": tf.io.FixedLenFeature((), tf.int64),
}


def new_messages(pairs):
    """As nearly every script does it."""
    for values, label in pairs:
        numbers = {"label": label, "pixels": values.size}
        features = {
            k: tf.train.Feature(int64_list=tf.train.Int64List(value=[n]))
            for k, n in numbers.items()
        }
        features["image_raw"] = tf.train.Feature(
            bytes_list=tf.train.BytesList(value=[values.tobytes()])
        )
        yield tf.train.Example(features=tf.train.Features(feature=features))


def one_message(pairs):
    """Quicker for small images. Large ones make it slower, as it never frees what it held."""
    message = tf.train.Example()
    image, label, pixels = (message.features.feature[name] for name in FEATURES)
    image.bytes_list.value.append(b"")
    label.int64_list.value.append(0)
    pixels.int64_list.value.append(0)
    for values, number in pairs:
        image.bytes_list.value[0] = values.tobytes()
        label.int64_list.value[0], pixels.int64_list.value[0] = number, values.size
        yield message


def write_records(path, messages, compression=""):
    with tf.io.TFRecordWriter(path, compression) as writer:
        for message in messages:
            writer.write(message.SerializeToString())


def pack_files(source, output, kind, compression=""):
    folders = sorted(folder for folder in Path(source).iterdir() if folder.is_dir())
    files = [(str(path), n) for n, folder in enumerate(folders) for path in folder.iterdir()]
    paths, labels = zip(
        *(files[n] for n in np.random.default_rng(0).permutation(len(files))), strict=True
    )

    def decode(path, label):
        content = tf.io.read_file(path)
        if kind == "png":
            return tf.io.decode_png(content, channels=3), label
        ratio = 4 if kind == "large" else 1  # The scale at which recordsmith decodes these too.
        photo = tf.io.decode_jpeg(content, channels=3, ratio=ratio, dct_method="INTEGER_ACCURATE")
        small = tf.image.resize(photo, [224, 224], antialias=True)
        return tf.saturate_cast(tf.round(small), tf.uint8), label

    listing = tf.data.Dataset.from_tensor_slices((list(paths), list(labels)))
    batches = listing.map(decode, AUTO).batch(256 if kind == "png" else 32).prefetch(2)
    pairs = (
        pair for x, y in batches.as_numpy_iterator() for pair in zip(x, y.tolist(), strict=True)
    )
    write_records(output, (one_message if kind == "png" else new_messages)(pairs), compression)
    return {"sources": [str(Path(path).relative_to(source)) for path in paths]}


def pack_cifar(source, output, style):
    files = sorted(Path(source).glob("*.bin"))
    tables = [np.fromfile(file, np.uint8).reshape(-1, 3073) for file in files]
    rows = np.concatenate(tables)
    order = np.random.default_rng(0).permutation(len(rows))
    images = np.moveaxis(rows[:, 1:].reshape(-1, 3, 32, 32), 1, 3).copy()
    pairs = zip((images[n] for n in order), rows[order, 0].tolist(), strict=True)
    write_records(output, one_message(pairs) if style == "refilled" else new_messages(pairs))
    names = [f"{f.name}#{row}" for f, t in zip(files, tables, strict=True) for row in range(len(t))]
    return {"sources": [names[n] for n in order]}


def cifar_pairs(source):
    files = sorted(Path(source).glob("*.bin"))
    rows = np.concatenate([np.fromfile(file, np.uint8) for file in files]).reshape(-1, 3073)
    return np.moveaxis(rows[:, 1:].reshape(-1, 3, 32, 32), 1, 3).copy(), rows[:, 0].tolist()


def pack_loop(source, output):
    images, labels = cifar_pairs(source)
    order = np.random.default_rng(0).permutation(len(labels)).tolist()
    write_records(output, new_messages((images[n], labels[n]) for n in order))
    return {"sources": [f"#{n}" for n in order]}


def pack_loop_ours(source, output):
    samples = (pair for pair in zip(*cifar_pairs(source), strict=True))
    return {"records": pack(samples, output).records}


def reshard(source, output):
    writers = [tf.io.TFRecordWriter(f"{output}-{number}") for number in range(8)]
    shuffled = tf.data.TFRecordDataset(source, buffer_size=8 << 20).shuffle(100_000)
    count = 0
    for batch in shuffled.batch(256).prefetch(2).as_numpy_iterator():
        for record in batch:
            writers[count % len(writers)].write(record)
            count += 1
    for writer in writers:
        writer.close()
    return {"records": count}


def verify(pattern):
    """Checksums, parsing, class counts, and each channel's mean and deviation."""

    def sums(serialized):
        parsed = tf.io.parse_example(serialized, FEATURES)
        values = tf.cast(tf.io.decode_raw(parsed["image_raw"], tf.uint8), tf.float32)
        columns = tf.stack([tf.reduce_sum(values, 0), tf.reduce_sum(tf.square(values), 0)])
        by_channel = tf.reduce_sum(tf.reshape(columns, [2, -1, 3]), 1)
        return parsed["label"], tf.size(values) // 3, by_channel

    records = tf.data.TFRecordDataset(tf.io.gfile.glob(pattern), buffer_size=8 << 20)
    a_megabyte = max(1, (1 << 20) // len(records.take(1).get_single_element().numpy()))
    return statistics(records.batch(a_megabyte).map(sums, AUTO))


def verify_files(pattern):
    """The same for records that hold JPEG or PNG files."""

    def sums(serialized):
        parsed = tf.io.parse_single_example(serialized, FEATURES)
        image = tf.io.decode_image(parsed["image_raw"], 3, expand_animations=False)
        values = tf.cast(tf.reshape(image, [tf.shape(image)[0], -1]), tf.float32)
        columns = tf.stack([tf.reduce_sum(values, 0), tf.reduce_sum(tf.square(values), 0)])
        by_channel = tf.reduce_sum(tf.reshape(columns, [2, -1, 3]), 1)
        return parsed["label"], tf.size(image) // 3, by_channel

    def added(labels, pixels, totals):
        return labels, tf.reduce_sum(pixels), tf.reduce_sum(totals, 0)

    records = tf.data.TFRecordDataset(tf.io.gfile.glob(pattern), buffer_size=8 << 20)
    return statistics(records.map(sums, AUTO).batch(256).map(added))


def statistics(batches):
    labels, pixels, totals = zip(*batches.prefetch(2).as_numpy_iterator(), strict=True)
    mean, square = np.sum(totals, 0, np.float64) / np.sum(pixels, dtype=np.int64)
    counts = np.bincount(np.concatenate(labels)).tolist()
    return {
        "counts": counts,
        "mean": list(mean / 255),
        "std": list((square - mean**2) ** 0.5 / 255),
    }


def epoch(batches):
    labels = []
    for images, batch_labels in batches:
        labels.append(batch_labels.numpy())
        last = images
    return {"counts": np.bincount(np.concatenate(labels)).tolist(), "std": float(np.std(last))}


def load(pattern):
    def prepare(serialized):
        parsed = tf.io.parse_single_example(serialized, FEATURES)
        values = tf.cast(tf.io.decode_raw(parsed["image_raw"], tf.uint8), tf.float32)
        padded = tf.image.resize_with_crop_or_pad(tf.reshape(values, [32, 32, 3]), 40, 40)
        moved = tf.image.random_flip_left_right(tf.image.random_crop(padded, [32, 32, 3]))
        lit = tf.image.random_contrast(tf.image.random_brightness(moved, 63), 0.2, 1.8)
        return tf.image.per_image_standardization(lit), parsed["label"]

    records = tf.data.TFRecordDataset(tf.io.gfile.glob(pattern)).shuffle(10_000)
    return epoch(records.map(prepare, AUTO).batch(100).prefetch(2))


def load_ours(dataset):
    """No peer, but it must be timed alike."""
    options = {"batch_size": 100, "shuffle": True, "augment": "cifar", "normalize": "per-image"}
    return epoch(recordsmith.tf.load(dataset, **options))


def load_photos(pattern):
    """The ImageNet recipe: only the crop is decoded, quickly, and scaled without antialiasing."""
    no_boxes = tf.zeros([1, 0, 4])

    def prepare(serialized):
        parsed = tf.io.parse_single_example(serialized, FEATURES)
        jpeg = parsed["image_raw"]
        corner, extent, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(jpeg),
            no_boxes,
            min_object_covered=0,
            area_range=[0.08, 1],
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.io.decode_and_crop_jpeg(jpeg, [corner[0], corner[1], extent[0], extent[1]], 3)
        scaled = tf.image.resize(crop, [224, 224])
        return tf.image.random_flip_left_right(scaled) / 255, parsed["label"]

    records = tf.data.TFRecordDataset(tf.io.gfile.glob(pattern)).shuffle(10_000)
    return epoch(records.map(prepare, AUTO).batch(64).prefetch(2))


def load_photos_ours(dataset):
    options = {"batch_size": 64, "shuffle": True, "augment": "imagenet", "normalize": "unit"}
    return epoch(recordsmith.tf.load(dataset, size=224, **options))


if __name__ == "__main__":
    recipes = pack_files, pack_cifar, reshard, verify, verify_files, load, load_ours
    recipes += load_photos, load_photos_ours, pack_loop, pack_loop_ours
    jobs = {job.__name__: job for job in recipes}
    started = time.perf_counter()
    answer = jobs[sys.argv[1]](*sys.argv[2:])
    seconds = time.perf_counter() - started
    if "sources" in answer:  # For benchmarks.agreement.
        Path(f"{sys.argv[3]}.json").write_text(json.dumps(answer.pop("sources")))
    print(json.dumps({"work_s": seconds, **answer}))
