"""Builds the part of a report that describes the dataset without judging it."""

from collections.abc import Sequence
from functools import partial

from recordsmith.dataset.samples import Sample, records_at, samples_at
from recordsmith.schema import feature_stats
from recordsmith.schema.describe import schema_json
from recordsmith.schema.records import Record
from recordsmith.text import Json, redacted
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import ClassCount, Report, SplitReport
from recordsmith.verifying.target_summary import targets_json

_SAMPLES = 3
_TRIED_FOR_TYPICAL = 50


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
        **targets_json(evidence),
        "features": own if schema.is_ours else feature_stats.to_json(table.features),
        "feature_lists": feature_stats.to_json(table.feature_lists),
        "samples": [*map(partial(_sample_json, evidence), samples_at(first, schema, options))],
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
