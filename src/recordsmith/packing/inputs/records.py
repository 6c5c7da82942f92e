"""Settles how TFRecords among the sources are packed: copied whole, or with which options."""

from typing import Any

from recordsmith.errors import UsageError
from recordsmith.packing.inputs.inheriting import overridden, with_usual_channels
from recordsmith.packing.options import DECLARED, USUAL_CHANNELS, Keywords, pack_options
from recordsmith.schema.schema import Schema
from recordsmith.sources.items.joined import parts_of
from recordsmith.sources.source import Source
from recordsmith.text import listed

_GEOMETRY_OPTIONS = ("size", "fit", "shorter_side")


def _are_all_records(source: Source) -> bool:
    return len(source.records) == len(parts_of(source.items))


def options_of_records(source: Source) -> dict[str, Any]:
    """Return the options by which no record changes, as far as the datasets agree."""
    tables, are_all = [one.options for one in source.records], _are_all_records(source)
    agreed = {k: v for k, v in tables[0].items() if all(t.get(k) == v for t in tables)}
    if any(t.get(key) != tables[0].get(key) for t in tables for key in _GEOMETRY_OPTIONS):
        agreed = {key: value for key, value in agreed.items() if key not in _GEOMETRY_OPTIONS}
    if "encoding" not in agreed and any(t.get("encoding", "raw") != "raw" for t in tables):
        agreed = overridden(agreed, {"encoding": "original"})
    if not are_all and agreed.get("channels") == 1:  # The other images may be in colour.
        del agreed["channels"]
    if not are_all or "channels" not in agreed:
        agreed.pop("stack_channels", None)
    if "label_offset" in tables[0]:
        agreed["label_offset"] = tables[0]["label_offset"]
    return with_usual_channels(agreed)


def one_hot_depth(source: Source) -> int | None:
    """Return the depth for copies of one-hot labels. It stays, unless the classes have changed."""
    first = source.records[0].origin.schema.label
    if not (first and first.one_hot_depth):
        return None
    if source.classes and any(one.classes != source.classes for one in source.records):
        return max(source.classes) + 1
    fields = (one.origin.schema.label for one in source.records)
    depths = [field.one_hot_depth or 0 for field in fields if field]
    return max(*depths, int(source.labels.max()) + 1)


def is_copied(source: Source, given: Keywords) -> bool:
    """Return whether the sources are other people's records that can be copied with their keys."""
    if not _are_all_records(source) or any(one.origin.settings for one in source.records):
        return False
    # Boxes and masks were asked for with --task.
    if source.mask_values or source.objects or given.get("rename_class"):
        return False
    first = source.records[0]
    changes = {name for name, one in DECLARED.items() if one.changes_images and given.get(name)}
    if given.get("dtype") in (first.reading.get("dtype"), first.options.get("dtype")):
        changes.discard("dtype")
    return not changes and len({_layout(one.origin.schema) for one in source.records}) == 1


def _layout(schema: Schema) -> object:
    """Return what schemas must share to be copied together. One-hot depths may differ."""
    field = schema.label
    label = field and (field.key, field.kind, bool(field.one_hot_depth))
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
    stays = len(counts) == 1 and _are_all_records(source) and "channels" not in given
    if (odd := odd_channels(source)) and not (stays or len(pack_options(given).stacked) == odd):
        raise UsageError(f"records of {odd} channels cannot be brought to another number of them")


def odd_channels(source: Source) -> int | None:
    """Return the records' number of channels if --channels cannot name it."""
    counts = (one.options.get("channels") or 3 for one in source.records)
    return next((count for count in counts if str(count) not in USUAL_CHANNELS), None)
