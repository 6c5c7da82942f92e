"""Builds the part of a report that describes the dataset without judging it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from recordsmith.dataset.samples import Sample, records_at, samples_at
from recordsmith.images.types import Array
from recordsmith.schema import feature_stats
from recordsmith.schema.describe import schema_json
from recordsmith.schema.lists import Lists
from recordsmith.schema.records import Record
from recordsmith.schema.schema import LabelListField, MaskField, NumbersField
from recordsmith.schema.stored import IGNORED
from recordsmith.text import Json, redacted
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import NO_LABEL
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import ClassCount, Report, SplitReport

_SAMPLES = 3
_TRIED_FOR_TYPICAL = 50
_BINS = 20
_BOX_SIZES = ("small", "medium", "large")
_BOX_AREAS = (32**2, 96**2)
"""COCO divides small, medium and large boxes at these areas in pixels."""


def summarise(evidence: Evidence, options: VerifyOptions) -> Report:
    def classes(splits: Sequence[str]) -> tuple[ClassCount, ...]:
        counts = [evidence.class_counts[split] for split in splits]
        names = evidence.classes.items()
        return tuple(ClassCount(n, name, sum(c[n] for c in counts)) for n, name in names)

    return Report(
        dataset=evidence.dataset.name,
        records=evidence.records,
        classes=classes(evidence.split_names),
        pixels=evidence.statistics(),
        splits={
            split: SplitReport(
                len(evidence.rows_of(split)), classes([split]), evidence.statistics(split)
            )
            for split in evidence.split_names
        },
        shapes=dict(evidence.shapes.most_common()),
        _details=_details(evidence, options),
        _evidence=evidence,
        _options=options,
    )


def _details(evidence: Evidence, options: VerifyOptions) -> Json:
    schema, table = evidence.schema, evidence.features
    described = schema_json(schema, _typical_record(evidence, options))
    if described["image"] and evidence.dtypes:
        described["image"]["dtype"] = evidence.dtypes.most_common(1)[0][0]
    own = {name: {"kind": kind} for name, kind in schema.stored.kinds.items()}
    first = evidence.places(*range(min(_SAMPLES, evidence.records)))
    return {
        "files": [
            {
                "path": redacted(f.file.path),
                "records": len(f.facts.rows),
                "bytes": f.file.size,
                "compression": f.compression,
            }
            for f in evidence.files
        ],
        **described,
        **_targets_json(evidence),
        "features": own if schema.is_ours else feature_stats.to_json(table.features),
        "feature_lists": feature_stats.to_json(table.feature_lists),
        "samples": [_sample_json(evidence, one) for one in samples_at(first, schema, options)],
    }


def _typical_record(evidence: Evidence, options: VerifyOptions) -> Record | None:
    """Return a record whose image has the commonest length, if the shape is not known."""
    if not evidence.lengths:
        return None
    ((usual, _),) = evidence.lengths.most_common(1)
    rows = range(0, evidence.records, 1 + evidence.records // _TRIED_FOR_TYPICAL)
    found = records_at(evidence.places(*rows), evidence.schema, options.byte_limit)
    return next((record for _, record in found if len(record.content) == usual), None)


def _sample_json(evidence: Evidence, sample: Sample) -> Json:
    pixels = None if sample.is_guess else sample.pixels
    return {
        "file": redacted(sample.place.file.path),
        "record": sample.place.record,
        "source": sample.source,
        "class": None if sample.target is None else evidence.in_words(sample.target),
        "shape": None if pixels is None else list(pixels.shape),
        "first_values": None if pixels is None else [str(value) for value in pixels.flat[:6]],
    }


def _targets_json(evidence: Evidence) -> Json:
    field, splits = evidence.schema.target, evidence.split_names
    labels, boxes = evidence.targets, evidence.boxes
    return {
        "labels_per_record": dict(_lengths(evidence)) if isinstance(field, LabelListField) else {},
        "targets": [*_numbers(evidence, field)] if isinstance(field, NumbersField) else [],
        "boxes": {s: _boxes(evidence, s, labels, boxes) for s in splits if labels and boxes},
        "masks": {s: _masks(evidence, s) for s in splits if isinstance(field, MaskField)},
    }


def _lengths(evidence: Evidence) -> Iterator[tuple[str, list[int]]]:
    """Yield each labelled split, with how many of its records have 0, 1, 2 and more labels."""
    for split in evidence.split_names:
        rows = evidence.rows_of(split)
        rows = rows[evidence.labels[rows] >= 0]
        if len(rows) and evidence.targets is not None:
            yield split, np.bincount(evidence.targets.lengths[rows]).tolist()


def _numbers(evidence: Evidence, field: NumbersField) -> Iterator[Json]:
    by_split = {split: evidence.numbers_of(split) for split in evidence.split_names}
    by_split = {split: numbers for split, numbers in by_split.items() if len(numbers)}
    for column, name in enumerate(field.names if by_split else ()):
        parts = {split: numbers[:, column] for split, numbers in by_split.items()}
        values = np.concatenate([*parts.values()])
        splits = {split: _statistics(part, values) for split, part in parts.items()}
        yield {"name": name, **_statistics(values, values), "splits": splits}


def _statistics(values: Array, whole: Array) -> Json:
    """Return statistics and a histogram of `values`, with equal bins over the range of `whole`."""
    steps = (values - whole.min()) / (np.ptp(whole) or 1) * _BINS
    bins = steps.astype(np.intp).clip(max=_BINS - 1)
    return {
        "records": len(values),
        "min": float(values.min()),
        "max": float(values.max()),
        "mean": float(values.mean()),
        "std": float(values.std()),
        "histogram": np.bincount(bins, minlength=_BINS).tolist(),
    }


def _boxes(evidence: Evidence, split: str, labels: Lists, boxes: Lists) -> Json:
    rows = evidence.rows_of(split)
    rows = rows[evidence.labels[rows] != NO_LABEL]
    labels, sizes = labels.take(rows), boxes.take(rows).values
    sizes = sizes[np.isfinite(sizes["height"])]
    areas = (sizes["height"].astype(np.float64) * sizes["width"]).round(1)
    by_size = np.bincount(np.searchsorted(_BOX_AREAS, areas, "right"), minlength=len(_BOX_SIZES))
    return {
        "boxes": len(labels.values),
        "images_without_boxes": int(np.count_nonzero(labels.lengths == 0)),
        "most_in_an_image": int(labels.lengths.max(initial=0)),
        "classes": _by_class(evidence, "boxes", Counter(labels.values.tolist())),
        "width": _spread(sizes["width"]),
        "height": _spread(sizes["height"]),
        **dict(zip(_BOX_SIZES, by_size.tolist(), strict=True)),
    }


def _spread(sides: Array) -> Json | None:
    if not len(sides):
        return None
    figures = {"min": sides.min(), "median": np.median(sides), "max": sides.max()}
    return {name: round(float(value), 2) for name, value in figures.items()}


def _masks(evidence: Evidence, split: str) -> Json:
    """Summarise a split's masks. Those of an unlabelled split are blank, and do not count."""
    pixels = Counter[int]()
    if not evidence.is_unlabelled(split):
        for facts in evidence.facts_of(split):
            pixels.update(facts.mask_pixels)
    return {
        "masks": int(np.count_nonzero(evidence.labels[evidence.rows_of(split)] >= 0)),
        "pixels": pixels.total(),
        "ignored": 0 if IGNORED in evidence.classes else pixels[IGNORED],
        "classes": _by_class(evidence, "pixels", pixels),
    }


def _by_class(evidence: Evidence, unit: str, counts: Mapping[int, int]) -> list[Json]:
    return [{"label": n, "name": name, unit: counts[n]} for n, name in evidence.classes.items()]
