"""Makes the `Plan`, with its features and shards. It depends on the source and options alone."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xxhash

from recordsmith.dataset.naming import Output
from recordsmith.errors import UsageError
from recordsmith.images.pipeline import are_mostly_dark
from recordsmith.packing import prescan, record_sizes
from recordsmith.packing.inputs.listing import Listing
from recordsmith.packing.inputs.records import odd_channels, one_hot_depth
from recordsmith.packing.options import PackOptions
from recordsmith.packing.plan import (
    Division,
    Plan,
    PlannedShard,
    training_items,
)
from recordsmith.packing.record_sizes import RecordSizes
from recordsmith.packing.writing.batch import EncodeSettings, ItemBatch
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import (
    CLASS_TEXT_KEY,
    COLOUR_SPACE_KEY,
    IGNORED,
    OBJECT_TEXT_KEY,
    SOURCE_ID_KEY,
    StoredSchema,
)
from recordsmith.sources.objects import Objects
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import to_bytes
from recordsmith.tfrecord.example import Kind
from recordsmith.workers import Pool

_FAR_OFF = 4
"""Shards get equal numbers of records unless the usual size is wrong by this factor."""


def make_plan(listing: Listing, output: Output, pool: Pool) -> Plan:
    options, is_copy = listing.options, listing.is_copy
    division = _division(listing, pool)
    source, splits, encode_settings = division.source, division.splits, division.encode_settings
    if is_copy:
        schema, features = StoredSchema(reading=source.records[0].reading), dict[str, Lists]()
    else:
        schema, features = _features(source, options.schema, encode_settings.image.channels)
    if clashing := [name for name in splits if output.extension in name]:
        raise UsageError(
            f"the split {clashing[0]} cannot be told from {output.extension} in a name"
        )
    all_items = ItemBatch(
        source.items,
        np.arange(len(source.items)),
        source.labels,
        features,
        encode_settings._replace(schema=schema),
        source.objects,
        source.mask_values,
        division.cached,
    )
    sizes = record_sizes.estimate(all_items)
    return Plan(
        division=division,
        output=output,
        options=options,
        all_items=all_items,
        compression=options.compression_for(output),
        shards=[*_shards(splits, sizes, output, options)],
        sizes=sizes,
        legend=listing.legend,
        lock=listing.lock,
        is_in_place=listing.is_in_place,
        may_blacken=_may_blacken(listing),
    )


def _may_blacken(listing: Listing) -> bool:
    old = listing.like_manifest
    return "dtype" in listing.given or bool(old and are_mostly_dark(old.conversions))


def _encode_settings(listing: Listing, pool: Pool, source: Source) -> EncodeSettings:
    options, is_copy = listing.options, listing.is_copy
    channels = options.given_channels or odd_channels(source) or source.bands
    channels = channels or (3 if is_copy else prescan.stored_channels(pool, source.items))
    return EncodeSettings(
        options.settings(channels),
        options.max_pixels,
        options.byte_limit,
        is_copy=is_copy,
        one_hot_depth=one_hot_depth(source) if is_copy else None,
    )


def _division(listing: Listing, pool: Pool) -> Division:
    source, options = listing.source, listing.options
    settings_for = partial(_encode_settings, listing, pool)
    if options.new_splits or options.sample or listing.excluded or listing.like or listing.lock:
        from recordsmith.packing.dividing import divide  # A plain pack starts sooner without it.

        return divide(listing, settings_for, pool)
    return Division(source, source.splits, settings_for(source))


def _shards(
    splits: dict[str, Numbers], sizes: RecordSizes, output: Output, options: PackOptions
) -> Iterator[PlannedShard]:
    train_records = len(training_items(splits, options))
    for split, numbers in splits.items():
        order = _shuffled(numbers, int(options.seed)) if options.is_shuffled else numbers
        parts = _cut(order, train_records, sizes, options)
        for number, part in enumerate(parts):
            name = output.shard_name(split if len(splits) > 1 else None, number, len(parts))
            yield PlannedShard(name, split, part)


def _cut(
    order: Numbers, train_records: int, sizes: RecordSizes, options: PackOptions
) -> list[Numbers]:
    """Divide the items of one split among its shards."""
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


def _shuffled(numbers: Numbers, seed: int) -> Numbers:
    """Shuffle by SplitMix64 of each position, since NumPy's shuffle may change between releases."""
    keys = np.arange(len(numbers), dtype=np.uint64) + np.uint64(xxhash.xxh3_64_intdigest(b"", seed))
    keys *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return numbers[np.argsort(keys)]


