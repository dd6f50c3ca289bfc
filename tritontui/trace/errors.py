"""What can go wrong with the user's input."""

from typing import NamedTuple


class TraceError(Exception):
    """The input cannot be used. The message is one line that names the cause."""


class Skipped(NamedTuple):
    """A part of the input that was left out. `line` is None when it is a whole file."""

    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.reason}"


def os_reason(error: OSError) -> str:
    """An operating system error, worded to follow a path and a colon."""
    return (error.strerror or str(error)).lower()
