"""Checks single records, and how they differ from each other."""

from collections import Counter
from collections.abc import Callable, Iterator

from recordsmith.dataset.reading import Place
from recordsmith.schema.feature_stats import FeatureStats, FeatureTable
from recordsmith.schema.guess_shape import explain_odd_length, looks_channels_first
from recordsmith.schema.schema import BoxesField, Schema
from recordsmith.text import counted, dimensions, listed
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import Signature
from recordsmith.verifying.findings import NOTHING_TO_REMOVE, Violation
from recordsmith.verifying.options import VerifyOptions


def noted(evidence: Evidence) -> Iterator[Violation]:
    """Yield the violations that were noted while the files were found and read."""
    violations = evidence.noted
    alike = Counter(one.message for one in violations if one.rule == "image")
    for one in violations:
        if one.rule == "image" and (count := alike.pop(one.message, 0)) > 1:
            share = f"{count:,} of {evidence.records:,} records have this fault"
            one = one._replace(message=f"{one.message} ({share})")
        yield one
    for gap in evidence.dataset.gaps:
        yield Violation(gap.rule, gap.message, file=gap.path)


def changing_features(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """Yield violations for features, other than image and label, that differ between records."""
    schema, table = evidence.schema, evidence.features
    if schema.payload == "other":
        if table.features:
            others, total = table.payloads["other"], table.payloads.total()
            message = f"{others:,} of {total:,} records are not Examples, and the rest are"
            yield Violation("schema", message)
        return
    read = [field.key for field in (schema.image, schema.label) if field]
    unlabelled = evidence.features_of("test") if evidence.test_lacks_labels else FeatureTable()
    for name, stats in sorted(table.features.items()):
        if name not in read:
            # What gives the answer away, such as the class's name, is withheld with the label.
            excused = 0 if name in unlabelled.features else unlabelled.examples
            due = stats.kinds.total() if _is_annotation(name, schema) else table.examples - excused
            yield from _changes_of(evidence, name, stats, due)
    for name, stats in sorted(table.feature_lists.items()):
        if len(kinds := sorted(set(stats.kinds) - {"unset"})) > 1:
            yield Violation("schema", f"the feature list '{name}' changes type: {listed(kinds)}")


def _is_annotation(name: str, schema: Schema) -> bool:
    """Return whether a feature belongs to boxes or a mask, so that a record may lack it."""
    key = schema.target.key if schema.target else None
    is_related = name.startswith(("image/object/", "objects/", "image/segmentation/"))
    return schema.is_annotated and (is_related or name == key)


def _changes_of(
    evidence: Evidence, name: str, stats: FeatureStats, due: int
) -> Iterator[Violation]:
    if others := [kind for kind in stats.kinds if kind not in (stats.kind, "unset")]:
        kinds = " and ".join(f"{kind} in {stats.kinds[kind]:,}" for kind in (stats.kind, *others))
        places = _first_with(evidence, lambda signature: (name, others[0]) in signature)
        message = f"the feature '{name}' changes type: {kinds} records"
        yield Violation("schema", message, places, remedy=NOTHING_TO_REMOVE)
    if missing := due - stats.kinds.total():
        # Optional features are legal, but a FixedLenFeature without a default fails on them.
        message = f"the feature '{name}' is missing from {missing:,} of {due:,} records"
        places = _first_with(evidence, lambda signature: name not in dict(signature))
        yield Violation("schema", message, places, severity="warning", remedy=NOTHING_TO_REMOVE)
    target = evidence.schema.target
    if stats.nans and not (isinstance(target, BoxesField) and name in target.corner_keys):
        message = f"the feature '{name}' holds NaN {counted(stats.nans, 'time')}"
        yield Violation("schema", message, severity="warning")


def _first_with(evidence: Evidence, test: Callable[[Signature], bool]) -> tuple[Place, ...]:
    found = (pair for file in evidence.files for pair in file.facts.signatures.items())
    return next(((place,) for signature, place in found if test(signature)), ())


def odd_shape(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for shape, _ in evidence.shapes.most_common(1):
        if looks_channels_first(shape) and not evidence.schema.is_ours:
            message = (
                f"the shape {dimensions(shape)} was read as H×W×C, but looks channels-first; "
                f"if it is, give --channels-first --shape {shape[1]}x{shape[2]}x{shape[0]}"
            )
            yield Violation("schema", message, severity="warning")


def mixed_shapes(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    shapes, lengths = evidence.shapes, evidence.lengths
    if len(shapes) > 1:
        commonest = listed((f"{dimensions(s)} ({n:,})" for s, n in shapes.most_common(3)), 3)
        message = f"the images have {len(shapes):,} shapes, most often {commonest}"
        need = "a size" if len({shape[:2] for shape in shapes}) > 1 else "one number of channels"
        yield Violation("mixed-shapes", f"{message}; batching them needs {need}")
    if len(lengths) > 1:
        (usual, _), (odd, count) = lengths.most_common(2)
        verb = "is" if count == 1 else "are"
        oddity = explain_odd_length(odd, usual)
        message = f"{count:,} of {lengths.total():,} records {verb} {oddity}"
        more = f" There are {len(lengths):,} lengths in all." if len(lengths) > 2 else ""
        yield Violation("mixed-shapes", message + more)
