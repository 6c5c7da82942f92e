"""Finds the names of the classes that YOLO's files give by number."""

import re
from functools import cache

from recordsmith.sources.annotations import Annotations
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles
from recordsmith.sources.formats.yolo.config import Config
from recordsmith.sources.paths import common_folder
from recordsmith.sources.rows import ClassNames, Numbering
from recordsmith.sources.stages.class_files import told_apart
from recordsmith.text import listed, nfc

_NAMES_FILE = r"(.*/)?(.*\.names|_darknet\.labels|(classes|labels|_classes|class_names)\.txt)"


class NameFiles:
    """Knows the classes of each folder of labels. LabelImg keeps a list of its own in each."""

    def __init__(self, found: AnnotationFiles, config: Config | None, context: Context) -> None:
        self._tree, self._config, self._context = found.tree, config, context
        files = {file.name: file for file in found.all}
        given = config and config.names_file and config.find(config.names_file, files)
        usual = [file for name, file in files.items() if re.fullmatch(_NAMES_FILE, name.lower())]
        self._files = [files[given]] if given else usual
        self._tables: dict[str, dict[int, str]] = {}
        self.of_folder = cache(self._of_folder)

    def _of_folder(self, folder: str) -> tuple[str, dict[int, str]]:
        """Return the file that names the folder's classes, and the names. There may be none."""
        if self._config and self._config.classes:
            name, classes = self._config.name, self._config.classes
        elif self._files:
            file = max(
                self._files,
                key=lambda f: (len(common_folder([f.name, folder])), -f.name.count("/")),
            )
            name, lines = file.name, self._context.text(self._tree, file).rstrip().splitlines()
            classes = {n: nfc(line.strip()) or str(n) for n, line in enumerate(lines)}
        else:
            return "", {}
        if name not in self._tables:
            self._tables[name] = told_apart(classes, self._context)
        return name, self._tables[name]

    def classes(self, annotations: Annotations) -> ClassNames:
        """Return each class under its number plus 1. The order of the first list holds for all."""
        used = sorted(set(annotations.classes))
        tables = [table for table in self._tables.values() if table]
        if not tables:
            if used and not self._context.options.classes:
                self._context.warn(
                    "no data.yaml or classes.txt names the classes, so their numbers are their "
                    "names. --classes takes a file with a name on each line"
                )
            return ClassNames(Numbering.FIXED, {int(name) + 1: name for name in used})
        classes = {number + 1: name for number, name in tables[0].items()}
        known, names = set(classes.values()), [name for one in tables for name in one.values()]
        new = [name for name in dict.fromkeys([*names, *used]) if name not in known]
        files = listed(self._tables, 3)
        self._context.describe(f"classes from {files}, each label its number plus 1")
        return ClassNames(Numbering.FIXED, classes | dict(enumerate(new, max(classes) + 1)))
