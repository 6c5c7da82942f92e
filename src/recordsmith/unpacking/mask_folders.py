"""Writes folders of images and of masks, with a legend, which `pack` reads back alike."""

import json
import posixpath

from recordsmith.dataset.files import DatasetFiles
from recordsmith.schema.schema import Schema
from recordsmith.schema.stored import IGNORED
from recordsmith.text import counted
from recordsmith.unpacking.folder import FolderWriter
from recordsmith.unpacking.image_files import ImageFile

_LEGEND_NAME = "classes.json"


class MaskFolderWriter(FolderWriter):
    def __init__(self, dataset: DatasetFiles, schema: Schema, place: str) -> None:
        super().__init__(dataset, schema, place)
        self._values: set[int] = set()
        self._without_mask = 0
        self._former_names: dict[str, str] = {}

    def _add(self, split: str, image: ImageFile) -> str:
        # The stem alone is claimed, since it is what pairs a mask with its image.
        claimed = self._names.claim(self._in_split_folder(split, image.stem))
        folder, stem = posixpath.split(claimed)
        path = posixpath.join(folder, "images", stem + image.extension)
        self._write(path, image.content)
        if self._schema.is_ours and image.source and image.source != path:
            self._former_names[path] = image.source
        if mask := image.mask:
            mask_path = posixpath.join(folder, "masks", stem + mask.extension)
            self._write(mask_path, mask.content)
            self._values.update(mask.values)
            if mask.fault:
                self.warnings.append(f"{mask_path}: {mask.fault}")
        else:
            self._without_mask += 1
        return path

    def finish(self) -> None:
        found = {value: str(value) for value in self._values - {IGNORED}}
        classes = self._written_names(found | self._classes)
        # Without this row, masks of only 0 and 255 would be read as black and white.
        rows = sorted(({IGNORED: "ignored"} | classes).items())
        legend = {"classes": [{"id": label, "name": name} for label, name in rows]}
        self._write(_LEGEND_NAME, json.dumps(legend, indent=1).encode())
        self.companions["legend"] = _LEGEND_NAME
        if not self._values or not 0 < len(classes) <= IGNORED:
            self._is_repackable = False
        elif max(classes) >= IGNORED:
            self.differences.append(f"the classes count from 0, to stay below {IGNORED}")
        if self._without_mask:
            images = counted(self._without_mask, "image")
            self.differences.append(f"pack leaves out {images} without a mask")
        self._note_unwritten(self._schema.stored.features)
        self._declare_layout("/", self._former_names)
