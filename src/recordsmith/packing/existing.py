"""What already lies where the output will go."""

from collections.abc import Collection
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError
from recordsmith.text import listed

OVERWRITE_ADVICE = "Replace it with --overwrite, or choose another OUTPUT."


class Existing(NamedTuple):
    output: Output
    manifest: Manifest | None
    strangers: list[str]
    """Files under this output's names that no usable manifest accounts for."""

    @property
    def names(self) -> set[str]:
        """What a new dataset replaces."""
        names = {*self.strangers, *(self.manifest.file_names if self.manifest else ())}
        return names - {self.output.manifest_name}

    def refuse_strangers(self) -> None:
        if self.strangers:
            paths = listed(map(self.output.path, self.strangers), 3)
            raise DataError(f"the output is in the way: {paths}", advice=OVERWRITE_ADVICE)

    def is_sound(self) -> bool:
        assert self.manifest
        for shard in self.manifest.shards:
            path = self.output.path(shard.name)
            entry = storage.info(path)
            if entry is None or entry.size != shard.size or storage.sha256(path) != shard.sha256:
                return False
        return all(storage.info(self.output.path(name)) for name in self.manifest.sidecars)


def find_existing(output: Output, splits: Collection[str], new_names: Collection[str]) -> Existing:
    folder = Folder(output.folder)
    usable = {stem: m for stem, m in folder.manifests.items() if isinstance(m, Manifest)}
    manifest = usable.pop(output.stem, None)
    others = {name: stem for stem, other in usable.items() for name in other.file_names}
    for name in (*new_names, output.manifest_name):
        if name in others or name in folder.subfolders:
            owner = f"part of the dataset {others[name]}" if name in others else "a folder"
            raise DataError(f"{output.path(name)} is {owner}", advice="Choose another OUTPUT.")
    pattern = output.shard_pattern([*splits, *(manifest.splits if manifest else ())])
    ours = {*manifest.file_names, output.manifest_name} if manifest else set()
    wanted = {*new_names, output.manifest_name}
    strangers = [
        name
        for name in folder.files
        if (name in wanted or pattern.fullmatch(name)) and name not in ours and name not in others
    ]
    return Existing(output, manifest, strangers)
