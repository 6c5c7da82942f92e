"""Checks the dataset against what the user said that it must be."""

from collections.abc import Iterator

from recordsmith.options import Shape
from recordsmith.text import counted, dimensions, listed
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.options import VerifyOptions


def unmet(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for message in _complaints(evidence, options):
        yield Violation("expectation", message)


def _complaints(evidence: Evidence, options: VerifyOptions) -> Iterator[str]:
    if (wanted := options.expect_records) not in (None, evidence.records):
        yield f"{counted(evidence.records, 'record')}, and --expect-records is {wanted:,}"
    classes = len({label for counts in evidence.class_counts.values() for label in counts})
    if (wanted := options.expect_classes) not in (None, classes):
        yield f"records of {counted(classes, 'class')}, and --expect-classes is {wanted:,}"
    if options.expected_shape:
        yield from _other_shapes(evidence, options.expected_shape)
    if options.min_per_class:
        yield from _small_classes(evidence, options.min_per_class)


def _other_shapes(evidence: Evidence, shape: Shape) -> Iterator[str]:
    wanted = f"--expect-shape is {dimensions(shape)}"
    others = [other for other, _ in evidence.shapes.most_common() if other != shape]
    if others:
        count = sum(evidence.shapes[other] for other in others)
        shapes = listed(map(dimensions, others), 3)
        yield f"{counted(count, 'image')} of shape {shapes}, and {wanted}"
    elif not evidence.shapes or evidence.lengths:
        yield f"{wanted}, but no shape is known for these records; give --shape"


def _small_classes(evidence: Evidence, least: int) -> Iterator[str]:
    if not evidence.classes:
        yield f"--min-per-class is {least:,}, but the records have no labels"
    splits = [evidence.train] if evidence.train else evidence.split_names
    for label in evidence.classes:
        count = sum(evidence.class_counts[split][label] for split in splits)
        if count < least:
            yield (
                f"class {evidence.class_name(label)} has {counted(count, 'record')} in "
                f"{listed(splits)}, and --min-per-class is {least:,}"
            )
