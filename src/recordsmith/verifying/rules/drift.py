"""Checks how a dataset differs from its baseline. Both are compared as the JSON of a report."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from recordsmith.options import ANNOTATED_TASKS
from recordsmith.schema.labels import renumbered
from recordsmith.text import Json, dimensions, listed
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.summary import summarise

_TOLERANCE = 0.10
_HOW_TO_NAME = "A manifest names them, or a labels.txt beside the shards"


def from_baseline(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if evidence.baseline:
        for message in changes(evidence.baseline, summarise(evidence, options).to_json()):
            yield Violation("drift", message)


def changes(before: Json, now: Json) -> Iterator[str]:
    if now.get("task") in ANNOTATED_TASKS and not before.keys() & {"task", "is_manifest"}:
        before = before | {"classes": now["classes"]}  # An early release read no boxes or masks.
    yield from _class_changes(before["classes"], now["classes"])
    yield from _schema_changes(before, now)
    yield from _target_changes(before.get("targets", []), now.get("targets", []))
    yield from _count_change("the dataset", before["records"], now["records"])
    old, new = before["splits"], now["splits"]
    yield from _set_changes("splits", old, new)
    for split in (name for name in new if name in old):
        if len(new) > 1:
            yield from _count_change(split, old[split]["records"], new[split]["records"])
        yield from _pixel_changes(split, old[split]["pixels"], new[split]["pixels"])
    old, new = _by_name(before["classes"]), _by_name(now["classes"])
    for name in (name for name in new if name in old):
        yield from _count_change(f"class {name}", old[name]["records"], new[name]["records"])
    for key, unit in ("boxes", "boxes"), ("masks", "pixels"):
        old, new = (_totals(report.get(key, {}), unit) for report in (before, now))
        for name in (name for name in new if name in old):
            yield from _count_change(f"class {name}", old[name], new[name], unit)


def _totals(splits: Json, unit: str) -> Json:
    """Return the number of boxes or pixels of each class, summed over the splits."""
    tables = [_by_name(split["classes"]) for split in splits.values()]
    names = tables[0] if tables else ()
    return {name: sum(table[name][unit] for table in tables) for name in names}


def _by_name(classes: list[Json]) -> dict[str, Json]:
    """Index the classes by name, adding the label to a repeated name such as ImageNet's crane."""
    rows: dict[str, Json] = {}
    for row in classes:
        name = str(row["label"] if row["name"] is None else row["name"])
        rows[f"{name} ({row['label']})" if name in rows else name] = row
    return rows


def _is_off(before: float, now: float) -> bool:
    return abs(now - before) > _TOLERANCE * abs(before) + 1e-6


def _count_change(what: str, before: int | None, now: int, unit: str = "records") -> Iterator[str]:
    if before is not None and _is_off(before, now):
        yield f"{what} has {now:,} {unit}; the baseline has {before:,}"


def _set_changes(what: str, before: Any, now: Any) -> Iterator[str]:
    if gone := [name for name in before if name not in now]:
        yield f"{what} that the baseline has are gone: {listed(gone)}"
    if added := [name for name in now if name not in before]:
        yield f"{what} that the baseline lacks: {listed(added)}"


def _class_changes(before: list[Json], now: list[Json]) -> Iterator[str]:
    old = {name: row["label"] for name, row in _by_name(before).items()}
    new = {name: row["label"] for name, row in _by_name(now).items()}
    yield from _set_changes("classes", old, new)
    if moved := [f"{n} from {old[n]} to {new[n]}" for n in new if old.get(n, new[n]) != new[n]]:
        yield f"labels have shifted: {listed(moved)}"


def _target_changes(before: list[Json], now: list[Json]) -> Iterator[str]:
    old, new = ({target["name"]: target for target in targets} for targets in (before, now))
    if old and [*old] != [*new]:
        yield f"the targets are {listed(new) or 'gone'}; in the baseline they are {listed(old)}"
    for name, key in product((name for name in new if name in old), ("mean", "std")):
        was, is_now = old[name][key], new[name][key]
        # A mean near zero is judged against the spread.
        if _is_off(was, is_now) and abs(is_now - was) > _TOLERANCE * old[name]["std"]:
            yield f"the {key} of '{name}' is {is_now:.5g}; in the baseline it is {was:.5g}"


def _schema_changes(before: Json, now: Json) -> Iterator[str]:
    if "features" not in before:
        return
    old, new = ({k: v["kind"] for k, v in report["features"].items()} for report in (before, now))
    yield from _set_changes("features", old, new)
    for name in (name for name in new if old.get(name, new[name]) != new[name]):
        yield f"the feature '{name}' is {new[name]}; in the baseline it is {old[name]}"
    for key in ("dtype", "storage"):
        was, is_now = ((report["image"] or {}).get(key) for report in (before, now))
        if was != is_now:
            yield f"the images' {key} is {is_now}; in the baseline it is {was}"
    if _shape_summary(before) != _shape_summary(now):
        yield f"the shape is {_shape_summary(now)}; in the baseline it is {_shape_summary(before)}"


def _shape_summary(report: Json) -> str:
    """Describe the shapes coarsely, so that photographs of mixed sizes stay 'mixed'."""
    shapes = [row["shape"] for row in report["shapes"]]
    if len(shapes) > 1 or (shapes and None in shapes[0]):
        return f"mixed, with {shapes[0][2]} channels"
    return dimensions(shapes[0]) if shapes else "unknown"


def _pixel_changes(split: str, before: Json | None, now: Json | None) -> Iterator[str]:
    if not before or not now:
        return
    for key in ("mean", "std"):
        # A mean near zero, as in standardized data, is judged against the spread.
        rows = zip(before[key], now[key], before["std"], strict=False)
        if any(_is_off(old, new) and abs(new - old) > 0.01 * std for old, new, std in rows):
            new, old = (", ".join(f"{value:.4f}" for value in one[key]) for one in (now, before))
            yield f"{split}'s pixel {key} is {new}; in the baseline it is {old}"


def label_shift(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """Yield a violation for each class of the baseline that has another number now."""
    rows = evidence.baseline["classes"] if evidence.baseline else ()
    before = {row["label"]: row["name"] for row in rows if row["name"] is not None}
    now = {label: name for label, name in evidence.classes.items() if name is not None}
    if reason := _why_incomparable(before, now):
        yield Violation("label-shift", f"the labels cannot be compared: {reason}")
    for name, old, new in renumbered(before, now):
        yield Violation("label-shift", f"class {name} is {new}; in the baseline it is {old}")


def _why_incomparable(before: dict[int, str], now: dict[int, str]) -> str | None:
    """Return why two class tables cannot be compared, since a gate must not pass in that case."""
    if not before or not now:
        return f"the {'dataset' if before else 'baseline'} has no class names. {_HOW_TO_NAME}"
    if set(before.values()).isdisjoint(now.values()):
        return "no class has a name that the baseline has. Check that it is the right baseline"
    return None
