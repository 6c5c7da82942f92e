"""The names under which the classes of boxes and masks are written."""

from collections.abc import Mapping

from recordsmith.sources.classes import nfc
from recordsmith.text import listed, printable


def written_names(classes: Mapping[int, str], differences: list[str]) -> dict[int, str]:
    """As `pack` reads them: distinct, in UTF-8, and without blanks at their ends."""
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
        differences.append(f"these classes have a new name: {listed(changed)}")
    return names
