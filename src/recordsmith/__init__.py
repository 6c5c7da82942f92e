"""Turn image datasets into TFRecord files, and prove that they are sound.

The names in `__all__`, and those in `recordsmith.tf`, are the public interface. Every other module
is internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from recordsmith import display
from recordsmith.errors import DataError, MachineError, RecordsmithError, UsageError
from recordsmith.version import __version__

if TYPE_CHECKING:
    from recordsmith.api.inspecting import inspect
    from recordsmith.api.verifying import verify
    from recordsmith.diffing.job import diff
    from recordsmith.loading.dataset import Dataset
    from recordsmith.packing.job import pack
    from recordsmith.repairing.job import repair
    from recordsmith.unpacking.job import unpack

__all__ = [
    "DataError",
    "Dataset",
    "MachineError",
    "RecordsmithError",
    "UsageError",
    "__version__",
    "diff",
    "inspect",
    "pack",
    "repair",
    "unpack",
    "verify",
]

# Loaded on first use, so that `--help` does not wait for NumPy.
_HOMES = {
    "Dataset": "loading.dataset",
    "diff": "diffing.job",
    "inspect": "api.inspecting",
    "pack": "packing.job",
    "repair": "repairing.job",
    "unpack": "unpacking.job",
    "verify": "api.verifying",
}


def _render_view(result: object) -> str:
    from recordsmith.reports.notebook import render_view

    return render_view(result)


display.Displayed._render_view = _render_view

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'recordsmith' has no attribute {name!r}")
        return getattr(import_module(f"recordsmith.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
