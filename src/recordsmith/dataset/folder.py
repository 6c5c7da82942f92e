"""Lists one folder, and tells which of our datasets each file in it belongs to."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles, Gap, RecordFile
from recordsmith.dataset.manifest import Manifest, load_manifest
from recordsmith.dataset.naming import (
    JOURNAL_NAME,
    LOCK_NAME,
    MANIFEST_SUFFIX,
    STAGING_SUFFIX,
    TRAIN,
    Output,
    is_numbered,
    is_sidecar,
    missing_from_series,
    series_of,
    split_within,
)
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension

_UNFINISHED = "a pack is under way or was interrupted; run the same command again to finish it"
_NOTHING_MOVED = _UNFINISHED + ", or delete the folder {} to abandon it"
_HALF_MOVED = _UNFINISHED + ". Keep the folder {}: it holds the rest of the dataset"


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        entries = sorted(storage.entries(path))
        self.files = {entry.name: entry.size for entry in entries if entry.kind == "file"}
        folders = [entry.name for entry in entries if entry.kind == "folder"]
        self.subfolders = [name for name in folders if not name.startswith(".")]
        self._staging = {
            name[1:].removesuffix(STAGING_SUFFIX): name
            for name in folders
            if name.startswith(".") and name.endswith(STAGING_SUFFIX)
        }

    @property
    def name(self) -> str:
        return storage.split(self.path.rstrip("/"))[1]

    def path_of(self, name: str) -> str:
        return storage.join(self.path, name)

    @cached_property
    def manifests(self) -> dict[str, Manifest | DataError]:
        """Return the manifests by stem, with its error in place of one that cannot be used."""
        found: dict[str, Manifest | DataError] = {}
        for name in self.files:
            if name.endswith(MANIFEST_SUFFIX) and not name.startswith("._"):
                stem = name.removesuffix(MANIFEST_SUFFIX)
                try:
                    found[stem] = load_manifest(self.path_of(name))
                except DataError as error:
                    # Other programs use this suffix too.
                    if any(map(self._pattern(stem, None).fullmatch, self.files)):
                        found[stem] = error
        return found

    @cached_property
    def stems(self) -> list[str]:
        """Return the stems of the datasets in the folder, finished or not."""
        return sorted({*self.manifests, *self._unfinished})

    @cached_property
    def listed_shards(self) -> dict[str, str]:
        """Map each shard that a manifest lists to its dataset's stem."""
        return {
            shard.name: stem
            for stem, manifest in self.manifests.items()
            if isinstance(manifest, Manifest)
            for shard in manifest.shards
        }

    def owner(self, name: str) -> str | None:
        """Return the stem of the dataset that lists this file, or has shards named like it."""
        return self.listed_shards.get(name) or self._named_like_shards.get(name)

    @cached_property
    def _named_like_shards(self) -> dict[str, str]:
        """Map each file that no manifest lists, although its name fits a dataset, to that stem."""
        unlisted = [
            name
            for name in self.files
            if not (name in self.listed_shards or is_sidecar(name) or has_picture_extension(name))
        ]
        found: dict[str, str] = {}
        for stem in sorted(self.stems, key=len):  # The longest stem that fits wins.
            pattern = self._pattern(stem, self.manifests.get(stem))
            # 'out.tfrecords copy' counts too, since the glob out.tfrecords* would read it.
            found |= dict.fromkeys(filter(pattern.match, unlisted), stem)
        for stem in self._unfinished:
            found |= dict.fromkeys(self._names_in_journal(stem).intersection(unlisted), stem)
        return found

    def extension_of(self, stem: str) -> str | None:
        manifest = self.manifests.get(stem)
        return manifest.extension if isinstance(manifest, Manifest) else None

    def index_names(self, stem: str, manifest: Manifest) -> set[str]:
        """Return the names in the dataset's folder of DALI indexes."""
        return {entry.name for entry in storage.entries(self.path_of(f"{stem}.index"))}

    def numbering_gaps(self, names: Iterable[str]) -> Iterator[Gap]:
        """Yield a gap for each file that is missing from the numbering of these shards."""
        members = defaultdict(list)
        for name in self.files:
            members[series_of(name)].append(name)
        for series, name in {series_of(name): name for name in names}.items():
            for missing in missing_from_series(name, members[series]):
                yield Gap("missing-shard", "is missing from the numbering", self.path_of(missing))

    def could_be_output(self, output: Output) -> bool:
        """Return whether a name that no file has can mean the dataset with its stem."""
        known = self.extension_of(output.stem)
        if known is None:
            return not is_numbered(output.extension) and not re.search(r"[*?[]", output.extension)
        return output.extension in (known, known.removesuffix(".gz"), ".tfrecords")

    def series_named(self, output: Output) -> list[str]:
        """Return the files that an OUTPUT without a manifest stands for."""
        return list(filter(output.shard_pattern(()).fullmatch, self.files))

    def dataset(self, stem: str, picked: Collection[str] | None = None) -> DatasetFiles:
        """Return the dataset with this stem, or only its `picked` files."""
        manifest = self.manifests.get(stem)
        path = self.path_of(stem + MANIFEST_SUFFIX)
        owned = [n for n in self.files if self.owner(n) == stem and (picked is None or n in picked)]
        if message := self._unfinished.get(stem):
            return DatasetFiles(self.path_of(stem), (), {}, gaps=(Gap("manifest", message, path),))
        if isinstance(manifest, Manifest):
            return self._listed_dataset(stem, manifest, owned, picked)
        if manifest is None:
            load_manifest(path)  # Named by the user and not ours: this raises the reason.
        files = tuple(
            RecordFile(self.path_of(n), split_within(n[len(stem) :]) or TRAIN, self.files[n])
            for n in owned
        )
        message = " ".join(str(manifest).removeprefix(f"{path} ").replace("\n", ". ").split())
        gaps = Gap("manifest", message, path), *self.numbering_gaps(owned)
        return DatasetFiles(path, files, {}, gaps=gaps)

    def _listed_dataset(
        self, stem: str, manifest: Manifest, owned: list[str], picked: Collection[str] | None
    ) -> DatasetFiles:
        output = Output(self.path, stem, manifest.extension)
        indexes = self.index_names(stem, manifest)
        gaps = [
            Gap("manifest", "is named like a shard, but the manifest does not list it", path)
            for path in (self.path_of(name) for name in owned if name not in self.listed_shards)
        ]
        if picked and self._is_all_of_several_splits(picked, manifest):
            picked = None  # Then the whole dataset is meant.
        files, is_part = [], False
        for split_name, split in manifest.splits.items():
            shards = [shard for shard in split.shards if picked is None or shard.name in picked]
            present = [shard for shard in split.shards if shard.name in self.files]
            # A shell's glob cannot name a missing file: all that are there means the whole split.
            if shards and set(present) <= set(shards):
                shards = list(split.shards)
            is_part |= 0 < len(shards) < len(split.shards)
            for shard in shards:
                path, index = self.path_of(shard.name), output.index_name(shard.name)
                if shard.name not in self.files:
                    gaps.append(
                        Gap("missing-shard", "is in the manifest, but missing", path, shard)
                    )
                    continue
                index_path = self.path_of(index) if f"{shard.name}.idx" in indexes else None
                files.append(
                    RecordFile(path, split_name, self.files[shard.name], shard, index_path)
                )
        return DatasetFiles(
            name=output.location,
            files=tuple(files),
            classes=manifest.classes,
            manifest=manifest,
            manifest_path=self.path_of(output.manifest_name),
            gaps=tuple(gaps),
            is_part=is_part,
        )

    def _is_all_of_several_splits(self, picked: Collection[str], manifest: Manifest) -> bool:
        present = {
            shard.name: name
            for name, split in manifest.splits.items()
            for shard in split.shards
            if shard.name in self.files
        }
        return len(set(present.values())) > 1 and present.keys() <= set(picked)

    def _pattern(self, stem: str, manifest: Manifest | DataError | None) -> re.Pattern[str]:
        if isinstance(manifest, Manifest):
            return Output(self.path, stem, manifest.extension).shard_pattern(manifest.splits)
        # Without a manifest the extension and the splits are unknown.
        return re.compile(rf"{re.escape(stem)}(-\w+)?\.\w*rec\w*(\.gz)?(-\d+-of-\d+)?")

    @cached_property
    def _unfinished(self) -> dict[str, str]:
        """Return a message for each stem that is being published, or packed the first time."""
        found = {}
        for stem, staging in self._staging.items():
            names = {entry.name for entry in storage.entries(self.path_of(staging))}
            if JOURNAL_NAME in names:
                found[stem] = _HALF_MOVED.format(staging)
            elif names - {LOCK_NAME} and stem not in self.manifests:
                found[stem] = _NOTHING_MOVED.format(staging)
        return found

    def _names_in_journal(self, stem: str) -> set[str]:
        """Return the names of the old and new files, which no manifest lists during the swap."""
        path = storage.join(self.path_of(self._staging[stem]), JOURNAL_NAME)
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            journal = json.loads(storage.read(path))
            return {*journal["moves"], *journal["old"]}
        return set()
