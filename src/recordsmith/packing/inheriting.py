"""The options that a pack takes from --like, or from records among its sources."""

from collections.abc import Mapping
from typing import Any

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest, load_manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX, Output
from recordsmith.errors import UsageError
from recordsmith.options import ANNOTATED_TASKS
from recordsmith.packing.options import PackOptions
from recordsmith.schema.schema import Schema
from recordsmith.sources.joined_items import parts_of
from recordsmith.sources.source import Source
from recordsmith.text import listed

Keywords = Mapping[str, Any]

_DISPLACED = {
    "size": ("shorter_side",),
    "shorter_side": ("size", "fit"),
    "encoding": ("quality",),
    "schema": ("encoding", "quality", "channels", "dtype"),
    "channels": ("stack_channels",),
    "stack_channels": ("channels",),
    **dict.fromkeys(("group_column", "group_pattern", "group_similar"), ("split_by",)),
    "shards": ("shard_size",),
    "shard_size": ("shards",),
}
"""An option that is given takes the place of these too."""
_GEOMETRY = ("size", "fit", "shorter_side")
_ARRANGEMENT = (
    *("split", "split_by", "folds", "group_column", "group_pattern", "group_similar"),
    *("shuffle", "seed", "shards", "shard_size", "dali_index", "tfds"),
    *("only_classes", "take", "label_offset"),
    *("task", "label_column", "keep_columns", "label_pattern", "transpose"),
)
"""A manifest can be edited, and must not be able to ask for `overwrite`."""
_IMAGE_OPTIONS = (
    *_GEOMETRY,
    *("channels", "stack_channels", "dtype", "channels_first", "bgr"),
    *("encoding", "quality", "schema"),
)
_USUAL_CHANNELS = ("auto", "1", "3", "4")


def pack_options(keywords: Keywords) -> PackOptions:
    if keywords.get("schema") == "imagenet":  # It keeps a JPEG as "original" does.
        keywords = {"channels": 3, **keywords}
        keywords |= {"encoding": "jpeg"} if keywords.get("encoding") in (None, "original") else {}
    if keywords.get("task") in ANNOTATED_TASKS:
        keywords = {"encoding": "original", **keywords}
    return PackOptions(**keywords)


def _usable(options: Keywords) -> dict[str, Any]:
    """Two or five channels come of --stack-channels, or of the records themselves."""
    return {k: v for k, v in options.items() if k != "channels" or str(v) in _USUAL_CHANNELS}


def overridden(inherited: Keywords, given: Keywords) -> dict[str, Any]:
    new = [key for key in given if given[key] != inherited.get(key)]
    displaced = {other for key in new for other in _DISPLACED.get(key, ())}
    if "schema" in new and given["schema"] == "recordsmith":
        displaced -= set(_DISPLACED["schema"])
    return {**{key: value for key, value in inherited.items() if key not in displaced}, **given}


def options_of_like(manifest: Manifest | None, output: Output) -> dict[str, Any]:
    if manifest is None:
        return {}
    options = {
        key: value
        for key in _ARRANGEMENT
        if (value := manifest.arrangement.get(key)) is not None and value != []
    }
    options |= {"split": dict(options["split"])} if "split" in options else {}
    options |= {} if output.is_gzip else {"compression": manifest.compression}
    options |= {"on_error": "skip"} if manifest.skipped else {}
    options |= {"on_bad_box": "drop"} if manifest.bad_boxes else {}
    return options | _usable(manifest.image_options)


def offset_of_classes(options: PackOptions) -> int:
    """A manifest as --classes gives the labels as they were stored."""
    path = storage.locate(options.classes) if options.classes else ""
    entry = storage.info(path) if path.endswith(MANIFEST_SUFFIX) else None
    return load_manifest(path).label_offset if entry and entry.kind == "file" else 0


def are_all_records(source: Source) -> bool:
    return len(source.records) == len(parts_of(source.items))


def options_of_records(source: Source) -> dict[str, Any]:
    """Those by which no record changes, as far as the datasets agree."""
    tables, are_all = [one.options for one in source.records], are_all_records(source)
    agreed = {k: v for k, v in tables[0].items() if all(t.get(k) == v for t in tables)}
    if any(t.get(key) != tables[0].get(key) for t in tables for key in _GEOMETRY):
        agreed = {key: value for key, value in agreed.items() if key not in _GEOMETRY}
    if "encoding" not in agreed and any(t.get("encoding", "raw") != "raw" for t in tables):
        agreed = overridden(agreed, {"encoding": "original"})
    if not are_all and agreed.get("channels") == 1:  # The other images may be in colour.
        del agreed["channels"]
    if not are_all or "channels" not in agreed:
        agreed.pop("stack_channels", None)
    return _usable(agreed) | {key: tables[0][key] for key in ["label_offset"] if key in tables[0]}


def is_copied(source: Source, given: Keywords) -> bool:
    """Other people's records keep their own keys, unless they have to become ours."""
    if not are_all_records(source) or any(one.origin.settings for one in source.records):
        return False
    if source.mask_values or source.objects:  # They were asked for with --task.
        return False
    first = source.records[0]
    changes = {key for key in _IMAGE_OPTIONS if given.get(key)}
    if given.get("dtype") in (first.reading.get("dtype"), first.options.get("dtype")):
        changes.discard("dtype")
    return not changes and len({_layout(one.origin.schema) for one in source.records}) == 1


def _layout(schema: Schema) -> object:
    """Without the depth of one-hot labels, which are written anew for the joined classes."""
    label = schema.label and (*schema.label[:2], bool(schema.label.one_hot_depth))
    return schema.payload, schema.image, label


def check_taking_apart(source: Source, given: Keywords) -> None:
    origins = [one.origin for one in source.records]
    layouts = {_layout(origin.schema): origin.name for origin in origins}
    if len(layouts) > 1 and not any(origin.schema.image for origin in origins):
        raise UsageError(
            f"{listed(layouts.values())} store their labels differently, or not all have any. "
            "Records without images are copied whole, so they cannot be brought to one layout",
            advice="Pack them apart.",
        )
    for one in source.records:
        if one.obstacle:
            raise one.obstacle
    dtypes = {one.options.get("dtype", "uint8") for one in source.records}
    if len(dtypes) > 1 and "dtype" not in given:
        raise UsageError(
            f"the sources hold pixels of different types: {listed(sorted(dtypes))}",
            advice="Choose one with --dtype.",
        )
    counts = {one.options.get("channels") for one in source.records}
    stays = len(counts) == 1 and are_all_records(source) and "channels" not in given
    if (odd := odd_channels(source)) and not (stays or len(pack_options(given).stacked) == odd):
        raise UsageError(f"records of {odd} channels cannot be brought to another number of them")


def odd_channels(source: Source) -> int | None:
    counts = (one.options.get("channels") or 3 for one in source.records)
    return next((count for count in counts if str(count) not in _USUAL_CHANNELS), None)
