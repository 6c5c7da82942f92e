"""Which item goes into which shard: a function of the source and the options alone."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash

from recordsmith.dataset.manifest import FORMAT_VERSION
from recordsmith.dataset.naming import Output
from recordsmith.errors import UsageError
from recordsmith.images.pipeline import leaves_unchanged
from recordsmith.options import DETECTION
from recordsmith.packing import prescan, record_sizes
from recordsmith.packing.encoding import EncodeSettings, ItemBatch
from recordsmith.packing.features import plan_features
from recordsmith.packing.inheriting import odd_channels
from recordsmith.packing.options import PackOptions
from recordsmith.packing.record_sizes import RecordSizes
from recordsmith.packing.shard import ShardTask
from recordsmith.packing.splitting.groups import Groups, find_groups
from recordsmith.packing.splitting.splits import make_splits, shuffled
from recordsmith.schema.lists import Lists
from recordsmith.schema.record import UNLABELLED
from recordsmith.schema.stored import StoredSchema
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.version import __version__, installed_versions
from recordsmith.workers import Pool

if TYPE_CHECKING:
    from recordsmith.packing.updating.like import Update

CODECS = ("numpy", "pillow", "simplejpeg", "imagecodecs", "cykooz.resizer", "isal", "pillow-heif")
"""The packages whose versions can change a shard's bytes."""

_BATCH_BYTES = 1 << 20
_BATCH_ITEMS = 256
_FAR_OFF = 4
"""Shards get equal numbers of records unless the usual size is wrong by this factor."""


class PlannedShard(NamedTuple):
    name: str
    split: str
    numbers: Numbers


