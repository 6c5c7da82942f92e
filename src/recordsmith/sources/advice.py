"""Builds the advice in messages, with commands that can be pasted."""

import shlex
from collections.abc import Sequence

from recordsmith.sources.tree.files import Tree

AGAIN = "Download or write it again."
FROM_PYTHON = (
    "recordsmith does not read this form; docs/from-python.md shows how to pack it from Python"
)
MISREAD = (
    "The source was probably misread, or is incomplete. Mend that one cause, or say how to read "
    "it: docs/inputs.md has the options."
)


def pack_command(
    tree: Tree, sources: Sequence[tuple[str | None, str]], *options: str, joined: Sequence[str] = ()
) -> str:
    """Return a `pack` command. `sources` pair a split with a path within the tree, '' for all."""
    is_inside = tree.is_archive and bool(joined or any(path for _, path in sources))
    paths = [
        _pasteable(tree, path) if path or is_inside else tree.location or "." for _, path in sources
    ]
    words = [
        f"{split}={path}" if split else path
        for (split, _), path in zip(sources, paths, strict=True)
    ]
    joining = [word for table in joined for word in ("--join", _pasteable(tree, table))]
    command = shlex.join(["recordsmith", "pack", *words, "out/", *joining, *options])
    return f"in the unpacked archive, {command}" if is_inside else command


def _pasteable(tree: Tree, path: str) -> str:
    """Return a path for a command. One within an archive holds only once that is unpacked."""
    return (path.rstrip("/") or ".") if tree.is_archive else tree.shown(path)
