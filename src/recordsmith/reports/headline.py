"""Writes the top of the HTML report: what is wrong, and the one command to run next."""

import itertools
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from recordsmith.errors import UsageError
from recordsmith.options import PROJECT_FILE, split_at_commas
from recordsmith.options.declaring import declarations, flag_name
from recordsmith.options.shared import DecodingOptions, ReadOptions
from recordsmith.text import counted, redacted
from recordsmith.verifying.cases import Case
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report
from recordsmith.verifying.rules import RULES
from recordsmith.verifying.rules.copies import LEAK_RULES, splits_of

_DAMAGE = ("corrupt", "truncated", "missing-shard")
_REPACKS = {"mixed-shapes": ["--size", "224"], "unshuffled": [], "empty-shard": []}
"""Packing the records again with these options mends these rules."""
_READING = (*declarations(ReadOptions), *declarations(DecodingOptions))
_GATE = (
    *("deep", "strict", "fail_on", "ignore", "baseline", "max_leakage", "min_per_class"),
    *("expect_records", "expect_classes", "expect_shape"),
)
_FEW_FILES = 4
_PHRASES = {
    "corrupt": "The files are damaged in {places}",
    "truncated": "The end is missing from {files}",
    "missing-shard": "The dataset lacks {files}",
    "image": "The image is broken in {records}",
    "label": "The label is wrong in {records}",
    "box": "The boxes are wrong in {records}",
    "mask": "The mask is wrong in {records}",
    "odd-box": "A box is empty, tiny or repeated in {records}",
    "duplicate": "{pictures} {is} there twice in one split",
    "near-duplicate": "{pictures} {is} very like another in the same split",
    "label-conflict": "{pictures} {is} there with different labels",
    "constant-image": "{pictures} {is} one colour all over",
    "dark": "{pictures} {is} much darker than the rest",
    "overexposed": "{pictures} {is} overexposed",
    "blurred": "{pictures} {is} blurred",
    "low-information": "{pictures} {is} nearly flat",
    "odd-size": "{pictures} {is} much smaller or larger than the rest",
    "odd-aspect": "{pictures} {is} of an unusual shape",
}


class Step(NamedTuple):
    text: str
    command: str = ""
    gate: str = ""
    """A review has a gate, which is the command to run instead if every picture is kept."""


def problems(report: Report) -> Iterator[str]:
    """Yield a sentence for each rule that is broken, the gravest first."""
    violations = defaultdict(list)
    for violation in report._violations:
        violations[violation.rule].append(violation)
    for rule, count in report.finding_counts.items():
        some = violations[rule]
        if rule in LEAK_RULES:
            for (smaller, larger), leaks in itertools.groupby(some, splits_of):
                leaked, size = len([*leaks]), report.splits[smaller].records
                share = f"{leaked / size:.0%}" if 100 * leaked >= size else "Under 1%"
                verb = "is also in" if rule == "leakage" else "looks like pictures in"
                yield f"{share} of {smaller} {verb} {larger} ({leaked:,} of {size:,})."
        elif rule in _PHRASES and (rule in _DAMAGE or all(one.places for one in some)):
            nouns = {f"{n}s": counted(count, n) for n in ("place", "file", "record", "picture")}
            yield _PHRASES[rule].format_map(nouns | {"is": "is" if count == 1 else "are"}) + "."
        else:
            where = f"{redacted(some[0].path)}: " if some[0].path else ""
            message = redacted(some[0].message).rstrip(".")
            more = f" (and {count - 1:,} more of this kind)" if count > 1 else ""
            yield f"{where}{message if where else message[:1].upper() + message[1:]}{more}."


def decisions_path(report: Report, number: int | None) -> str:
    """Return the name under which the page saves. `number` tells several datasets apart."""
    accepted = report._options.accept_files
    if number is None and len(accepted) == 1 and os.path.isfile(accepted[0]):
        return accepted[0]
    return _unused(f"decisions-{number}" if number else "decisions", ".csv")


def review_step(report: Report, number: int | None) -> Step:
    """Return the step that applies the decisions which the page saves."""
    path, dataset = decisions_path(report, number), _dataset(report, number)
    output = _unused(f"clean-{number}" if number else "clean", "/")
    return Step(
        f"Review the cases, save your decisions as {path}, and run",
        _pack_command(*dataset, output, "--exclude", path),
        _command("verify", *dataset, *_given(report, _GATE), "--accept", path),
    )


def next_step(report: Report, cases: Sequence[Case], number: int | None) -> Step:
    dataset = _dataset(report, number)
    rules = [rule for rule, severity in report._counts if report.ok or severity == "error"]
    if any(rule in _DAMAGE for rule in rules):
        output, limit = _unused("repaired", "/"), _given(report, ["max_bytes"])
        command = _command("repair", *_paths(report, number), output, *limit)
        return Step("Copy the files again if you can. To save the intact records, run", command)
    if any(case.remove and case.row.rule in rules and not case.is_reviewed for case in cases):
        return review_step(report, number)
    if rules and rules[0] in _REPACKS:
        command = _pack_command(*dataset, _unused("repacked", "/"), *_REPACKS[rules[0]])
        return Step("To fix that in a copy of the dataset, run", command)
    if rules:
        text = f"{RULES[rules[0]].advice} To look at the records, run"
        return Step(text, _command("inspect", *dataset))
    options = report._options
    if options.deep or not report.shapes:
        return Step("There is nothing to fix.")
    accept = (part for path in options.accept_files for part in ("--accept", path))
    command = _command("verify", *dataset, "--deep", *accept, "--html", options.html)
    return Step("To look for look-alikes and poor pictures too, run", command)


def _dataset(report: Report, number: int | None) -> list[str]:
    """Return the arguments that name the dataset, and say how its records are read."""
    return [*_paths(report, number), *_given(report, _READING)]


def _given(report: Report, names: Iterable[str]) -> Iterator[str]:
    """Yield the arguments for those of these options that the run of `verify` was given."""
    for name in names:
        value, default = getattr(report._options, name), getattr(VerifyOptions, name)
        if name in ("fail_on", "ignore"):
            value = ",".join(split_at_commas(value))
        elif isinstance(value, tuple | list):  # A shape.
            value = "x".join(map(str, value))
        if value not in (None, "", default):
            yield from [flag_name(name)] if default is False else [flag_name(name), str(value)]


def _paths(report: Report, number: int | None) -> list[str]:
    dataset = report._evidence.dataset
    # Loose files bear the name of whatever found them, which may be a list or find others too.
    is_named = number is None and ", " not in dataset.name and len(dataset.files) > _FEW_FILES
    is_whole = (dataset.manifest is not None or is_named) and not dataset.is_part
    paths = [dataset.name] if is_whole or not dataset.files else [f.path for f in dataset.files]
    return [f"./{path}" if path.startswith("-") else path for path in paths]


def _unused(stem: str, ending: str) -> str:
    stems = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
    return next(s + ending for s in stems if not os.path.lexists(s + ending.rstrip("/")))


def _pack_command(*arguments: object) -> str:
    """Return a command that packs records, without the splits and the lock meant for the images."""
    no_options = ["--config", os.devnull] if _project_configures_pack() else []
    return _command("pack", *arguments, *no_options)


def _project_configures_pack() -> bool:
    if not os.path.isfile(PROJECT_FILE):
        return False
    from recordsmith.packing.inputs.config import read_configuration

    try:
        return any(read_configuration(PROJECT_FILE))
    except UsageError:  # It would stop the command too.
        return True


def _command(*arguments: object) -> str:
    return shlex.join(["recordsmith", *(redacted(str(argument)) for argument in arguments)])
