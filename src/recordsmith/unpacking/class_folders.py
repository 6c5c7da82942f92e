"""Writes image files into split and class folders that `pack` reads back alike."""

import json
import re

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.naming import LAYOUT_NAME, split_within
from recordsmith.options import CLASSIFICATION
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import Schema
from recordsmith.schema.stored import UNLABELLED
from recordsmith.schema.targets import label_of
from recordsmith.text import Json, from_os_name
from recordsmith.unpacking.file_names import UniqueNames, safe_name
from recordsmith.unpacking.folder import FolderWriter
from recordsmith.unpacking.image_files import ImageFile
from recordsmith.unpacking.table import CLASSES_NAME, TABLE_NAME, LabelRow, LabelTableWriter


class ClassFolderWriter(FolderWriter):
    def __init__(self, dataset: DatasetFiles, schema: Schema, place: str) -> None:
        super().__init__(dataset, schema, place)
        self._class_names = UniqueNames()
        for taken in (TABLE_NAME, CLASSES_NAME, LAYOUT_NAME):
            self._class_names.claim(taken)
        self._folders: dict[int | str, str] = {}
        self._is_labelled: dict[str, bool] = {}
        self._rows = list[LabelRow]()
        self._has_table = schema.stored.task != CLASSIFICATION or bool(schema.stored.features)
        if schema.unread_label:
            self._is_repackable = False
        for label, name in dataset.classes.items():
            self._class_folder(name if schema.has_text_labels else label)

    def _add(self, split: str, image: ImageFile) -> str:
        label = label_of(image.target)
        is_labelled = label not in (None, UNLABELLED)
        stem = image.stem
        if label is not None and is_labelled:
            stem = f"{self._class_folder(label)}/{stem}"
        name = self._names.claim(self._in_split_folder(split, stem), image.extension)
        self._write(name, image.content)
        if self._has_table:
            self._rows.append(LabelRow(name, split, image.target, image.features))
        if self._is_labelled.setdefault(split, is_labelled) != is_labelled:
            self._is_repackable = False
        return name

    def finish(self) -> None:
        if self._has_table:
            table = LabelTableWriter(self._schema, self._classes, self._rows)
            self.companions["table"], self._pack_source = TABLE_NAME, f"FOLDER/{TABLE_NAME}"
            self._require(table.pack_options() if table.is_repackable() else None)
            for name, content in table.files().items():
                self._write(name, content)
        else:  # Or classes such as 'photos' and 'labels' would be taken for images and masks.
            self._pack_options.add("--source-format folders")
        if self._schema.stored.task == CLASSIFICATION and (layout := self._layout()):
            self._write(LAYOUT_NAME, json.dumps(layout, indent=1).encode())

    def _class_folder(self, label: int | str) -> str:
        if label not in self._folders:
            name = self._classes.get(label, str(label)) if isinstance(label, int) else label
            self._folders[label] = self._class_names.claim(safe_name(name))
        return self._folders[label]

    def _layout(self) -> Json | None:
        """Return a layout for `pack`, or None if the folders alone give the labels and splits."""
        rows = self._class_rows()
        folders = [row["folder"] for row in sorted(rows, key=lambda row: row["label"])]
        is_numbered = all(re.fullmatch("[0-9]+", folder) for folder in folders)
        implied = {f: int(f) if is_numbered else n for n, f in enumerate(sorted(folders))}
        used = {from_os_name(storage.split(folder)[1]) for folder in self._made}
        is_plain = (
            len(rows) > 1
            and all(implied[r["folder"]] == r["label"] and r["name"] == r["folder"] for r in rows)
            and all(folder in used and not split_within(folder) for folder in folders)
            and self._has_usual_splits
        )
        return None if is_plain else {"split_folders": self._has_split_folders, "classes": rows}

    def _class_rows(self) -> list[Json]:
        numbers = ClassTable(self._classes).numbers(n for n in self._folders if isinstance(n, str))
        return [
            {"label": label, "name": self._classes.get(label, str(label)), "folder": folder}
            if isinstance(label, int)
            else {"label": numbers[label], "name": label, "folder": folder}
            for label, folder in self._folders.items()
        ]
