"""Reads a split's serialized records, and fails if a shard has changed since `load` found it.

Local files are checked by graph operations alone. Python code in the graph would keep its iterator
from being saved, and the tf.data service from running it.
"""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import tensorflow as tf

from recordsmith import storage
from recordsmith.errors import DataError
from recordsmith.loading.random_access import CHANGED, OPEN_AGAIN, open_shards
from recordsmith.loading.split_info import SplitInfo
from recordsmith.text import to_bytes
from recordsmith.tf.distributing import Shuffle
from recordsmith.tf.tensors import Tensor, no_autograph

Share = dict[int, range]
"""A share has the numbers of the records that are read, by the number of their shard."""
ShardOpener = Callable[[Tensor], Any]
"""An opener takes a shard's number in the split, and gives a dataset of its serialized records."""

_FILES_AT_ONCE = 8
_LEAST_SHUFFLED = 16
_MOST_SHUFFLED = 10_000
_SHUFFLE_BYTES = 512 << 20
_GROUP_RECORDS = 64
_GROUP_BYTES = 4 << 20


def share_of(info: SplitInfo, index: int, workers: int) -> Share:
    """Return one worker's share, which is whole files if those come within 1% of an even share."""
    counts = info.counts
    by_file = [sum(counts[worker::workers]) for worker in range(workers)]
    if max(by_file) - min(by_file) <= max(1, max(by_file) // 100) and min(by_file):
        return {file: range(counts[file]) for file in range(index, len(counts), workers)}
    return every_nth(dict(enumerate(map(range, counts))), index, workers)


def every_nth(share: Share, index: int, count: int) -> Share:
    """Return every `count`th record of a share, counting on from one file to the next."""
    starts = accumulate(map(len, share.values()), initial=0)
    return {
        file: numbers[(index - start) % count :: count]
        for (file, numbers), start in zip(share.items(), starts, strict=False)
    }


def size_of(share: Share) -> int:
    return sum(map(len, share.values()))


def serialized_records(
    info: SplitInfo,
    share: Share,
    open_shard: ShardOpener,
    shuffle: Shuffle | None,
    shuffle_buffer: int | None,
) -> Any:
    step = max(numbers.step for numbers in share.values())

    @no_autograph
    def open_file(file: Tensor) -> Any:
        records, first = open_shard(file[0]), file[1]
        return records.shard(step, first) if step > 1 else records

    files = tf.data.Dataset.from_tensor_slices(
        tf.constant([(file, numbers.start) for file, numbers in share.items()], tf.int64)
    )
    if shuffle:
        # `interleave` hides the tf.data service's splits from a `shuffle` before it, and so each
        # worker would read every file. A `zip` between them keeps the splits.
        files = tf.data.Dataset.zip((shuffle.apply(files, len(share)),))
        records = files.interleave(open_file, min(_FILES_AT_ONCE, len(share)))
        # TensorFlow allocates the whole buffer. One spare place lets it read to the end.
        return shuffle.apply(records, min(shuffle_buffer or _buffer(info), size_of(share) + 1))
    return files.flat_map(open_file)


def _buffer(info: SplitInfo) -> int:
    """Return how many records to shuffle among: fewer where they are large."""
    return max(_LEAST_SHUFFLED, min(_MOST_SHUFFLED, _SHUFFLE_BYTES // _record_bytes(info)))


def shard_opener(info: SplitInfo, manifest_path: str | None) -> ShardOpener:
    if any(storage.is_url(file.path) for file in info.files):
        return _remote_opener(info)
    if manifest_path:
        return _manifest_opener(info, storage.absolute(manifest_path))
    return _fingerprint_opener(info)


def _record_bytes(info: SplitInfo) -> int:
    """Return about how much memory one serialized record takes."""
    if info.values_per_image and not info.image.holds_files:  # The files may be compressed.
        return int(info.values_per_image * tf.as_dtype(info.dtype).size)
    return max(1, sum(file.size for file in info.files) // max(1, sum(info.counts)))


def compression_type(compression: str) -> str:
    """Return TensorFlow's name for a compression. It would take lower case for no compression."""
    return "" if compression == "none" else compression.upper()


def _remote_opener(info: SplitInfo) -> ShardOpener:
    """Read through our own storage, since TensorFlow lacks most stores and our credentials."""
    shards = open_shards(info)

    def blocks(number: int) -> Iterator[list[bytes]]:
        for block in shards[number].blocks():
            yield [block.payload(index) for index in range(len(block.starts))]

    def open_shard(number: Tensor) -> Any:
        signature = tf.TensorSpec([None], tf.string)
        lists = tf.data.Dataset.from_generator(blocks, args=[number], output_signature=signature)
        return _counted(lists.unbatch(), info, number)

    return open_shard


def _manifest_opener(info: SplitInfo, manifest_path: str) -> ShardOpener:
    """Check the manifest before and after each shard: `pack` deletes it before it replaces any."""
    content = storage.read(manifest_path)
    if not all(file.listed and file.listed.sha256.encode() in content for file in info.files):
        raise DataError(f"{manifest_path} {CHANGED}", advice=OPEN_AGAIN)
    expected = _fingerprint([content])

    @no_autograph
    def check(path: Tensor) -> Tensor:
        with tf.control_dependencies([_require_same(tf.io.read_file(path), expected, path)]):
            return tf.constant(False)

    def open_shard(number: Tensor) -> Any:
        no_records = tf.data.Dataset.from_tensors(to_bytes(manifest_path)).filter(check)
        records = _counted(_local_records(info, number), info, number)
        return no_records.concatenate(records).concatenate(no_records)

    return open_shard


def _fingerprint_opener(info: SplitInfo) -> ShardOpener:
    """Read the shards once now, and compare each group of records before it is given."""
    size = max(1, min(_GROUP_RECORDS, _GROUP_BYTES // _record_bytes(info)))
    starts = [*accumulate((math.ceil(count / size) + 1 for count in info.counts), initial=0)]

    def groups(records: Any) -> Any:
        # A last group marks the end, so that a shard of another length also differs in a group.
        return records.batch(size).concatenate(tf.data.Dataset.from_tensors([b""]))

    with tf.init_scope():  # So that it is read now even where `load` is called in a tf.function.
        read = no_autograph(lambda n: groups(_counted(_local_records(info, n), info, n)))
        every_group = tf.data.Dataset.range(len(info.files)).flat_map(read)
        expected = (
            every_group.map(no_autograph(_fingerprint)).batch(starts[-1]).get_single_element()
        )

    def open_shard(number: Tensor) -> Any:
        first, end = tf.unstack(tf.gather(tf.constant(starts, tf.int64), [number, number + 1]))
        path = _paths(info)[number]

        @no_autograph
        def holds_records(index: Tensor, group: Tensor) -> Tensor:
            with tf.control_dependencies([_require_same(group, expected[index], path)]):
                return index < end - 1

        checked = groups(_local_records(info, number)).enumerate(first).filter(holds_records)
        return checked.map(no_autograph(lambda _, group: group)).unbatch()

    return open_shard


def _local_records(info: SplitInfo, number: Tensor) -> Any:
    kinds = tf.constant([compression_type(name) for name in info.compressions])
    return tf.data.TFRecordDataset(_paths(info)[number], kinds[number])


def _paths(info: SplitInfo) -> Tensor:
    return tf.constant([to_bytes(file.path) for file in info.files])


def _counted(records: Any, info: SplitInfo, number: Tensor) -> Any:
    """Make an error of a shard that TensorFlow would silently read short."""
    count = tf.constant(info.counts, tf.int64)[number]
    return records.apply(tf.data.experimental.assert_cardinality(count))


def _fingerprint(strings: Tensor) -> Tensor:
    return tf.bitcast(tf.fingerprint(tf.reshape(strings, [1, -1]))[0], tf.int64)


def _require_same(strings: Tensor, expected: Tensor, path: Tensor) -> Any:
    message = tf.strings.join([path, f" {CHANGED}. {OPEN_AGAIN}"])
    return tf.Assert(tf.equal(_fingerprint(strings), expected), [message])
