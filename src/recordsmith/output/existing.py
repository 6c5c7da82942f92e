"""What already lies where the output will go."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.manifest import Manifest, Shard
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError
from recordsmith.text import listed

OVERWRITE_ADVICE = "Replace it with --overwrite, or choose another OUTPUT."


class Existing(NamedTuple):
    output: Output
    manifest: Manifest | None
    unlisted_files: list[str]
    """Files under this output's names that no usable manifest accounts for."""
    names: set[str]
    """What a new dataset replaces."""

    def refuse_unlisted_files(self) -> None:
        if self.unlisted_files:
            paths = listed(map(self.output.path, self.unlisted_files), 3)
            raise DataError(f"the output is in the way: {paths}", advice=OVERWRITE_ADVICE)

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
    folder = Folder(output.folder)
    usable = {stem: m for stem, m in folder.manifests.items() if isinstance(m, Manifest)}
    manifest = usable.pop(output.stem, None)
    others = {name: stem for stem, other in usable.items() for name in other.file_names}
    wanted = {*new_names, output.manifest_name}
    _refuse_obstacles(folder, wanted, others)
    pattern = output.shard_pattern([*splits, *(manifest.splits if manifest else ())])
    ours = {*manifest.file_names, output.manifest_name} if manifest else set()
    unlisted_files = [
        name
        for name in folder.files
        if (name in wanted or pattern.fullmatch(name)) and name not in ours and name not in others
    ]
    # A manifest may be a copy of a neighbour's, or edited: it cannot have just anything deleted.
    index = f"{output.stem}.index"
    deletable = {n for n in ours if n in folder.files or n.rpartition("/")[0] == index}
    names = {*unlisted_files, *deletable} - {*others, output.manifest_name}
    return Existing(output, manifest, unlisted_files, names)


def _refuse_obstacles(folder: Folder, names: Collection[str], others: Mapping[str, str]) -> None:
    """What --overwrite does not remove, and so would stop the publishing half-way."""
    for name in sorted(names):
        top = name.partition("/")[0]
        if name in others:
            obstacle = f"{folder.path_of(name)} is part of the dataset {others[name]}"
        elif name in folder.subfolders:
            obstacle = f"{folder.path_of(name)} is a folder"
        elif top != name and top in folder.files:
            obstacle = f"{folder.path_of(top)} is a file, and the output needs such a folder"
        else:
            continue
        raise DataError(obstacle, advice="Choose another OUTPUT.")
