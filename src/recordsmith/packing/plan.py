"""Says which item goes into which shard, with digests by which a rerun knows that work again."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash

from recordsmith.dataset.known_images import KnownImage
from recordsmith.dataset.manifest import FORMAT_VERSION, Legend
from recordsmith.dataset.naming import Output
from recordsmith.images.pipeline import leaves_unchanged
from recordsmith.images.settings import ImageSettings
from recordsmith.options import DETECTION
from recordsmith.packing.options import PackOptions
from recordsmith.packing.record_sizes import RecordSizes
from recordsmith.packing.writing.batch import EncodeSettings, ItemBatch
from recordsmith.packing.writing.shard import ShardTask
from recordsmith.schema.stored import UNLABELLED, StoredSchema
from recordsmith.sources.source import Source
from recordsmith.sources.tree.cache import Cached
from recordsmith.sources.tree.files import Numbers
from recordsmith.version import __version__, installed_versions

if TYPE_CHECKING:
    from recordsmith.packing.splitting.groups import Groups
    from recordsmith.packing.updating.changes import Changes
    from recordsmith.packing.updating.lock_file import Lock

CODECS = ("numpy", "pillow", "simplejpeg", "imagecodecs", "cykooz.resizer", "isal", "pillow-heif")
"""The versions of these packages can change a shard's bytes."""

_BATCH_BYTES = 2 << 20
_BATCH_ITEMS = 256


class PlannedShard(NamedTuple):
    name: str
    split: str
    numbers: Numbers


@dataclass(frozen=True)
class Division:
    """The images to pack, their splits, and what a later pack must know of that."""

    source: Source
    splits: dict[str, Numbers]
    encode_settings: EncodeSettings
    groups: "Groups | None" = None
    changes: "Changes | None" = None
    """There are changes only if --like or --lock names an earlier pack."""
    exclusions: tuple[KnownImage, ...] = ()
    group_digests: dict[str, str] = field(default_factory=dict)
    lock_content: bytes | None = None
    cached: Cached | None = None
    """The search's encoded images serve only while the items and settings stay the same."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Plan:
    division: Division
    output: Output
    options: PackOptions
    all_items: ItemBatch
    compression: str
    shards: list[PlannedShard]
    sizes: RecordSizes
    legend: Legend | None
    lock: "Lock | None"
    is_in_place: bool
    """This pack is an update of the dataset at its own OUTPUT."""
    may_blacken: bool
    """The user chose 8 bits for dark 16-bit images, now or for the dataset of --like."""

    @property
    def source(self) -> Source:
        return self.division.source

    @property
    def splits(self) -> dict[str, Numbers]:
        return self.division.splits

    @property
    def is_copy(self) -> bool:
        return self.all_items.encode_settings.is_copy

    @property
    def image_settings(self) -> ImageSettings:
        return self.all_items.encode_settings.image

    @property
    def schema(self) -> StoredSchema:
        return self.all_items.encode_settings.schema

    @property
    def wanted(self) -> int:
        """Return how many images were found and not left out. Each is written or skipped."""
        return len(self.source.items) + len(self.source.rejected)

    @property
    def has_label_map(self) -> bool:
        """Return whether a label map is written, as it is for boxes whose classes have names."""
        source = self.source
        if not self.is_copy:
            return source.objects is not None
        has_boxes = source.records[0].origin.carried_task == DETECTION
        return has_boxes and bool(source.classes) and source.classes.get(0) in (None, "background")

    def is_labelled(self, split: str) -> bool:
        return bool((self.source.labels[self.splits[split]] != UNLABELLED).any())

    def expected_bytes(self, shard: PlannedShard) -> int:
        return int(self.sizes.each[shard.numbers].sum())

    def task(self, shard: PlannedShard, folder: str) -> ShardTask:
        batch = self.all_items.take(shard.numbers)
        settings = (self._versions, batch.encode_settings, self.compression, self._batch_size)
        identity = xxhash.xxh3_128(ascii((*settings, self.options.dali_index)).encode())
        for part in (batch.items.stamps(), batch.numbers.tobytes(), batch.labels.tobytes()):
            identity.update(part)
        _hash_features(identity, batch)
        return ShardTask(
            id=identity.hexdigest(),
            folder=folder,
            all_items=batch,
            compression=self.compression,
            batch_size=self._batch_size,
            with_index=self.options.dali_index,
        )

    @functools.cached_property
    def _batch_size(self) -> int:
        heaviest = max(self.sizes.usual, int(self.source.items.sizes().mean()))
        return max(1, min(_BATCH_ITEMS, _BATCH_BYTES // heaviest))

    @functools.cached_property
    def _versions(self) -> tuple[object, ...]:
        is_plain = leaves_unchanged(self.source.items.shape, self.image_settings)
        if is_plain and self.compression == "none":
            return FORMAT_VERSION, __version__
        return FORMAT_VERSION, __version__, *installed_versions(CODECS).values()

    def source_digest(self, content_sum: int) -> str:
        """Digest the images' contents, names, labels and splits, but no paths or times."""
        source = self.source
        digest = xxhash.xxh3_128(ascii((content_sum % 2**128, sorted(source.rejected))).encode())
        # Groups, earlier packs and exclusions can change the splits while the images stay.
        division = self.division
        has_more_inputs = division.groups or division.changes or division.exclusions or self.lock
        for name, numbers in (self.splits if has_more_inputs else source.splits).items():
            digest.update(name.encode() + numbers.astype("<i8").tobytes())
        digest.update(source.labels.astype("<i8").tobytes())
        for names in source.items.listing():
            digest.update(names)
        _hash_features(digest, self.all_items)
        return f"xxh3-128:{digest.hexdigest()}"


def _hash_features(digest: xxhash.xxh3_128, batch: ItemBatch) -> None:
    """Add a batch's features, boxes and mask values to the digest."""
    parts: list[Iterable[bytes]] = []
    for key, lists in batch.features.items():
        parts += [[key.encode()], lists.contents()]
    parts += [one.contents() for one in (batch.mask_values, batch.objects) if one]
    for content in chain(*parts):
        digest.update(content)


def training_items(splits: dict[str, Numbers], options: PackOptions) -> Numbers:
    """Return the items of all the folds, or else of train or whichever split comes first."""
    names = [name for name in options.fold_names if name in splits] or [next(iter(splits))]
    return np.concatenate([splits[name] for name in names])
