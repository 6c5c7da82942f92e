"""Holds what all ways of unpacking share: writing files, and noting how to pack them again."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.naming import LAYOUT_NAME
from recordsmith.schema.schema import Schema
from recordsmith.text import listed, nfc, printable, to_os_name
from recordsmith.tfrecord.framing import Buffer
from recordsmith.unpacking.file_names import UniqueNames
from recordsmith.unpacking.image_files import ImageFile


class FolderWriter(ABC):
    def __init__(self, dataset: DatasetFiles, schema: Schema, place: str) -> None:
        self._place, self._store = place, storage.store_for(place)
        self._schema, self._classes = schema, dataset.classes
        self._has_split_folders = dataset.splits != ["train"]
        self._names, self._made = UniqueNames(), set[str]()
        self.counts = Counter[str]()
        self.warnings: list[str] = []
        self.companions: dict[str, str] = {}
        """A companion is a file beside the images, under a word for what it holds."""
        self.differences: list[str] = []
        """A difference is a way in which packing the folder again would give other records."""
        self._pack_source, self._pack_options, self._is_repackable = "FOLDER", set[str](), True

    def add_all(self, split: str, images: list[ImageFile]) -> None:
        for image in images:
            name = self._add(split, image)
            self.counts[split] += 1
            self._require(image.pack_options)
            if image.fault:
                self.warnings.append(f"{name}: {image.fault}")

    def pack_command(self) -> str | None:
        """Return the command that gives the same pixels and labels again, if there is one."""
        words = "recordsmith pack", self._pack_source, "OUTPUT", *sorted(self._pack_options)
        return " ".join(words) if self._is_repackable else None

    def _require(self, options: Iterable[str] | None) -> None:
        """Note the options that `pack` needs. None says that no options would do."""
        self._is_repackable &= options is not None
        self._pack_options.update(options or ())

    @abstractmethod
    def _add(self, split: str, image: ImageFile) -> str:
        """Write the image, and return its path in the folder."""

    @abstractmethod
    def finish(self) -> None: ...

    @property
    def _has_usual_splits(self) -> bool:
        """Return whether `pack` recognises all the splits by their names."""
        return set(self.counts) <= {"train", "val", "test"}

    def _in_split_folder(self, split: str, path: str) -> str:
        return f"{split}/{path}" if self._has_split_folders else path

    def _note_unwritten(self, features: Collection[str]) -> None:
        if features:
            self.differences.append(f"these features are not written: {listed(features)}")

    def _declare_layout(self, ending: str, names: Mapping[str, str] | None = None) -> None:
        """Write a layout file if `pack` needs one to find the splits or the records' names.

        Each split has a file or a folder of its name, with this `ending`. `names` maps the paths of
        images that now lie elsewhere to what their records were called.
        """
        layout = {"names": names} if names else {}
        if not self._has_usual_splits:
            layout["splits"] = {split + ending: split for split in self.counts}
        if layout:
            self._write(LAYOUT_NAME, json.dumps(layout, indent=1).encode())

    def _written_names(self, classes: Mapping[int, str]) -> dict[int, str]:
        """Return the class names as `pack` reads them: distinct, valid UTF-8, and stripped."""
        names: dict[int, str] = {}
        taken = set()
        for label, name in sorted(classes.items()):
            name = nfc(name).strip() or str(label)
            name = name if name.encode(errors="ignore").decode() == name else printable(name)
            while name in taken:
                name = f"{name} ({label})"
            taken.add(name)
            names[label] = name
        if changed := [f"'{name}'" for label, name in names.items() if name != classes[label]]:
            self.differences.append(f"these classes have a new name: {listed(changed)}")
        return names

    def _write(self, name: str, content: Buffer) -> None:
        path = storage.join(self._place, name if storage.is_url(self._place) else to_os_name(name))
        if (folder := storage.split(path)[0]) not in self._made:
            self._store.make_folder(folder)
            self._made.add(folder)
        if storage.is_url(path):
            storage.write(path, bytes(content))
        else:
            with open(path, "xb") as file:  # Syncing each small file would take far longer.
                file.write(content)
