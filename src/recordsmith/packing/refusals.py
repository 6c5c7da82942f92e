"""Refuses to replace what lies at OUTPUT, and says what that is and how to keep it."""

import itertools
import shlex
from collections.abc import Sequence

from recordsmith import storage
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError
from recordsmith.output.existing import OVERWRITE_ADVICE, Existing
from recordsmith.sources.opening import SourceArgument
from recordsmith.text import counted, listed


def other_dataset(
    existing: Existing, difference: str, arguments: Sequence[SourceArgument], *, is_update: bool
) -> DataError:
    manifest, output = existing.manifest, existing.output
    assert manifest
    splits = (f"{split.records:,} in {name}" for name, split in manifest.splits.items())
    classes = f", of the classes {listed(manifest.classes.values())}" if manifest.classes else ""
    old = output.location
    return DataError(
        f"{old} already holds a dataset of {difference}",
        [
            f"--overwrite would delete its {counted(manifest.records, 'record')}: "
            f"{listed(splits)}{classes}"
        ],
        OVERWRITE_ADVICE if is_update else _advice(arguments, output, ["--like", old]),
    )


def other_files(existing: Existing, arguments: Sequence[SourceArgument]) -> DataError:
    output = existing.output
    paths = [*map(output.path, existing.unlisted_files)]
    return DataError(
        f"the output is in the way: {listed(paths, 3)}",
        [f"--overwrite would delete {counted(len(paths), 'file')}, which no manifest lists"],
        _advice(arguments, output, []),
    )


def _advice(arguments: Sequence[SourceArgument], output: Output, like: list[str]) -> str:
    if any(one.samples for one in arguments):  # No command can name them.
        return "Give overwrite=True to replace it, or choose another output."
    sources = [f"{one.split}={one.location}" if one.split else one.location for one in arguments]
    command = shlex.join(
        ["recordsmith", "pack", output.location, *sources, "-o", _free_name(), *like]
    )
    merge = f"To keep its records and add these sources to them, run: {command}"
    if not like:
        return f"{OVERWRITE_ADVICE} {merge}"
    # Merging would pack each old image twice, and a plain --overwrite would draw the splits again.
    update = f"If the sources have its images too, update it with {shlex.join(like)} --overwrite."
    return f"{OVERWRITE_ADVICE} {update} {merge}"


def _free_name() -> str:
    names = ("merged" if number == 1 else f"merged-{number}" for number in itertools.count(1))
    return next(f"{name}/" for name in names if storage.info(name) is None)
