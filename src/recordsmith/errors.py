"""Defines one root error, and a kind of error for each exit code."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from recordsmith.text import printable, redacted


class RecordsmithError(Exception):
    """An error that says where, why and what to do. `details` has a line for each culprit."""

    exit_code = 1

    def __init__(self, message: str, details: Sequence[str] = (), advice: str = "") -> None:
        super().__init__(redacted(message), tuple(map(redacted, details)), redacted(advice))

    def __str__(self) -> str:
        message, details, advice = self.args
        notes = map(redacted, getattr(self, "__notes__", ()))
        lines = [message, *(f"  {line}" for line in (*details, *notes)), advice]
        return "\n".join(printable(line) for line in lines if line)


class DataError(RecordsmithError):
    """The data is at fault: bad input, damaged records, an output in the way."""


class UsageError(RecordsmithError, ValueError):
    """The call is at fault: a wrong option, or a path that does not exist."""

    exit_code = 2


class MachineError(RecordsmithError):
    """The machine is at fault: disk, permission, network, a missing extra, a lost worker."""

    exit_code = 3


def missing_extra(extra: str, purpose: str) -> MachineError:
    return MachineError(
        f"{purpose} needs the extra '{extra}'",
        advice=f"In recordsmith's folder, run: pip install '.[{extra}]'",
    )


_ADVICE = {
    errno.ENOSPC: "Free some space, then run the same command again.",
    errno.EDQUOT: "Free some space, then run the same command again.",
    errno.EACCES: "Check the permissions, then run the same command again.",
    errno.EMFILE: "Use fewer --workers, or raise the limit with ulimit -n.",
}


_IS_CALLERS = "_recordsmith_is_callers"


@contextmanager
def callers_errors() -> Iterator[None]:
    """Wrap the caller's own code, so that `machine_errors` lets its errors pass as they are."""
    try:
        yield
    except (OSError, MemoryError) as error:
        setattr(error, _IS_CALLERS, True)
        raise


@contextmanager
def machine_errors() -> Iterator[None]:
    """Turn the system's errors into ours. Every public function is wrapped in this."""
    try:
        yield
    except OSError as error:
        if vars(error).pop(_IS_CALLERS, False):
            raise
        where = f"{error.filename}: " if error.filename else ""
        advice = _ADVICE.get(error.errno or 0, "Fix the cause, then run the same command again.")
        raise MachineError(f"{where}{error.strerror or error}", advice=advice) from error
    except MemoryError as error:
        if vars(error).pop(_IS_CALLERS, False):
            raise
        advice = "Use fewer --workers, or lower --max-pixels or --max-bytes."
        raise MachineError("out of memory", advice=advice) from error
