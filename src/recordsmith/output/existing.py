"""Finds what already lies where the output will go, and what would stop it from being published."""

import errno
import io
import os
import re
from collections.abc import Collection, Mapping
from itertools import compress
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.manifest import Manifest, Shard
from recordsmith.dataset.naming import Output, is_sidecar
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe, has_picture_extension
from recordsmith.schema.stored import KEYS, OBJECT_LABEL_KEY, StoredSchema
from recordsmith.tfrecord.compression import Inflater, guess_compression
from recordsmith.tfrecord.framing import declared_length

OVERWRITE_ADVICE = "Replace it with --overwrite, or choose another OUTPUT."
TFDS_DOCUMENTS = ("dataset_info.json", "features.json")
TFDS_CLASS_FILES = {
    key: f"{key.replace('/', '.')}.labels.txt"
    for keys in KEYS.values()
    for key in (keys.label, keys.label_list, OBJECT_LABEL_KEY)
}
"""TFDS keeps the class names of each of these features in a file of its own."""
TFDS_NAMES = (*TFDS_DOCUMENTS, *TFDS_CLASS_FILES.values())
_FIRST_BYTES = 4096


class Existing(NamedTuple):
    output: Output
    manifest: Manifest | None
    unlisted_files: list[str]
    """These files have the output's names, and no usable manifest accounts for them."""
    names: set[str]
    """A new dataset replaces the files with these names."""

    def is_sound(self) -> bool:
        assert self.manifest
        store, sidecars = storage.store_for(self.output.location), self.manifest.sidecars
        is_complete = all(store.each(storage.info, map(self.output.path, sidecars)))
        return is_complete and all(store.each(self._holds, self.manifest.shards))

    def _holds(self, shard: Shard) -> bool:
        path = self.output.path(shard.name)
        entry = storage.info(path)
        return bool(entry and entry.size == shard.size and storage.sha256(path) == shard.sha256)


def find_existing(output: Output, splits: Collection[str], new_names: Collection[str]) -> Existing:
    """Return what is at the output, and raise for obstacles that even --overwrite leaves."""
    folder = Folder(output.folder)
    found = folder.manifests.get(output.stem)
    manifest = found if isinstance(found, Manifest) else None
    wanted, others = {*new_names, output.manifest_name}, _neighbours_files(folder, output.stem)
    _refuse_obstacles(folder, wanted, others)

    ours = {output.manifest_name, *_listed_files(output, manifest)} if manifest else set()
    pattern = output.shard_pattern([*splits, *(manifest.splits if manifest else ())])
    present = _present(folder, wanted) - others.keys()
    at_stake = {*filter(pattern.fullmatch, present), *(present & (wanted | ours))}
    foreign = _foreign_files(folder, output, at_stake, ours)
    for name in sorted(foreign):
        # Any other would stay among the shards, and be read as one.
        if name in wanted or not (is_sidecar(name) or has_picture_extension(name)):
            raise obstacle(f"{output.path(name)} is in the way, and is not a file of a dataset")
    indexes = {name for name in ours if "/" in name}
    names = (at_stake | indexes) - {*foreign, *others, output.manifest_name}
    return Existing(output, manifest, sorted(at_stake - ours - foreign), names)


def _foreign_files(folder: Folder, output: Output, names: set[str], ours: set[str]) -> set[str]:
    """Return those of `names` that plainly belong to no dataset. A manifest accounts for `ours`."""
    shards = names - {*TFDS_NAMES, output.manifest_name}
    if output.label_map_name in ours:
        shards.discard(output.label_map_name)
    # A listed x.tfrecords is a damaged shard whatever it holds; a listed x.zip may not be.
    doubtful = sorted(name for name in shards if not (name in ours and has_record_extension(name)))
    verdicts = storage.store_for(output.location).each(is_no_shard, map(output.path, doubtful))
    foreign = set(compress(doubtful, verdicts))
    is_lone_manifest = output.manifest_name in names - ours and shards == foreign
    if is_lone_manifest and is_no_manifest(output.path(output.manifest_name)):
        foreign.add(output.manifest_name)
    if (tfds := names.intersection(TFDS_NAMES) - ours) and not has_our_tfds_files(folder):
        foreign |= tfds
    return foreign


def _refuse_obstacles(folder: Folder, names: Collection[str], others: Mapping[str, str]) -> None:
    for name in sorted(names):
        top = name.partition("/")[0]
        if name in others:
            raise obstacle(f"{folder.path_of(name)} is part of the dataset {others[name]}")
        if name in folder.subfolders:
            raise obstacle(f"{folder.path_of(name)} is a folder")
        if top != name and top in folder.files:
            raise obstacle(f"{folder.path_of(top)} is a file, and the output needs such a folder")


