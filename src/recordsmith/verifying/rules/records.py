"""Rules about single records, and about how they differ from each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from recordsmith.dataset.fetch import Place
from recordsmith.schema.feature_stats import FeatureFacts
from recordsmith.schema.guess_shape import explain_odd_length
from recordsmith.text import counted, dimensions, listed
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import Signature
from recordsmith.verifying.findings import Violation, first_of
from recordsmith.verifying.options import VerifyOptions


def problems_met(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """What was noted while reading."""
    alike = Counter[str]()
    for scanned in evidence.files:
        alike.update(scanned.facts.message_counts)
    for file, facts, *_ in evidence.files:
        groups = defaultdict(list)
        for rule, message, record, offset, is_warning in facts.problems:
            if rule == "image" and (count := alike.pop(message, 0)) > 1:
                message += f" ({count:,} of {evidence.records:,} records are so)"
            places = () if record is None or offset is None else (Place(file, record, offset),)
            violation = Violation(
                rule, message, file.path, places, "warning" if is_warning else None
            )
            groups[rule, is_warning].append(violation)
        for key, violations in groups.items():
            yield from first_of(violations, facts.problem_counts[key])


def changing_features(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """For the features that reading an image and a label does not already insist on."""
    schema, table = evidence.schema, evidence.features
    if schema.payload == "other" and table.features:
        others, total = table.payloads["other"], table.payloads.total()
        yield Violation(
            "schema", f"{others:,} of {total:,} records are no Example, and the rest are"
        )
    if schema.payload == "other" or schema.is_ours:
        return
    for name, facts in sorted(table.features.items()):
        if name not in (schema.image_key, schema.label_key):
            yield from _changes_of(evidence, name, facts)
    for name, facts in sorted(table.feature_lists.items()):
        if len(kinds := sorted(set(facts.kinds) - {"unset"})) > 1:
            yield Violation("schema", f"the feature list '{name}' changes type: {listed(kinds)}")


def _changes_of(evidence: Evidence, name: str, facts: FeatureFacts) -> Iterator[Violation]:
    payloads = evidence.features.payloads
    parsed = payloads.total() - payloads["other"]
    if others := [kind for kind in facts.kinds if kind not in (facts.kind, "unset")]:
        kinds = " and ".join(f"{kind} in {facts.kinds[kind]:,}" for kind in (facts.kind, *others))
        places = _first_with(evidence, lambda signature: (name, others[0]) in signature)
        yield Violation(
            "schema", f"the feature '{name}' changes type: {kinds} records", None, places
        )
    if missing := parsed - facts.kinds.total():
        # Optional features are legal, but a FixedLenFeature without a default fails on them.
        message = f"the feature '{name}' is missing from {missing:,} of {parsed:,} records"
        places = _first_with(evidence, lambda signature: name not in dict(signature))
        yield Violation("schema", message, None, places, "warning")
    if facts.nans:
        message = f"the feature '{name}' holds NaN {counted(facts.nans, 'time')}"
        yield Violation("schema", message, severity="warning")


def _first_with(evidence: Evidence, test: Callable[[Signature], bool]) -> tuple[Place, ...]:
    for file in evidence.files:
        for signature, place in file.facts.signatures.items():
            if test(signature):
                return (Place(file.file, *place),)
    return ()


def channels_first(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for shape, _ in evidence.shapes.most_common(1):
        if shape[0] in (1, 3) and shape[2] > 4 and not evidence.schema.is_ours:
            message = f"the shape {dimensions(shape)} was read as H×W×C, but looks channels-first"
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
        message = (
            f"{count:,} of {lengths.total():,} records {verb} {explain_odd_length(odd, usual)}"
        )
        more = f" There are {len(lengths):,} lengths in all." if len(lengths) > 2 else ""
        yield Violation("mixed-shapes", message + more)
