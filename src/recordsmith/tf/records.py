"""A split's serialized records as a `tf.data.Dataset`: sharded among workers, and shuffled."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import tensorflow as tf

from recordsmith import storage
from recordsmith.dataset.reading import FileReader
from recordsmith.loading.options import ANY_SIZE
from recordsmith.loading.split_info import SplitInfo
from recordsmith.text import to_bytes
from recordsmith.tf.tensors import Tensor, no_autograph

_FILES_AT_ONCE = 8
_LEAST_SHUFFLED = 16
_MOST_SHUFFLED = 10_000
_SHUFFLE_BYTES = 512 << 20


class Share(NamedTuple):
    """What one worker reads: of each of these files, every `step`th record from its `firsts`."""

    files: list[int]
    firsts: list[int]
    step: int
    records: int


def share_of(info: SplitInfo, index: int, workers: int) -> Share:
    """Whole files, if those come within 1% of an even share."""
    counts = info.counts
    by_file = [sum(counts[worker::workers]) for worker in range(workers)]
    if max(by_file) - min(by_file) <= max(1, max(by_file) // 100) and min(by_file):
        files = list(range(index, len(counts), workers))
        return Share(files, [0] * len(files), 1, by_file[index])
    # Whole files would leave some workers short, so each reads all and keeps its own records.
    firsts = [(index - start) % workers for start in accumulate(counts[:-1], initial=0)]
    return Share(list(range(len(counts))), firsts, workers, len(range(index, sum(counts), workers)))


def serialized_records(
    info: SplitInfo, share: Share, *, shuffle: bool, shuffle_buffer: int | None, seed: int | None
) -> Any:
    @no_autograph
    def open_file(file: Tensor) -> Any:
        number, first = file[0], file[1]
        # This makes an error of a shard that TensorFlow would silently read short.
        count = tf.constant(info.counts, tf.int64)[number]
        records = _file_records(info, number).apply(tf.data.experimental.assert_cardinality(count))
        return records.shard(share.step, first) if share.step > 1 else records

    files = tf.data.Dataset.from_tensor_slices(
        tf.constant(list(zip(share.files, share.firsts, strict=True)), tf.int64)
    )
    if shuffle:
        # `interleave` hides the tf.data service's splits from a `shuffle` before it, and so each
        # worker would read every file. A `zip` between them keeps the splits.
        files = tf.data.Dataset.zip((files.shuffle(len(share.files), seed),))
        records = files.interleave(open_file, min(_FILES_AT_ONCE, len(share.files)))
        return records.shuffle(shuffle_buffer or _buffer(info), seed)
    return files.flat_map(open_file)


def _buffer(info: SplitInfo) -> int:
    """How many records to shuffle among: fewer where they are large."""
    size = sum(file.size for file in info.files) / max(1, sum(info.counts))
    if info.values_per_image and not info.image.holds_files:  # The files may be compressed.
        size = info.values_per_image * tf.as_dtype(info.dtype).size
    return max(_LEAST_SHUFFLED, min(_MOST_SHUFFLED, int(_SHUFFLE_BYTES / max(1, size))))


def _file_records(info: SplitInfo, number: Tensor) -> Any:
    files = info.files
    if not any(storage.is_url(file.path) for file in files):
        paths = tf.constant([to_bytes(file.path) for file in files])
        kinds = tf.constant([compression_type(name) for name in info.compressions])
        return tf.data.TFRecordDataset(paths[number], kinds[number])

    # TensorFlow has no file system for most stores, and would not share our credentials.
    def blocks(chosen: int) -> Iterator[list[bytes]]:
        for block in FileReader(files[chosen], ANY_SIZE).sound_blocks():
            yield [block.payload(index) for index in range(len(block.starts))]

    signature = tf.TensorSpec([None], tf.string)
    return tf.data.Dataset.from_generator(
        blocks, args=[number], output_signature=signature
    ).unbatch()


def compression_type(compression: str) -> str:
    """TensorFlow takes a name in lower case for no compression at all."""
    return "" if compression == "none" else compression.upper()
