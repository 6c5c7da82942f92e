"""Finds what `--baseline` names: a report, a manifest or a dataset, each compared as a report."""

import json

from recordsmith import storage
from recordsmith.dataset.discovery import discover
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.loose_files import begins_like_shard
from recordsmith.dataset.manifest import Manifest, parse_manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.errors import UsageError
from recordsmith.options import PathLike
from recordsmith.schema.describe import schema_json
from recordsmith.schema.schema import own_schema
from recordsmith.text import Json, listed
from recordsmith.textfile import decode_text
from recordsmith.verifying.rules import drift

_ADVICE = "Give a dataset, its manifest, or the output of: recordsmith verify DATASET --json"


def find_baseline(path: PathLike, dataset: str, *, needs_records: bool) -> Json | DatasetFiles:
    """Return the baseline as a report, or as a dataset if its records must be read to make one."""
    location = storage.locate(path)
    entry = storage.info(location)
    if entry and entry.kind == "file" and not begins_like_shard(location):
        found = _in_file(location, dataset)
        if not isinstance(found, Manifest):
            return found
        if not location.endswith(MANIFEST_SUFFIX):
            return _as_report(found)
    baseline = _dataset_at(location, dataset)
    if baseline.manifest and not (needs_records and _has_its_shards(baseline)):
        return _as_report(baseline.manifest)
    baseline.require_whole()
    return baseline


def _has_its_shards(dataset: DatasetFiles) -> bool:
    """Return whether the shards are really there; a checkout without Git LFS has only pointers."""
    return not dataset.gaps and all(f.listed and f.listed.size == f.size for f in dataset.files)


def _dataset_at(location: str, dataset: str) -> DatasetFiles:
    try:
        found = discover(location)
    except UsageError as error:
        raise UsageError(f"--baseline {error.args[0]}", advice=_ADVICE) from error
    alike = [one for one in found if len(found) == 1 or _is_namesake(one.name, dataset)]
    if len(alike) != 1:
        names = listed(one.name for one in found)
        raise UsageError(f"--baseline {location} holds {names}", advice="Name one of them.")
    if not (alike[0].files or alike[0].gaps):
        raise UsageError(f"--baseline {location} holds no TFRecord files", advice=_ADVICE)
    return alike[0]


def _is_namesake(one: str, other: str) -> bool:
    return storage.split(one)[1] == storage.split(other)[1]


def _in_file(location: str, dataset: str) -> Json | Manifest:
    """Read a manifest or a report. Of a file with several reports, take the one on this dataset."""
    text, reports = decode_text(storage.read(location)).strip(), []
    try:
        while text:
            report, end = json.JSONDecoder().raw_decode(text)
            reports.append(report)
            text = text[end:].lstrip()
        if "format_version" in reports[0]:
            return parse_manifest(json.dumps(reports[0]).encode(), location)
        alike = [r for r in reports if len(reports) == 1 or _is_namesake(r["dataset"], dataset)]
        chosen: Json = max(alike, key=lambda report: report.get("dataset") == dataset)
        _ = chosen["ok"], list(drift.changes(chosen, chosen))  # It must have all that is compared.
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        message = f"--baseline {location} holds no report on {dataset}"
        raise UsageError(message, advice=_ADVICE) from error
    return chosen


def _as_report(manifest: Manifest) -> Json:
    """Return a manifest as a report, which lacks the sizes of the classes and the pixels."""
    report = {
        "is_manifest": True,
        "records": manifest.records,
        "classes": [
            {"label": label, "name": name, "records": None}
            for label, name in manifest.classes.items()
        ],
        "splits": {
            name: {"records": split.records, "pixels": None}
            for name, split in manifest.splits.items()
        },
    }
    if not manifest.settings:
        return report
    return report | {
        **schema_json(own_schema(manifest.settings, manifest.shape, manifest.schema), None),
        "features": {name: {"kind": kind} for name, kind in manifest.schema.kinds.items()},
        "shapes": [{"shape": [*manifest.shape[:2], manifest.settings.channels]}],
    }
