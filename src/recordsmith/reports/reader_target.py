"""The lines of a generated reader that give a record's target, as the loaders do."""

from typing import assert_never

from recordsmith.inspecting.job import Inspection
from recordsmith.schema.feature_stats import FeatureStats
from recordsmith.schema.record import UNLABELLED
from recordsmith.schema.schema import (
    BoxesField,
    ImageField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
)


def target_lines(inspection: Inspection, image: ImageField) -> list[str]:
    match field := inspection._schema.target:
        case LabelField():
            return _label_lines(field, inspection._table.features[field.key])
        case LabelListField():
            depth = max(inspection.classes, default=-1) + 1
            return [
                f"each = tf.one_hot(record[{field.key!a}].values, {depth})",
                "return image, tf.minimum(tf.reduce_sum(each, axis=0), 1)  # Multi-hot.",
            ]
        case NumbersField():
            count = len(field.names)
            return [
                f"target = record[{field.key!a}].values",
                f"missing = tf.fill([{count} - tf.size(target)], float('nan'))  # If it has none.",
                f"return image, tf.ensure_shape(tf.concat([target, missing], 0), [{count}])",
            ]
        case BoxesField() | MaskField() | None:
            return [f"return {{**record, {image.key!a}: image}}"]
        case _:
            assert_never(field)


def _label_lines(field: LabelField, stats: FeatureStats) -> list[str]:
    value = f"record[{field.key!a}]"
    if field.one_hot_depth:
        label = f"tf.where(tf.reduce_max({value}) > 0, tf.argmax({value}), {UNLABELLED})"
    elif stats.counts.most > 1 or field.kind in ("int64", "unset"):
        label = value
    else:
        label = f"LABELS.lookup({value})" if field.is_text else f"tf.cast({value}, tf.int64)"
    return [f"return image, {label}"]
