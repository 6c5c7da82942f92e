"""Writes one shard into the staging folder. This is the task that every kind of worker runs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from recordsmith import storage
from recordsmith.output.staged import RECEIPT_SUFFIX, Staged, stage
from recordsmith.packing.writing.batch import ItemBatch, batch_places
from recordsmith.packing.writing.encoding import HELD_BYTES, encode_all
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.tfrecord.framing import dali_index
from recordsmith.workers import TaskContext


@dataclass(frozen=True, kw_only=True)
class ShardTask:
    id: str
    """The id differs whenever the shard's bytes could."""
    folder: str
    all_items: ItemBatch
    compression: str
    batch_size: int
    with_index: bool

    def batches(self) -> Iterator[ItemBatch]:
        sizes = self.all_items.items.sizes()
        return map(self.all_items.take, batch_places(sizes, self.batch_size, HELD_BYTES))


class Receipt(NamedTuple):
    """Written only after its shard is safely stored, so a rerun can rely on it."""

    shard: Staged
    dali_index: Staged | None
    stats: EncodeStats

    @property
    def files(self) -> list[Staged]:
        return [self.shard, self.dali_index] if self.dali_index else [self.shard]

    def to_bytes(self) -> bytes:
        return json.dumps([self.shard, self.dali_index, vars(self.stats)]).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Receipt":
        shard, index, stats = json.loads(content)
        return cls(Staged(*shard), index and Staged(*index), EncodeStats.from_json(stats))


def write_shard(task: ShardTask, context: TaskContext) -> Receipt:
    stats, lengths = EncodeStats(), []

    def chunks() -> Iterator[bytes]:
        for encoded in encode_all(task.batches(), context):
            yield encoded.data
            stats.add(encoded.stats)
            if task.with_index:
                lengths.extend(encoded.lengths)
            context.advance(encoded.stats.records + len(encoded.stats.skipped))

    shard = stage(task.folder, chunks(), task.compression)
    index = stage(task.folder, [dali_index(lengths)]) if task.with_index else None
    receipt = Receipt(shard, index, stats)
    storage.write(storage.join(task.folder, task.id + RECEIPT_SUFFIX), receipt.to_bytes())
    return receipt
