"""Makes a `tf.data.Dataset` of a split's serialized records, sharded and shuffled."""

from itertools import accumulate
from typing import Any, NamedTuple

import tensorflow as tf

from recordsmith.loading.split_info import SplitInfo
from recordsmith.tf.shards import ShardOpener, record_bytes
from recordsmith.tf.shuffling import Shuffle
from recordsmith.tf.tensors import Tensor, no_autograph

_FILES_AT_ONCE = 8
_LEAST_SHUFFLED = 16
_MOST_SHUFFLED = 10_000
_SHUFFLE_BYTES = 512 << 20


class Share(NamedTuple):
    """One worker reads every `step`th record of these files, beginning at `firsts`."""

    files: list[int]
    firsts: list[int]
    step: int
    records: int


def share_of(info: SplitInfo, index: int, workers: int) -> Share:
    """Return one worker's share, which is whole files if those come within 1% of an even share."""
    counts = info.counts
    by_file = [sum(counts[worker::workers]) for worker in range(workers)]
    if max(by_file) - min(by_file) <= max(1, max(by_file) // 100) and min(by_file):
        files = list(range(index, len(counts), workers))
        return Share(files, [0] * len(files), 1, by_file[index])
    # Whole files would leave some workers short, so each reads all and keeps its own records.
    firsts = [(index - start) % workers for start in accumulate(counts[:-1], initial=0)]
    return Share(list(range(len(counts))), firsts, workers, len(range(index, sum(counts), workers)))


def serialized_records(
    info: SplitInfo,
    share: Share,
    open_shard: ShardOpener,
    shuffle: Shuffle | None,
    shuffle_buffer: int | None,
) -> Any:
    @no_autograph
    def open_file(file: Tensor) -> Any:
        records, first = open_shard(file[0]), file[1]
        return records.shard(share.step, first) if share.step > 1 else records

    files = tf.data.Dataset.from_tensor_slices(
        tf.constant(list(zip(share.files, share.firsts, strict=True)), tf.int64)
    )
    if shuffle:
        # `interleave` hides the tf.data service's splits from a `shuffle` before it, and so each
        # worker would read every file. A `zip` between them keeps the splits.
        files = tf.data.Dataset.zip((shuffle.apply(files, len(share.files)),))
        records = files.interleave(open_file, min(_FILES_AT_ONCE, len(share.files)))
        # TensorFlow allocates the whole buffer. One spare place lets it read to the end.
        return shuffle.apply(records, min(shuffle_buffer or _buffer(info), share.records + 1))
    return files.flat_map(open_file)


def _buffer(info: SplitInfo) -> int:
    """Return how many records to shuffle among: fewer where they are large."""
    return max(_LEAST_SHUFFLED, min(_MOST_SHUFFLED, _SHUFFLE_BYTES // record_bytes(info)))