def _features(source: Source, preset: str, channels: int) -> tuple[StoredSchema, dict[str, Lists]]:
    """Return the schema and the further features. Those that records carry are left empty."""
    bare = StoredSchema(source.task, preset, source.target_names)
    known = source.features | (_imagenet_features(source, channels) if preset == "imagenet" else {})
    if source.objects:
        known = {SOURCE_ID_KEY: _source_ids(source.objects)} | known
    if source.mask_values and (last := max(source.class_table(), default=0)) >= IGNORED:
        raise UsageError(
            f"the class '{source.class_table()[last]}' would get the label {last}, "
            f"and a mask has room for 0 to {IGNORED - 1}",
            advice="Give --labels index to count the classes from 0, or keep fewer of them with "
            "--only-classes.",
        )
    if taken := [key for key in known if key in bare.own_kinds]:
        raise UsageError(
            f"--keep-columns: every record has a feature '{taken[0]}' of its own",
            advice="Rename the column in the table.",
        )
    carried = _carried_kinds(source, bare, {key: lists.kind for key, lists in known.items()})
    features = known | {
        key: Lists.empty(kind, len(source.items))
        for key, kind in carried.items()
        if key not in known
    }
    schema = bare._replace(
        features={key: lists.kind for key, lists in features.items()},
        scalars=tuple(key for key, lists in features.items() if _is_scalar(source, key, lists)),
    )
    target = {} if source.target is None else {schema.target_key: source.target}
    if source.objects and source.target:
        target[OBJECT_TEXT_KEY] = _class_texts(source, source.target)
    return schema, target | features


def _source_ids(objects: Objects) -> Lists:
    """Return the source's own ids if they are distinct and fit EfficientDet's float32, or count."""
    ids = objects.images["id"]
    if ids.min() < 0 or ids.max() >= 2**24 or len(np.unique(ids)) < len(ids):
        ids = np.arange(1, len(ids) + 1)
    return Lists.of_lengths("bytes", [b"%d" % n for n in ids.tolist()], np.ones(len(ids)))


def _class_texts(source: Source, labels: Lists) -> Lists:
    present, table = source.present_labels(), source.class_table()
    names = np.array([to_bytes(table.get(n, str(n))) for n in present.tolist()], object)
    return Lists("bytes", names[np.searchsorted(present, labels.values)], labels.bounds)


def _carried_kinds(source: Source, bare: StoredSchema, known: dict[str, Kind]) -> dict[str, Kind]:
    carried: dict[str, Kind] = {}
    for origin in (records.origin for records in source.records):
        name = origin.name
        for key, kind in origin.carried.items():
            if key == origin.schema.source_key == bare.keys.source:
                continue
            if key in bare.own_kinds:
                raise UsageError(
                    f"{name} has a feature '{key}', which would be lost to ours of that name",
                    advice="Alone and without options that change images, it is copied whole.",
                )
            if (other := known.get(key) or carried.get(key) or kind) != kind:
                raise UsageError(f"the feature '{key}' is {kind} in {name}, and {other} elsewhere")
            carried[key] = kind
    return carried


def _is_scalar(source: Source, key: str, lists: Lists) -> bool:
    origins = (records.origin for records in source.records)
    are_single = all(key in one.schema.stored.scalars for one in origins if key in one.carried)
    return are_single and bool((lists.lengths <= 1).all())


def _imagenet_features(source: Source, channels: int) -> dict[str, Lists]:
    count = len(source.items)
    colours = np.full(count, b"RGB" if channels == 3 else b"GRAYSCALE", object)
    features = {COLOUR_SPACE_KEY: Lists.of_lengths("bytes", colours, np.ones(count))}
    if len(source.present_labels()):
        has_one = source.labels >= 0
        labels = source.target or Lists.of_lengths("int64", source.labels[has_one], has_one)
        features[CLASS_TEXT_KEY] = _class_texts(source, labels)
    return features
