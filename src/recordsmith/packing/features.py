"""Plans which features the records of a pack get beside the image and its label."""

import numpy as np

from recordsmith.errors import UsageError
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
from recordsmith.text import to_bytes
from recordsmith.tfrecord.example import Kind


def plan_features(
    source: Source, preset: str, channels: int
) -> tuple[StoredSchema, dict[str, Lists]]:
    """Return the schema and the further features.

    One that records bring with them is left empty.
    """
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
    carried = _carried(source, bare, {key: lists.kind for key, lists in known.items()})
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


def _carried(source: Source, bare: StoredSchema, known: dict[str, Kind]) -> dict[str, Kind]:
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
