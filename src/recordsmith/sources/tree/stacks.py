"""Groups the grey files that are the channels of one image: 100_red.png, 100_green.png ..."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from recordsmith.dataset.manifest import Skipped
from recordsmith.sources.paths import without_extension
from recordsmith.storage import Entry


class Stacks(NamedTuple):
    files: dict[str, list[Entry]]
    """The keys are the images' names, and the files are in the order of the channels."""
    rejected: list[Skipped]
    unused: int
    """So many files are for channels that were not asked for."""


def group_stacks(files: Sequence[Entry], channels: Sequence[str]) -> Stacks:
    wanted = [channel.lower() for channel in channels]
    suffix = re.compile(rf"(.*?)[_\-. /]({'|'.join(map(re.escape, wanted))})", re.I | re.S)
    found: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    strays = []
    for file in files:
        if match := suffix.fullmatch(without_extension(file.name)):
            found[match[1]][match[2].lower()].append(file)
        else:
            strays.append(file.name)

    whole, rejected = {}, []
    for name, parts in found.items():
        if missing := [channel for channel in channels if channel.lower() not in parts]:
            rejected.append(Skipped(name, f"has no file for channel {', '.join(missing)}"))
        elif twice := [channel for channel in channels if len(parts[channel.lower()]) > 1]:
            rejected.append(Skipped(name, f"has several files for channel {', '.join(twice)}"))
        else:
            whole[name] = [parts[channel][0] for channel in wanted]
    lone = [name for name in strays if _without_channel(name) not in found]
    rejected += [Skipped(name, f"its name ends in none of {', '.join(channels)}") for name in lone]
    return Stacks(whole, rejected, len(strays) - len(lone))


def _without_channel(name: str) -> str:
    return re.sub(r"[_\-. /][^_\-. /]*$", "", without_extension(name))
