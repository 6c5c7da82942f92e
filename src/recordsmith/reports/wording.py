"""Builds the phrases that several reports share."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from recordsmith.options import REGRESSION
from recordsmith.schema.guess_shape import ITEM_SIZES, ShapeGuess, options_for
from recordsmith.text import Json, byte_size, counted, dimensions, listed

if TYPE_CHECKING:
    from recordsmith.verifying.findings import Finding
    from recordsmith.verifying.report import Report

_LARGE_FEATURE = 256
"""This many bytes or values make a feature large."""
_STORAGE = {
    "encoded": "image files",
    "raw": "raw values",
    "base64": "base64 text",
    "tensor": "serialized tensors",
    "npy": ".npy arrays",
    "other-npy": ".npy arrays of a type, shape or order that is not read",
    "pickle": "Python pickles, which are never loaded",
    "float-list": "a list of floats",
    "int-list": "a list of integers",
}


def verdict(report: "Report") -> str:
    """Return a line such as 'FAILED: 2 errors, 1 warning'."""
    word = "PASSED" if report.ok else "FAILED"
    return f"{word}: {', '.join(report._totals)}" if report._totals else word


def not_checked(report: "Report") -> list[str]:
    """Return what a pass does not vouch for, and how to check it."""
    from recordsmith.verifying.rules import RULES  # `inspect` needs no NumPy.

    evidence, ignored = report._evidence, report._options.ignored
    image, gaps = evidence.schema.image, []
    # Only raw pixels can be scrambled, so that rule is no gap among image files.
    deep = [r for r in RULES.values() if r.is_about_pictures and r.name != "scrambled"]
    settled = {*report.checked, *ignored}
    unasked = [rule.name for rule in deep if rule.name not in settled]
    if not image:
        gaps.append("Pictures, since no feature looks like one. If one is, give --image-key.")
    elif not image.knows_pixels:
        how = "" if image.is_opaque else " Give --shape and --dtype."
        gaps.append(f"The pictures, since their shape is not known.{how}")
    elif unasked:
        what = "Look-alikes and poor pictures" if len(unasked) == len(deep) else listed(unasked, 9)
        gaps.append(f"{what}. Add --deep.")
    gaps += _large_unread_features(report)
    if evidence.schema.is_annotated and not evidence.table.names:
        how = "" if evidence.dataset.manifest else " Put a label_map.pbtxt beside the shards."
        gaps.append(f"Whether each label is a class, since no file lists them.{how}")
    if image and len(report.splits) == 1:
        gaps.append("Leaks, since there is one split. Verify all splits as one dataset.")
    if not evidence.dataset.manifest and report._options.expect_records is None:
        gaps.append("Whether whole records are missing, without a manifest. Add --expect-records.")
    if evidence.schema.task not in (None, REGRESSION) and "drift" not in settled:
        gaps.append("Whether labels have shifted since an earlier version. Add --baseline.")
    if "drift" in report.checked and evidence.baseline and "is_manifest" in evidence.baseline:
        gaps.append("Drift in class sizes and pixels, since the baseline's shards are not at hand.")
    if ignored:
        noun = "rule" if len(ignored) == 1 else "rules"
        gaps.append(f"The ignored {noun} {listed(ignored, 99)}.")
    return gaps


def _large_unread_features(report: "Report") -> list[str]:
    """Return a line for the features that are long enough to hold a mask or a second picture."""
    schema, table = report._evidence.schema, report._evidence.features
    read = {*schema.describing_keys, schema.source_key, schema.image and schema.image.key}
    names = sorted(
        f"'{name}'"
        for name, stats in (table.features | table.feature_lists).items()
        if name not in read and max(stats.lengths.most, stats.counts.most) >= _LARGE_FEATURE
    )
    line = f"What is in {listed(names, 9)}, since only the image and its target are decoded."
    return [line] if names else []


def not_packed(report: "Report") -> list[str]:
    """Return a sentence for each thing that the source had and the dataset lacks."""
    manifest = report._evidence.dataset.manifest
    if manifest is None:
        return []
    lines = [
        f"pack left out {counted(count, 'image')} ({reason})."
        for reason, count in manifest.left_out_counts.items()
    ]
    for what, rows in (
        ("skipped {} that it could not read", manifest.skipped),
        ("left out {}", manifest.left_out),
    ):
        if rows:
            done, names = what.format(counted(len(rows), "image")), [row.source for row in rows]
            lines.append(f"pack {done}: {listed(names, 3)}. The manifest lists all.")
    if dropped := manifest.bad_boxes:
        images = listed(dict.fromkeys(row.source for row in dropped), 3)
        count = counted(len(dropped), "bad box")
        lines.append(f"pack dropped {count} from {images}. The manifest lists all.")
    if cut := manifest.conversions.get("box-cropped-away"):
        lines.append(f"pack dropped {counted(cut, 'box')} that the crop left nothing of.")
    return lines


def more(count: int) -> str:
    return f"and {count:,} more; --findings FILE lists all"


class FindingGroup(NamedTuple):
    rule: str
    severity: str
    findings: list["Finding"]
    """A report lists only the first few of the `total` findings."""
    total: int

    @property
    def title(self) -> str:
        return f"{self.severity}: {self.rule}" + (f" ({self.total:,})" if self.total > 1 else "")


def finding_groups(report: "Report") -> Iterator[FindingGroup]:
    for (rule, severity), total in report._counts.items():
        findings = [f for f in report.findings if f.rule == rule and f.severity == severity]
        yield FindingGroup(rule, severity, findings, total)


def extent(records: int, files: Sequence[Json]) -> str:
    compressions = sorted({file["compression"] for file in files} - {"none"})
    size = byte_size(sum(file["bytes"] for file in files))
    counts = f"{counted(records, 'record')} in {counted(len(files), 'file')}"
    return ", ".join([counts, size, *compressions])


def shapes_line(report: "Report") -> str:
    shapes = [dimensions(shape) for shape in report.shapes]
    return shapes[0] if len(shapes) == 1 else f"{len(shapes):,} shapes: {listed(shapes, 3)}"


def image_line(image: Json) -> str:
    line = f"'{image['key']}', {_STORAGE[image['storage']]}"
    return line + (f", {image['dtype']}" if image["dtype"] else "")


def unknown_shape_line(image: Json) -> str:
    """Return a line that suggests shapes for raw pixels, or '' if none is needed or possible."""
    if image["shape_known"] or not image["bytes"] or image["storage"] in ("pickle", "other-npy"):
        return ""
    size = f"{image['bytes']:,} bytes"
    if image["storage"].endswith("list"):
        size = f"{image['bytes'] // ITEM_SIZES[image['dtype']]:,} values"
    guesses = [ShapeGuess(**guess) for guess in image["could_be"]]
    fitting = ", or ".join(map(str, guesses)) or "no usual shape"
    advice = f"Give {options_for(guesses)} to decode them"
    return f"not stored. What would fit {size}: {fitting}. {advice}"