@dataclass(frozen=True, kw_only=True)
class Plan:
    source: Source
    output: Output
    options: PackOptions
    encode_settings: EncodeSettings
    features: Mapping[str, Lists]
    compression: str
    groups: Groups | None
    update: "Update | None"
    """By --like."""
    splits: dict[str, Numbers]
    shards: list[PlannedShard]
    sizes: RecordSizes

    @property
    def wanted(self) -> int:
        """The images that were found and not left out: each is written or skipped."""
        return len(self.source.items) + len(self.source.rejected)

    @property
    def has_label_map(self) -> bool:
        """Other people's boxes that are copied whole get one too, if their classes have names."""
        source = self.source
        if not self.encode_settings.is_copy:
            return source.objects is not None
        has_boxes = source.records[0].origin.carried_task == DETECTION
        return has_boxes and bool(source.classes) and source.classes.get(0) in (None, "background")

    def is_labelled(self, split: str) -> bool:
        return bool((self.source.labels[self.splits[split]] != UNLABELLED).any())

    def expected_bytes(self, shard: PlannedShard) -> int:
        return int(self.sizes.each[shard.numbers].sum())

    def task(self, shard: PlannedShard, folder: str) -> ShardTask:
        batch = self.whole.take(shard.numbers)
        settings = (self._versions, self.encode_settings, self.compression, self._batch_size)
        identity = xxhash.xxh3_128(ascii((*settings, self.options.dali_index)).encode())
        for part in (batch.items.stamps(), batch.numbers.tobytes(), batch.labels.tobytes()):
            identity.update(part)
        _update(identity, batch)
        return ShardTask(
            id=identity.hexdigest(),
            folder=folder,
            whole=batch,
            compression=self.compression,
            batch_size=self._batch_size,
            with_index=self.options.dali_index,
        )

    @functools.cached_property
    def whole(self) -> ItemBatch:
        source, numbers = self.source, np.arange(len(self.source.items))
        return ItemBatch(
            source.items,
            numbers,
            source.labels,
            self.features,
            self.encode_settings,
            source.objects,
            source.mask_values,
        )

    @functools.cached_property
    def _batch_size(self) -> int:
        heaviest = max(self.sizes.usual, int(self.source.items.sizes().mean()))
        return max(1, min(_BATCH_ITEMS, _BATCH_BYTES // heaviest))

    @functools.cached_property
    def _versions(self) -> tuple[object, ...]:
        is_plain = leaves_unchanged(self.source.items.shape, self.encode_settings.settings)
        if is_plain and self.compression == "none":
            return FORMAT_VERSION, __version__
        return FORMAT_VERSION, __version__, *installed_versions(CODECS).values()

    def source_digest(self, content_sum: int) -> str:
        """Of the images' contents, names, labels and splits; not of where or when they were."""
        source = self.source
        digest = xxhash.xxh3_128(ascii((content_sum % 2**128, sorted(source.rejected))).encode())
        # Groups can change while the images stay, and then show only in the splits made of them.
        for name, numbers in (self.splits if self.groups or self.update else source.splits).items():
            digest.update(name.encode() + numbers.astype("<i8").tobytes())
        digest.update(source.labels.astype("<i8").tobytes())
        for names in source.items.listing():
            digest.update(names)
        _update(digest, self.whole)
        return f"xxh3-128:{digest.hexdigest()}"


def _update(digest: xxhash.xxh3_128, batch: ItemBatch) -> None:
    parts = [chain([key.encode()], lists.contents()) for key, lists in batch.features.items()]
    parts += [chain(batch.mask_values.contents())] if batch.mask_values else []
    for content in chain(*parts, batch.objects.contents() if batch.objects else ()):
        digest.update(content)


def training_items(splits: dict[str, Numbers], options: PackOptions) -> Numbers:
    """The items of all the folds; or of train, or of the split that comes first in its place."""
    names = [name for name in options.fold_names if name in splits] or [next(iter(splits))]
    return np.concatenate([splits[name] for name in names])


def make_plan(
    source: Source,
    output: Output,
    options: PackOptions,
    pool: Pool,
    like: Source | None = None,
    *,
    is_copy: bool = False,
) -> Plan:
    encode_settings = _encode_settings(source, options, pool, is_copy=is_copy)
    groups = find_groups(source, options, encode_settings, pool) if options.grouping else None
    splits, update = _splits(source, options, groups, like, pool)
    if amount := options.sample:
        from recordsmith.packing.splitting.sampling import NOT_SAMPLED, not_sampled

        rest = not_sampled(
            source, splits, amount, int(options.seed), update.is_old if update else None
        )
        source = replace(source, splits=splits).without(rest, NOT_SAMPLED, are_named=False)
        update = update and update.without(rest)
        splits = source.splits
    schema, features = (
        (StoredSchema(reading=source.records[0].reading), {})
        if is_copy
        else plan_features(source, options.schema, encode_settings.settings.channels)
    )
    if clashing := [name for name in splits if output.extension in name]:
        raise UsageError(
            f"the split {clashing[0]} cannot be told from {output.extension} in a name"
        )
    sizes = record_sizes.estimate(source.items, encode_settings)
    shards, train_records = [], len(training_items(splits, options))
    for split, numbers in splits.items():
        order = shuffled(numbers, int(options.seed)) if options.is_shuffled else numbers
        parts = _cut(order, train_records, sizes, options)
        for number, part in enumerate(parts):
            name = output.shard_name(split if len(splits) > 1 else None, number, len(parts))
            shards.append(PlannedShard(name, split, part))
    return Plan(
        source=source,
        output=output,
        options=options,
        encode_settings=encode_settings._replace(schema=schema),
        features=features,
        compression=options.compression_for(output),
        groups=groups,
        update=update,
        splits=splits,
        shards=shards,
        sizes=sizes,
    )


def _encode_settings(
    source: Source, options: PackOptions, pool: Pool, *, is_copy: bool
) -> EncodeSettings:
    channels = options.given_channels or odd_channels(source)
    channels = channels or (3 if is_copy else prescan.stored_channels(pool, source.items))
    is_one_hot = (
        is_copy and (label := source.records[0].origin.schema.label) and label.one_hot_depth
    )
    return EncodeSettings(
        options.settings(channels),
        options.max_pixels,
        options.byte_limit,
        is_copy=is_copy,
        one_hot_depth=_depth(source) if is_one_hot else None,
    )


def _depth(source: Source) -> int:
    """That of the records, unless the classes have changed."""
    if source.classes and any(one.classes != source.classes for one in source.records):
        return max(source.classes) + 1
    fields = (one.origin.schema.label for one in source.records)
    depths = [field.one_hot_depth or 0 for field in fields if field]
    return max(*depths, int(source.labels.max()) + 1)


def _splits(
    source: Source, options: PackOptions, groups: Groups | None, like: Source | None, pool: Pool
) -> tuple[dict[str, Numbers], "Update | None"]:
    find_twins = functools.partial(prescan.twin_groups, pool, source.items)
    if like is None:
        return make_splits(source, options, groups.numbers if groups else None, find_twins), None
    from recordsmith.packing.updating.like import keep_splits

    def group_numbers() -> Numbers:
        return groups.numbers if groups else find_twins(np.arange(len(source.items)))

    return keep_splits(like, source, options, group_numbers, pool)


def _cut(
    order: Numbers, train_records: int, sizes: RecordSizes, options: PackOptions
) -> list[Numbers]:
    """The items of each shard of one split."""
    records, each = len(order), sizes.each[order]

    def possible(count: int) -> int:
        return max(1, min(count, records, 99_999))

    if options.shards:
        return np.array_split(order, possible(int(options.shards * records / train_records + 0.5)))
    count = possible(-(-records * sizes.usual // options.shard_bytes))
    needed = possible(-(-int(each.sum()) // options.shard_bytes))
    if needed == count or record_sizes.is_within(_FAR_OFF, sizes.usual, each.mean()):
        return np.array_split(order, count)
    # A few records hold most of the bytes, and without a shuffle they may all lie together.
    shares = np.arange(1, needed) * (each.sum() / needed)
    parts = np.split(order, np.searchsorted(each.cumsum() - each / 2, shares))
    return [part for part in parts if len(part)]
