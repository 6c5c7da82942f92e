"""The names of the classes that YOLO's files give by number."""

import re
from functools import cache

from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.boxes.model import (
    AnnotationSet,
)
from recordsmith.sources.formats.boxes.places import Places
from recordsmith.sources.formats.boxes.yolo_config import Config
from recordsmith.sources.formats.picture_names import known_end
from recordsmith.sources.paths import common_folder
from recordsmith.text import listed

_NAMES_FILE = r"(.*/)?(.*\.names|_darknet\.labels|(classes|labels|_classes|class_names)\.txt)"


class ClassNames:
    """The classes of each folder of labels. LabelImg keeps a list of its own in each."""

    def __init__(self, places: Places, config: Config | None, found: AnnotationSet) -> None:
        self._places, self._config, self._found = places, config, found
        files = {file.name: file for file in places.files}
        given = config and config.names_file and known_end(config.names_file, config.folder, files)
        usual = [file for name, file in files.items() if re.fullmatch(_NAMES_FILE, name.lower())]
        self._files = [files[given]] if given else usual
        self._tables: dict[str, dict[int, str]] = {}
        self.of_folder = cache(self._of_folder)

    def _of_folder(self, folder: str) -> tuple[str, dict[int, str]]:
        """The file that names its classes, and these. Without one, numbers are the names."""
        if self._config and self._config.classes:
            name, classes = self._config.name, self._config.classes
        elif self._files:
            file = max(
                self._files,
                key=lambda f: (len(common_folder([f.name, folder])), -f.name.count("/")),
            )
            tree, name = self._places.tree, file.name
            text = self._places.options.texts.decode(tree.reader.read([file])[0], tree.shown(name))
            lines = (nfc(line.strip()) for line in text.rstrip().splitlines())
            classes = {n: line or str(n) for n, line in enumerate(lines)}
        else:
            return "", {}
        self._tables[name] = self._tables.get(name) or _told_apart(classes, self._found.warnings)
        return name, self._tables[name]

    def set_classes(self) -> None:
        """Once all labels are read. The order of the first list holds for all."""
        found, tables = self._found, [*self._tables.values()]
        found.counts_from_0 = True
        if not any(tables):
            if not self._places.options.classes and any(one.boxes for one in found.annotations):
                found.warnings.append(
                    "no data.yaml or classes.txt names the classes, so their numbers are their "
                    "names. --classes takes a file with a name on each line"
                )
            return
        found.classes = {number + 1: name for number, name in tables[0].items()}
        for name in dict.fromkeys(name for table in tables for name in table.values()):
            if name not in found.classes.values():
                found.classes[max(found.classes, default=0) + 1] = name
        found.notes.insert(
            0, f"classes from {listed(self._tables, 3)}, each label its number plus 1"
        )


def _told_apart(classes: dict[int, str], warnings: list[str]) -> dict[int, str]:
    firsts: dict[str, int] = {}
    for key, name in classes.items():
        if firsts.setdefault(name, key) != key:
            firsts[f"{name} ({key})"] = key
            warnings.append(f"two classes are called '{name}', so one is now '{name} ({key})'")
    return {key: name for name, key in firsts.items()}
