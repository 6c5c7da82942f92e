"""Verifies one dataset: it scans the files, judges the facts, and builds the report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.find_schema import find_schema, options_beside
from recordsmith.dataset.reading import Place
from recordsmith.errors import DataError, UsageError
from recordsmith.progress import step
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import Schema
from recordsmith.text import Json, redacted
from recordsmith.verifying.block_facts import MeasureSettings
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import OFFSET, FileFacts
from recordsmith.verifying.findings import Finding, RecordNames, Severity, Violation
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report
from recordsmith.verifying.rules import RULES, chosen_rules, find_violations, graded
from recordsmith.verifying.scan import ScanTask, scan_file
from recordsmith.verifying.summary import summarise
from recordsmith.workers import FEW_BYTES, open_pool

if TYPE_CHECKING:
    from recordsmith.findings_file import FindingRow

_MOST_FINDINGS = 20
"""A report holds this many for each rule and severity."""


def verify_dataset(
    dataset: DatasetFiles, options: VerifyOptions, accepted: Sequence["FindingRow"] = ()
) -> Report:
    """Verify one dataset. `accepted` holds the rows of the files of --accept."""
    # Whatever could be refused is tried before the long part.
    if options.tensorflow:
        import recordsmith.tf.crosscheck  # noqa: F401
    baseline = _baseline(dataset, options)
    schema = find_schema(dataset, options, options.byte_limit)
    evidence = Evidence(dataset, schema, _scan(dataset, schema, options), baseline)
    if options.tensorflow:
        _ask_tensorflow(evidence)
    found: Iterable[Violation] = find_violations(evidence, options)
    reviewed: list[Violation] = []
    if accepted:
        from recordsmith.verifying.accepting import sort_out

        found, reviewed = sort_out([*found], accepted, evidence, options)
    found = graded(found, evidence, options)
    is_listed = options.findings or options.html
    violations = [*found] if is_listed else []
    shown, counts = _capped(violations if is_listed else found)
    return replace(
        summarise(evidence, options),
        findings=tuple(_findings(shown, schema, options)),
        checked=_checked(evidence, options),
        _counts=counts,
        _shown=shown,
        _violations=violations,
        _reviewed=reviewed,
        _accepted=accepted,
    )


def _baseline(dataset: DatasetFiles, options: VerifyOptions) -> Json | None:
    if not options.baseline:
        if "label-shift" in options.failing:
            advice = "Add --baseline and the earlier dataset, its manifest or its --json report."
            raise UsageError("--fail-on label-shift has nothing to compare with", advice=advice)
        return None
    from recordsmith.verifying.baseline import find_baseline

    needs_records = "drift" not in options.ignored
    found = find_baseline(options.baseline, dataset.name, needs_records=needs_records)
    if not isinstance(found, DatasetFiles):
        return found
    schema = find_schema(found, options_beside(found, dataset, options), options.byte_limit)
    files = _scan(found, schema, replace(options, deep=False, fail_on=()), "Reading the baseline")
    if damaged := [file.file.path for file in files if file.is_damaged]:
        advice = "Restore it, or give what `recordsmith repair` saves of it."
        raise DataError(f"--baseline {found.name} is damaged", damaged[:20], advice)
    return summarise(Evidence(found, schema, files), options).to_json()


def _checked(evidence: Evidence, options: VerifyOptions) -> tuple[str, ...]:
    """Return the rules that ran, without those that had nothing to look at."""
    rules = chosen_rules(options, evidence.schema)
    rules = [rule for rule in rules if rule.name != "drift" or evidence.baseline]
    return tuple(r.name for r in rules if all(evidence.measure(m) is not None for m in r.measures))


def _scan(
    dataset: DatasetFiles, schema: Schema, options: VerifyOptions, step_name: str = "Verifying"
) -> list[FileFacts]:
    needed = dict.fromkeys(m for rule in chosen_rules(options, schema) for m in rule.measures)
    is_raw = schema.image and not schema.image.holds_files
    measures = tuple(measure for measure in needed if is_raw or not measure.only_raw)
    settings = MeasureSettings(schema, ClassTable(dataset.classes), options.max_pixels, measures)
    tasks = [
        ScanTask(file, file.absolute() if options.scheduler else file, settings, options.byte_limit)
        for file in dataset.files
    ]
    paths, size = [task.absolute.path for task in tasks], sum(file.size for file in dataset.files)
    with (
        step(options.progress, step_name, size) as advance,
        open_pool(
            options.workers,
            processes=size > FEW_BYTES and not any(map(storage.is_private, paths)),
            scheduler=options.scheduler,
            paths=list({storage.split(path)[0]: path for path in paths}.values()),
            packages=("numpy", "pillow", "simplejpeg", "imagecodecs"),
        ) as pool,
    ):
        return pool.run(scan_file, tasks, len(tasks), advance, [task.file.size for task in tasks])


def _ask_tensorflow(evidence: Evidence) -> None:
    from recordsmith.tf.crosscheck import objections

    schema, table = evidence.schema, evidence.features
    seen = {key: stats.kind for key, stats in table.features.items()}
    kinds = schema.stored.kinds if schema.is_ours else seen
    lists = {name: stats.kind for name, stats in table.feature_lists.items()}
    for scanned in evidence.files:
        if scanned.is_damaged:
            continue
        file, offsets = scanned.file, scanned.facts.rows[:, OFFSET].tolist()
        found = objections(file.path, scanned.compression, len(offsets), schema, kinds, lists)
        for rule, message, record in found:
            places = (Place(file, record, offsets[record]),) if record < len(offsets) else ()
            scanned.facts.violations.append(Violation(rule, message, places, file.path))


def _capped(
    violations: Iterable[Violation],
) -> tuple[list[Violation], dict[tuple[str, Severity], int]]:
    """Return the first few violations of each rule, errors first, and the full count of each."""
    shown, named, counts = [], set(), Counter[tuple[str, Severity]]()
    for violation in violations:
        kind = violation.rule, violation.severity or "error"
        counts[kind] += 1
        is_new_shard = RULES[violation.rule].is_about_shards and violation.path not in named
        if counts[kind] <= _MOST_FINDINGS or is_new_shard:
            shown.append(violation)
            named.add(violation.path)
    shown.sort(key=lambda violation: violation.severity != "error")
    return shown, dict(sorted(counts.items(), key=lambda item: item[0][1] != "error"))


def _findings(
    violations: list[Violation], schema: Schema, options: VerifyOptions
) -> Iterator[Finding]:
    sources = RecordNames((p for v in violations for p in v.readable_places), schema, options)
    for violation in violations:
        places = violation.places
        twins = f": {' and '.join(map(sources.described, places))}" if len(places) > 1 else ""
        yield Finding(
            rule=violation.rule,
            severity=violation.severity or "error",
            message=redacted(violation.message + twins),
            file=violation.path,
            record=places[0].record if places else None,
            offset=places[0].offset if places else None,
            source=sources.stored(places[0]) if places else None,
            twin=sources.name(places[1]) if len(places) > 1 else None,
        )
