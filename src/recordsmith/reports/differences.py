"""Renders what `diff` prints: the count of each kind, and its largest groups with examples."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from recordsmith.diffing.result import ABSENT, ChangedImage, Difference, Version
from recordsmith.diffing.side import Side
from recordsmith.images.types import Array
from recordsmith.reports.layout import as_text, section, table
from recordsmith.text import counted, listed, path_tail, redacted, shortened

_GROUPS = 4
_EXAMPLES = 2


def differences(found: Difference) -> str:
    lines = [
        f"{title} {redacted(side.dataset.name)}: {counted(len(side.rows), 'record')}"
        for title, side in zip(("OLD", "NEW"), found._sides, strict=True)
    ]
    for kind in (kind for kind in found._rows if found.counts[kind]):
        lines += section(f"{kind}: {found.counts[kind]:,}", _largest_groups(found, kind))
    if found.renumbered:
        shifts = (f"{shortened(name, 24)} {old} → {new}" for name, old, new in found.renumbered)
        title = f"renumbered: {counted(len(found.renumbered), 'class')}"
        lines += section(title, [f"  {listed(shifts)}"])
    lines += section("Notes", [f"  {note}" for note in found.notes])
    return as_text([*lines, "", _verdict(found)])


def _verdict(found: Difference) -> str:
    if not any(found.counts.values()):
        return "No differences"
    failing = [kind for kind, count in found.counts.items() if count and kind in found._fail_on]
    rest = f"{counted(found.unchanged, 'record')} unchanged; --json lists every case"
    return f"{rest}. FAILED: {', '.join(failing)}" if failing else rest


def _largest_groups(found: Difference, kind: str) -> list[str]:
    old, new = found._rows[kind]
    if kind == "changed" and (line := _repacked(found)):
        return [f"  {line}"]
    _, group_of, sizes = np.unique(
        np.column_stack([*_grouping(found, kind)]), axis=0, return_inverse=True, return_counts=True
    )
    rows = []
    for group in np.argsort(-sizes, kind="stable")[:_GROUPS]:
        members = np.flatnonzero(group_of.ravel() == group)[:_EXAMPLES]
        cases = [*found._cases(old[members], new[members])]
        title = _title(found, kind, cases[0], members[0])
        names = ", ".join(path_tail(case.source, 48) for case in cases)
        rows.append([f"{sizes[group]:,}", title, names + ", …" * int(sizes[group] > len(cases))])
    rest = len(old) - np.sort(sizes)[-_GROUPS:].sum()
    return table(rows, (0,)) + ([f"  … and {rest:,} more"] if rest else [])


def _grouping(found: Difference, kind: str) -> Iterator[Array]:
    """Yield the columns in which cases must agree to share a line of the summary."""
    if kind == "relabelled" and _is_annotated(found):
        changes = [_change(found, case) for case in range(found.counts[kind])]
        yield np.unique(changes, return_inverse=True)[1]
        return
    if kind == "changed":
        yield from _changed_parts(found, slice(None)).T.astype(np.uint64)
    sides = zip(found._sides, found._targets, found._rows[kind], strict=True)
    for side, targets, rows in sides:
        if ABSENT in rows:
            continue
        if kind == "changed":
            yield side.rows["form"][rows]
        if kind in ("added", "removed", "relabelled") and not _is_annotated(found):
            yield targets.digests[rows]
        if kind in ("added", "removed", "moved"):
            numbers = {split: number for number, split in enumerate(side.dataset.splits)}
            yield side.split_numbers(numbers)[rows]


def _is_annotated(found: Difference) -> bool:
    """Return whether either side has boxes or masks, which are too varied to group by target."""
    return any(side.schema.is_annotated for side in found._sides)


def _change(found: Difference, number: int) -> str:
    (old, new), (before, now) = found._rows["relabelled"], found._targets
    return before.change(old[number], now, new[number])


def _title(found: Difference, kind: str, case: ChangedImage, number: int) -> str:
    versions = [version for version in (case.old, case.new) if version]
    if kind == "changed":
        return _change_title(found, number)
    if kind == "moved":
        return " → ".join(version.split for version in versions)
    if _is_annotated(found):
        return _change(found, number) if kind == "relabelled" else f"in {versions[0].split}"
    targets = " → ".join(map(_target, versions))
    return targets if kind == "relabelled" else f"{targets}, in {versions[0].split}"


def _changed_parts(found: Difference, cases: slice) -> Array:
    """Return for each changed record whether its pixels differ, and each of its kept columns."""
    (old, new), (before, now) = (rows[cases] for rows in found._rows["changed"]), found._sides
    pixels = before.rows["content"][old] != now.rows["content"][new]
    return np.column_stack([pixels, before.cells[old] != now.cells[new]])


def _change_title(found: Difference, number: int) -> str:
    case, sides = slice(number, number + 1), zip(found._sides, found._rows["changed"], strict=True)
    titles = [_form_change(*(_form(side, rows[case]) for side, rows in sides))]
    titles += [f"other {shortened(key, 24)}" for key in found._sides[0].settings.columns]
    return listed(compress(titles, _changed_parts(found, case)[0]), 3)


def _target(version: Version) -> str:
    match version.target:
        case None:
            words = "no label"
        case list(classes):
            words = " + ".join(map(str, classes)) or "no class"
        case dict(numbers):
            words = " ".join(f"{name}={value}" for name, value in numbers.items())
        case one:
            words = str(one)
    return shortened(words, 28)


def _repacked(found: Difference) -> str | None:
    """Return a one-line summary if nearly all images changed, as after other options of `pack`."""
    (old, new), (before, now) = found._rows["changed"], found._sides
    matched = len(before.rows) - found.counts["removed"]
    if len(old) <= _GROUPS * _EXAMPLES or len(old) < 0.9 * matched or not before.schema.image:
        return None
    if _changed_parts(found, slice(None))[:, 1:].any():
        return None
    share = "all" if len(old) == matched else "nearly all"
    forms = _form(before, old), _form(now, new)
    if (before.rows["form"][old] == now.rows["form"][new]).all():
        return f"{share} images have other pixels at the same size, as after other options of pack"
    return f"{share} images, repacked at another size or type: {' → '.join(forms)}"


def _form(side: Side, rows: Array) -> str:
    keys = np.unique(side.rows["form"][rows[rows >= 0]]).tolist()
    return side.entries.forms.get(keys[0], "?") if len(keys) == 1 else f"{len(keys):,} shapes"


def _form_change(old: str, new: str) -> str:
    return f"{old} → {new}" if old != new else "other content" if old == "?" else "other pixels"
