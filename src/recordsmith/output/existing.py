"""Finds what already lies where the output will go."""

from collections.abc import Collection, Mapping
from itertools import compress
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.manifest import Manifest, Shard
from recordsmith.dataset.naming import Output, is_sidecar
from recordsmith.images.identify import has_picture_extension
from recordsmith.output.obstacles import obstacle
from recordsmith.output.recognising import (
    TFDS_NAMES,
    has_our_tfds_files,
    has_record_extension,
    is_no_manifest,
    is_no_shard,
)

OVERWRITE_ADVICE = "Replace it with --overwrite, or choose another OUTPUT."


class Existing(NamedTuple):
    output: Output
    manifest: Manifest | None
    unlisted_files: list[str]
    """Files under this output's names that no usable manifest accounts for."""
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
            raise obstacle(f"{output.path(name)} is in the way, and is no file of a dataset")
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
