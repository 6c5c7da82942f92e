"""Writing image files into split and class folders that `pack` reads back alike."""

import json
import re
from collections import Counter
from typing import Any

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.naming import LAYOUT_NAME, split_within
from recordsmith.options import CLASSIFICATION
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.record import UNLABELLED
from recordsmith.schema.schema import Schema
from recordsmith.schema.targets import label_of
from recordsmith.text import from_os_name, to_os_name
from recordsmith.tfrecord.framing import Buffer
from recordsmith.unpacking.file_names import Names, safe_name
from recordsmith.unpacking.image_files import NO_WAY_BACK, ImageFile
from recordsmith.unpacking.table import Table, TableRow


class ClassFolders:
    def __init__(self, dataset: DatasetFiles, schema: Schema, place: str) -> None:
        self._place, self._store = place, storage.store_for(place)
        self._table = dataset.classes
        self._has_split_folders = dataset.splits != ["train"]
        self._names, self._class_names = Names(), Names()
        self._folders: dict[int | str, str] = {}
        self._made: set[str] = set()
        self._is_labelled: dict[str, bool] = {}
        self.counts = Counter[str]()
        self.faulty: list[tuple[str, str]] = []
        """The name and the fault of each file that is not the picture that its record promises."""
        self.pack_options: set[str] = (
            {NO_WAY_BACK} if schema.unread_label or schema.is_annotated else set()
        )
        self._schema, self._rows = schema, list[TableRow]()
        self.has_table = not schema.is_annotated and (
            schema.stored.task != CLASSIFICATION or bool(schema.stored.features)
        )
        for label, name in dataset.classes.items():
            self._class_folder(name if schema.has_text_labels else label)

    def add_all(self, split: str, images: list[ImageFile]) -> None:
        for image in images:
            self._add(split, image)

    def _add(self, split: str, image: ImageFile) -> None:
        label = label_of(image.target)
        is_labelled = label not in (None, UNLABELLED)
        parts = [split] if self._has_split_folders else []
        parts += [self._class_folder(label)] if is_labelled and label is not None else []
        name = self._names.claim("/".join([*parts, image.stem]), image.extension)
        self._write(name, image.content)
        self.counts[split] += 1
        if self.has_table:
            self._rows.append(TableRow(name, split, image.target, image.features))
        self.pack_options.update(image.pack_options)
        if image.fault:
            self.faulty.append((name, image.fault))
        if self._is_labelled.setdefault(split, is_labelled) != is_labelled:
            self.pack_options.add(NO_WAY_BACK)

    def finish(self) -> None:
        if self.has_table:
            table = Table(self._schema, self._table, self._rows)
            self.pack_options.update(table.pack_options())
            for name, content in table.files().items():
                self._write(name, content)
        if self._schema.stored.task == CLASSIFICATION and (layout := self._layout()):
            self._write(LAYOUT_NAME, json.dumps(layout, indent=1).encode())

    def _class_folder(self, label: int | str) -> str:
        if label not in self._folders:
            name = self._table.get(label, str(label)) if isinstance(label, int) else label
            self._folders[label] = self._class_names.claim(safe_name(name))
        return self._folders[label]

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

    def _layout(self) -> dict[str, Any] | None:
        """For `pack`, where the folders' names alone would not give the same labels and splits."""
        rows = self._class_rows()
        folders = [row["folder"] for row in sorted(rows, key=lambda row: row["label"])]
        is_numbered = all(re.fullmatch("[0-9]+", folder) for folder in folders)
        implied = {f: int(f) if is_numbered else n for n, f in enumerate(sorted(folders))}
        used = {from_os_name(storage.split(folder)[1]) for folder in self._made}
        is_plain = (
            len(rows) > 1
            and all(implied[r["folder"]] == r["label"] and r["name"] == r["folder"] for r in rows)
            and all(folder in used and not split_within(folder) for folder in folders)
            and set(self.counts) <= {"train", "val", "test"}
        )
        return None if is_plain else {"split_folders": self._has_split_folders, "classes": rows}

    def _class_rows(self) -> list[dict[str, Any]]:
        numbers = ClassTable(self._table).numbers(n for n in self._folders if isinstance(n, str))
        return [
            {"label": label, "name": self._table.get(label, str(label)), "folder": folder}
            if isinstance(label, int)
            else {"label": numbers[label], "name": label, "folder": folder}
            for label, folder in self._folders.items()
        ]