def _neighbours_files(folder: Folder, stem: str) -> dict[str, str]:
    """Map each file of another dataset in the folder to that dataset's stem."""
    files: dict[str, str] = {}
    for other, manifest in folder.manifests.items():
        if other != stem and isinstance(manifest, Manifest):
            files |= dict.fromkeys(manifest.file_names, other)
        elif other != stem:  # Damaged, or of a later release.
            files |= {name: other for name in folder.files if folder.owner(name) == other}
    return files


def _listed_files(output: Output, manifest: Manifest) -> list[str]:
    """Return the files that a manifest lists and may own, since an edited one could list any."""
    shards = [shard.name for shard in manifest.shards]
    possible = {*TFDS_NAMES, output.label_map_name, *map(output.index_name, shards)}
    return [*shards, *possible.intersection(manifest.sidecars)]


def _present(folder: Folder, wanted: Collection[str]) -> set[str]:
    """Return the folder's files, also by their wanted spelling if the disk ignores case."""
    folded = {name.casefold() for name in folder.files}
    alike = (name for name in wanted if name not in folder.files and name.casefold() in folded)
    return {*folder.files, *(name for name in alike if storage.info(folder.path_of(name)))}


def has_record_extension(name: str) -> bool:
    return re.search(r"\.(tf)?rec(ords?)?(\.gz)?(-\d+-of-\d+)?$", name.lower()) is not None


def is_no_shard(path: str) -> bool:
    """Return whether a file is plainly not a shard, not even an empty or damaged one."""
    head = storage.read(path, 0, _FIRST_BYTES)
    if (compression := guess_compression(head)) != "none":
        inflater = Inflater(io.BytesIO(head).read, compression)
        inflated = inflater.read(HEAD_BYTES)
        head = inflated if inflated or not inflater.faults else head
    if not head or declared_length(head) is not None:
        return False
    return describe(head[:HEAD_BYTES]) is not None or not has_record_extension(path)


def is_no_manifest(path: str) -> bool:
    """Return whether a file is plainly not our manifest; other programs use the same suffix."""
    head = storage.read(path, 0, _FIRST_BYTES)
    return bool(head.strip(b"{\0 \n")) and b'"format_version"' not in head


def has_our_tfds_files(folder: Folder) -> bool:
    """Return whether we wrote the folder's TFDS files, which TFDS itself indents more deeply."""
    start, name = b'{\n "pythonClassName"', "features.json"
    return name in folder.files and storage.read(folder.path_of(name), 0, len(start)) == start


def tfds_names(schema: StoredSchema) -> list[str]:
    """Return the names of a schema's TFDS files. Numbers and masks have no file of classes."""
    return [*TFDS_DOCUMENTS, *filter(None, [TFDS_CLASS_FILES.get(schema.target_key)])]


def check_disk(output: Output, staging: str, new: Collection[str], old: Collection[str]) -> None:
    """Raise if the disk would refuse to move staged files to the `new` names or to delete `old`."""
    names = {part for name in new for part in name.split("/")}
    _try_name(max(names, key=lambda name: len(os.fsencode(name))), staging)
    if storage.is_url(staging):
        return
    for name in new:
        folder, path = output.path(os.path.dirname(name)) or ".", output.path(name)
        if os.path.isdir(path):
            raise obstacle(f"{path} is a folder")
        if os.path.lexists(os.path.normpath(folder)) and not os.path.isdir(folder):
            raise obstacle(f"{folder} is not a folder, and the output needs one of that name")
        if os.path.isdir(folder) and os.stat(folder).st_dev != os.stat(staging).st_dev:
            raise obstacle(f"{folder} is on another disk than the rest of the output")
    for folder in {output.path(os.path.dirname(name)) or "." for name in (*new, *old)}:
        if os.path.isdir(folder) and not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)


def obstacle(message: str) -> DataError:
    return DataError(message, advice="Choose another OUTPUT.")


def _try_name(name: str, staging: str) -> None:
    """Make a file to test its name, since limits differ and may count bytes or characters."""
    path = storage.join(staging, name)
    try:
        storage.write(path, b"")
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EINVAL):
            raise
        raise UsageError(
            f"the output needs the name {name}, which is refused: {error.strerror}",
            advice="Choose a shorter or plainer OUTPUT.",
        ) from error
    storage.store_for(path).delete(path)
