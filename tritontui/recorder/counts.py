"""Launches that are counted rather than written."""

from typing import Any


class Count:
    """Only ever added to by the launching thread, so that reporting needs no lock."""

    __slots__ = ("_reported", "kernel", "key", "launches", "timings")

    def __init__(self, key: int | str, kernel: tuple[str, str]) -> None:
        self.key = key
        """The id of the written launch that these repeat, or else `benchmark` or `other`."""
        self.kernel = kernel
        """Hash and name."""
        self.launches = 0
        self.timings: list[float] = []
        self._reported = 0

    def report(self, event: dict[str, Any]) -> None:
        """Add to the event what has happened since the last report."""
        new = self.launches - self._reported
        self._reported += new
        if new and isinstance(self.key, int):
            event.setdefault("repeats", {})[str(self.key)] = new
        elif new:
            unwritten = event.setdefault("unwritten", {}).setdefault(self.kernel[0], {"name": self.kernel[1]})
            unwritten[self.key] = unwritten.get(self.key, 0) + new
        if timings := self.timings[:]:
            del self.timings[: len(timings)]
            summary = [
                len(timings),
                *(round(value, 2) for value in (sum(timings), min(timings), max(timings))),
            ]
            event.setdefault("gpu_microseconds", {})[str(self.key)] = summary
