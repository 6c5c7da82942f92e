"""Writes the files by which `tfds.builder_from_directory` reads a dataset."""

import json
import re
from typing import Any, assert_never

from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError, UsageError
from recordsmith.options import DETECTION
from recordsmith.output.existing import tfds_names
from recordsmith.packing.plan import Plan
from recordsmith.packing.prescan import has_one_size
from recordsmith.schema.lists import Lists
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
    own_target,
)
from recordsmith.schema.stored import BOX_KEYS, StoredSchema
from recordsmith.workers import Pool

_FEATURES = "tensorflow_datasets.core.features"
_DTYPES = {"int64": "int64", "float": "float32", "bytes": "string"}
_MOST_CLASSES = 1_000_000


def check_plan(plan: Plan, pool: Pool) -> None:
    """Refuse, before any work, what TFDS could not read."""
    settings = plan.image_settings
    if plan.is_copy:
        task = plan.source.records[0].origin.carried_task
        option = f"--task {task}" if task else "--schema recordsmith"
        raise UsageError(
            "--tfds cannot describe other people's records that are copied whole",
            advice=f"Add {option}, which writes them as ours.",
        )
    if settings.encoding == "raw" and not has_one_size(pool, plan.source.items, settings):
        raise _mixed_sizes()
    for split in plan.splits:
        if split == "all" or not re.fullmatch(r"[\w-]+", split):
            raise UsageError(f"--tfds: TFDS cannot have a split called '{split}'")
    if re.search("[{}]", plan.output.stem + plan.output.extension):
        raise UsageError("--tfds: TFDS cannot read files with { or } in their name")
    if max(plan.source.classes, default=0) >= _MOST_CLASSES:
        raise UsageError("--tfds: the labels run too high to list", advice="Add --labels index.")
    for name in plan.source.classes.values():
        if not _fits_a_line(name):
            raise UsageError(f"--tfds: TFDS cannot keep the class name {name!r}")


def _fits_a_line(name: str) -> bool:
    """Return whether TFDS, which reads stripped lines of UTF-8, gets this class's name back."""
    return name == name.strip() and re.fullmatch("[^\r\n\ud800-\udfff]+", name) is not None


def _mixed_sizes() -> UsageError:
    return UsageError(
        "--tfds: TFDS cannot read raw images of different sizes",
        advice="Add --size, or --encoding original.",
    )


def metadata(manifest: Manifest, plan: Plan) -> dict[str, bytes]:
    if manifest.settings and manifest.settings.encoding == "raw" and None in manifest.shape:
        raise _mixed_sizes()  # A PNG can keep its orientation behind its pixels.
    if empty := [name for name, split in manifest.splits.items() if not split.records]:
        raise DataError(f"--tfds: all of {empty[0]} was skipped, and TFDS takes no empty split")
    classes = manifest.classes
    names = [classes.get(label, str(label)) for label in range(max(classes, default=-1) + 1)]
    documents = _dataset_info(manifest, plan.output), _features(manifest, plan, len(names))
    contents = [json.dumps(document, indent=1) + "\n" for document in documents]
    contents.append("".join(f"{name}\n" for name in names))
    return dict(zip(tfds_names(manifest.schema), map(str.encode, contents), strict=False))


def _dataset_info(manifest: Manifest, output: Output) -> dict[str, Any]:
    name = re.sub("[^a-z0-9]+", "_", output.stem.lower()).strip("_")
    return {
        "name": name if name[:1].isalpha() else f"dataset_{name}",
        "version": "1.0.0",
        "fileFormat": "tfrecord",
        "supervisedKeys": _supervised_keys(manifest.schema),
        "splits": [
            {
                "name": split_name,
                "shardLengths": [str(shard.records) for shard in split.shards],
                "numBytes": str(sum(shard.size for shard in split.shards)),
                "filepathTemplate": re.sub(
                    r"\d{5}-of-\d{5}$", "{SHARD_X_OF_Y}", split.shards[0].name
                ),
            }
            for split_name, split in manifest.splits.items()
        ],
    }


def _supervised_keys(schema: StoredSchema) -> dict[str, Any]:
    target: dict[str, Any] = {"featureKey": schema.target_key}
    if schema.task == DETECTION:
        corners = {key.rpartition("/")[2]: {"featureKey": key} for key in BOX_KEYS}
        target = {"dict": {"dict": {**corners, "labels": target}}}
    return {"tuple": {"items": [{"featureKey": schema.keys.image}, target]}}


def _features(manifest: Manifest, plan: Plan, classes: int) -> dict[str, Any]:
    assert manifest.settings
    schema = manifest.schema
    image = {"dtype": manifest.settings.dtype, "shape": _shape(*manifest.shape)}
    features = {
        **_annotation_features(schema),
        schema.target_key: _target(manifest, classes),
        **({schema.keys.pixels: _tensor("int64")} if schema.keys.pixels else {}),
        schema.keys.image: _feature("tensor_feature.Tensor", tensor={**image, "encoding": "bytes"})
        if manifest.settings.encoding == "raw"
        else _feature("image_feature.Image", image=image),
        **{key: _kept_column(plan.all_items.features[key]) for key in schema.features},
    }
    return _feature("features_dict.FeaturesDict", featuresDict={"features": features})


def _target(manifest: Manifest, classes: int) -> dict[str, Any]:
    label = _feature("class_label_feature.ClassLabel", classLabel={"numClasses": classes})
    match field := own_target(manifest.schema):
        case LabelField():
            return label
        case LabelListField() | BoxesField():
            return _feature("sequence_feature.Sequence", sequence={"feature": label, "length": -1})
        case NumbersField():
            is_whole = all(split.labelled for split in manifest.splits.values())
            return _tensor("float32", len(field.names) if is_whole else None)
        case MaskField():
            mask = {"dtype": "uint8", "shape": _shape(*manifest.shape[:2], 1)}
            return _feature("image_feature.Image", image=mask)
        case _:
            assert_never(field)


def _annotation_features(schema: StoredSchema) -> dict[str, Any]:
    """Describe for TFDS the lists that have a value for each box, or the format of the mask."""
    sides = [None] if schema.task == DETECTION else []
    return {key: _tensor(_DTYPES[kind], *sides) for key, kind in schema.target_kinds.items()}


def _kept_column(lists: Lists) -> dict[str, Any]:
    """Describe a kept column for TFDS, as a list if it has gaps, since TFDS has no defaults."""
    return _tensor(_DTYPES[lists.kind], *([] if (lists.lengths == 1).all() else [None]))


def _tensor(dtype: str, *sides: int | None) -> dict[str, Any]:
    return _feature("tensor_feature.Tensor", tensor={"dtype": dtype, "shape": _shape(*sides)})


def _shape(*sides: int | None) -> dict[str, list[int]]:
    return {"dimensions": [side or -1 for side in sides]} if sides else {}


def _feature(python_class: str, **content: Any) -> dict[str, Any]:
    return {"pythonClassName": f"{_FEATURES}.{python_class}", **content}
