"""Settles what a pack is asked for, as far as that is known before the sources are opened."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.manifest import Manifest, load_manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX, Output
from recordsmith.errors import DataError
from recordsmith.packing.inputs.inheriting import overridden, with_usual_channels
from recordsmith.packing.options import RECORDED, Keywords, PackOptions, pack_options
from recordsmith.sources.opening import SourceArgument
from recordsmith.sources.options import SourceOptions

if TYPE_CHECKING:
    from recordsmith.packing.excluding.name_list import NameList
    from recordsmith.packing.updating.lock_file import Lock


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Request:
    arguments: Sequence[SourceArgument]
    output: Output
    keywords: Keywords
    """The options that were given are laid over those of --like."""
    inherited: frozenset[str]
    """Only --like has brought these options."""
    options: PackOptions
    like: DatasetFiles | None
    lock: "Lock | None"
    excluded: Sequence["NameList"]


def make_request(arguments: Sequence[SourceArgument], output: Output, given: Keywords) -> Request:
    keywords, like = {key: value for key, value in given.items() if value is not None}, None
    if "like" in keywords:
        like = _find_like(keywords)
        inherited = _options_of_like(like.manifest, output)
        keywords = overridden(inherited, keywords)
        if "rename_class" in inherited and given.get("rename_class"):  # The new ones are added.
            new = SourceOptions(rename_class=given["rename_class"]).renames
            old = {name: new.get(to, to) for name, to in inherited["rename_class"].items()}
            keywords["rename_class"] = old | new
    options = pack_options(keywords)
    lock = _read_lock(options)
    if lock and lock.ledger:
        keywords.setdefault("label_offset", lock.ledger.label_offset)
    if offset := keywords.get("label_offset", _offset_of_classes(options)):
        keywords["label_offset"] = offset
        options = pack_options(keywords)
    options.compression_for(output)
    return Request(
        arguments=arguments,
        output=output,
        keywords=keywords,
        inherited=frozenset(key for key in keywords if given.get(key) is None),
        options=options,
        like=like,
        lock=lock,
        excluded=_read_excluded(options),
    )


def _read_excluded(options: PackOptions) -> list["NameList"]:
    if not options.exclude_files:
        return []
    from recordsmith.packing.excluding.name_list import load_names

    return [load_names(path, options.text_encoding) for path in options.exclude_files]


def _read_lock(options: PackOptions) -> "Lock | None":
    if options.lock_path is None:
        return None
    from recordsmith.packing.updating.lock_file import read_lock

    return read_lock(options.lock_path)


def _find_like(keywords: Keywords) -> DatasetFiles:
    from recordsmith.dataset.discovery import discover_one

    like = discover_one(keywords["like"])
    if like.manifest and not like.files:
        raise DataError(
            f"--like {like.name}: its shards are not there, and only they tell each image's split",
            advice="In its place, give the --lock that it was packed with, if there is one. "
            f"--classes {like.manifest_path} keeps only the labels, and draws the splits anew.",
        )
    return like


def _options_of_like(manifest: Manifest | None, output: Output) -> dict[str, Any]:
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
    return options | with_usual_channels(manifest.image_options)


def _offset_of_classes(options: PackOptions) -> int:
    """Return the label offset of a manifest that is given as --classes, or else 0."""
    path = options.classes_path or ""
    entry = storage.info(path) if path.endswith(MANIFEST_SUFFIX) else None
    return load_manifest(path).label_offset if entry and entry.kind == "file" else 0
