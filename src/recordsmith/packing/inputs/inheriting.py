"""Finds the options that a pack takes from --like, or from records among its sources."""

from typing import Any

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest, load_manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX, Output
from recordsmith.packing.options import DECLARED, RECORDED, USUAL_CHANNELS, Keywords, PackOptions
from recordsmith.sources.items.joined import parts_of
from recordsmith.sources.source import Source

GEOMETRY_OPTIONS = ("size", "fit", "shorter_side")


def _usable(options: Keywords) -> dict[str, Any]:
    """Drop a number of channels that --channels cannot take, such as that of stacked channels."""
    return {k: v for k, v in options.items() if k != "channels" or str(v) in USUAL_CHANNELS}


def overridden(inherited: Keywords, given: Keywords) -> dict[str, Any]:
    """Return the given options, and the inherited ones that do not conflict with them."""
    new = [
        key for key in given if key in DECLARED and given[key] not in (False, inherited.get(key))
    ]
    displaced = {other for key in new for other in DECLARED[key].displaces}
    if "schema" in new and given["schema"] == "recordsmith":
        displaced -= set(DECLARED["schema"].displaces)
    return {**{key: value for key, value in inherited.items() if key not in displaced}, **given}


def options_of_like(manifest: Manifest | None, output: Output) -> dict[str, Any]:
    if manifest is None:
        return {}
    # A manifest could be edited to ask for `overwrite`, so only the recorded options are taken.
    options = {
        name: value
        for name, value in manifest.arrangement.items()
        if name in RECORDED and value not in (None, [], RECORDED[name].default)
    }
    options |= {name: dict(options[name]) for name in options if RECORDED[name].is_repeatable}
    if not output.is_gzip:
        options["compression"] = manifest.compression
    if manifest.skipped:
        options["on_error"] = "skip"
    if manifest.bad_boxes:
        options["on_bad_box"] = "drop"
    return options | _usable(manifest.image_options)


def offset_of_classes(options: PackOptions) -> int:
    """Return the label offset of a manifest that is given as --classes, or else 0."""
    path = options.classes_path or ""
    entry = storage.info(path) if path.endswith(MANIFEST_SUFFIX) else None
    return load_manifest(path).label_offset if entry and entry.kind == "file" else 0


def are_all_records(source: Source) -> bool:
    return len(source.records) == len(parts_of(source.items))


def options_of_records(source: Source) -> dict[str, Any]:
    """Return the options by which no record changes, as far as the datasets agree."""
    tables, are_all = [one.options for one in source.records], are_all_records(source)
    agreed = {k: v for k, v in tables[0].items() if all(t.get(k) == v for t in tables)}
    if any(t.get(key) != tables[0].get(key) for t in tables for key in GEOMETRY_OPTIONS):
        agreed = {key: value for key, value in agreed.items() if key not in GEOMETRY_OPTIONS}
    if "encoding" not in agreed and any(t.get("encoding", "raw") != "raw" for t in tables):
        agreed = overridden(agreed, {"encoding": "original"})
    if not are_all and agreed.get("channels") == 1:  # The other images may be in colour.
        del agreed["channels"]
    if not are_all or "channels" not in agreed:
        agreed.pop("stack_channels", None)
    if "label_offset" in tables[0]:
        agreed["label_offset"] = tables[0]["label_offset"]
    return _usable(agreed)
