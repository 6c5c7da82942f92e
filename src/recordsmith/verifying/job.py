"""`verify`, for one dataset: scan, judge, report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from recordsmith import storage
from recordsmith.dataset.fetch import Place
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.inference import find_schema
from recordsmith.dataset.samples import Sample, items_at, samples_at
from recordsmith.schema import feature_stats
from recordsmith.schema.describe import image_json
from recordsmith.schema.guess_shape import KnownSizes
from recordsmith.schema.record import FEATURE_KINDS
from recordsmith.schema.schema import Schema
from recordsmith.text import redacted
from recordsmith.verifying import rules
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import FileFacts
from recordsmith.verifying.findings import Finding, Violation, capped
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import ClassCount, Report, SplitReport
from recordsmith.verifying.scan import ScanTask, scan_file
from recordsmith.workers import ProgressCounter, open_pool

_FEW_BYTES = 4 << 20
"""Threads finish so little before worker processes would have started."""
_SAMPLES = 3


def verify_dataset(dataset: DatasetFiles, options: VerifyOptions) -> Report:
    # Whatever could be refused is tried before the long part.
    if options.tensorflow:
        import recordsmith.tf.crosscheck  # noqa: F401
    if options.baseline:
        from recordsmith.verifying.rules import drift

        baseline = drift.load_baseline(options.baseline, dataset.name)
    schema = find_schema(dataset, options, options.byte_limit)
    evidence = Evidence(dataset, schema, _scan(dataset, schema, options))
    report = _summarise(evidence, options)
    violations = list(rules.judge(evidence, options))
    if options.tensorflow:
        violations += _tensorflow_objections(evidence)
    if options.baseline:
        violations += drift.drift(baseline, report.to_json())
    findings, counts = capped(violations, options.failing, options.ignored)
    return replace(report, findings=_with_sources(findings, schema, options), _counts=counts)


def _scan(dataset: DatasetFiles, schema: Schema, options: VerifyOptions) -> list[FileFacts]:
    files = dataset.files
    if options.scheduler:  # A cluster's workers have another working folder.
        files = tuple(
            file._replace(
                path=storage.absolute(file.path),
                index_path=file.index_path and storage.absolute(file.index_path),
            )
            for file in files
        )
    size = sum(file.size for file in files)
    tasks = (ScanTask(file, schema, options.max_pixels, options.byte_limit) for file in files)
    with open_pool(
        options.workers,
        processes=size > _FEW_BYTES and not any(storage.is_private(file.path) for file in files),
        scheduler=options.scheduler,
        paths=list({storage.split(file.path)[0]: file.path for file in files}.values()),
        packages=("numpy", "pillow", "simplejpeg", "imagecodecs"),
    ) as pool:
        scanned = pool.run(
            scan_file, tasks, len(files), ProgressCounter(options.progress, size).advance
        )
    return [facts._replace(file=file) for facts, file in zip(scanned, dataset.files, strict=True)]


def _tensorflow_objections(evidence: Evidence) -> Iterator[Violation]:
    from recordsmith.tf.crosscheck import objections

    table = evidence.features
    kinds = {name: facts.kind for name, facts in table.features.items()}
    kinds = FEATURE_KINDS if evidence.schema.is_ours else kinds
    lists = {name: facts.kind for name, facts in table.feature_lists.items()}
    first_row = 0
    for file, facts, compression, _, is_damaged in evidence.files:
        count = len(facts.rows)
        found = (
            ()
            if is_damaged
            else objections(file.path, compression, count, evidence.schema, kinds, lists)
        )
        for rule, message, record in found:
            places = (evidence.place(first_row + record),) if record < count else ()
            yield Violation(rule, message, file.path, places)
        first_row += count


def _summarise(evidence: Evidence, options: VerifyOptions) -> Report:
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
    )


def _details(evidence: Evidence, options: VerifyOptions) -> dict[str, Any]:
    schema, table = evidence.schema, evidence.features
    first = {evidence.place(row): row for row in range(min(_SAMPLES, evidence.records))}
    samples, extent = [], None
    for sample in samples_at(first, schema, options.max_pixels, options.byte_limit):
        samples.append(
            _sample_json(sample, evidence.class_name(evidence.labels[first[sample.place]]))
        )
        extent = extent or sample.item.extent
    for usual, _ in evidence.lengths.most_common(1):
        extent = extent if extent and extent.size == usual else KnownSizes(usual, schema.dtype)
    image = image_json(schema, extent)
    if image and evidence.dtypes:
        image["dtype"] = evidence.dtypes.most_common(1)[0][0]
    own = {name: {"kind": kind} for name, kind in FEATURE_KINDS.items()}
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
        "payload": schema.payload,
        "image": image,
        "label": schema.label_key and {"key": schema.label_key},
        "features": own if schema.is_ours else feature_stats.to_json(table.features),
        "feature_lists": feature_stats.to_json(table.feature_lists),
        "samples": samples,
    }


def _sample_json(sample: Sample, class_name: str) -> dict[str, Any]:
    pixels = None if sample.is_guess else sample.pixels
    return {
        "file": redacted(sample.place.file.path),
        "record": sample.place.record,
        "source": sample.item.source,
        "class": None if sample.item.label is None else class_name,
        "shape": None if pixels is None else list(pixels.shape),
        "first_values": None if pixels is None else [str(v) for v in pixels.reshape(-1)[:6]],
    }


def _with_sources(
    findings: list[Finding], schema: Schema, options: VerifyOptions
) -> tuple[Finding, ...]:
    """Names are read again for the few records concerned, and not kept for all."""
    intact = (f for f in findings if f.rule not in ("corrupt", "truncated") and schema.source_key)
    places = {place for finding in intact for place in finding._places}
    sources = {p: item.source for p, item in items_at(places, schema, options.byte_limit)}

    def name(place: Place) -> str:
        return sources.get(place) or f"{redacted(place.file.path)} record {place.record}"

    def completed(finding: Finding) -> Finding:
        twins = f": {' and '.join(map(name, finding._places))}" if len(finding._places) > 1 else ""
        source = sources.get(finding._places[0]) if finding._places else None
        return replace(finding, message=redacted(finding.message + twins), source=source)

    return tuple(map(completed, findings))
