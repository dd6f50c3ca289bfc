"""Launches that are counted rather than written.

The counters live in mapped files where there is a folder for them. A process that is terminated, as a
multiprocessing pool's workers are, gets no chance to report, and whoever started the recording does it instead.
"""

import contextlib
import glob
import json
import mmap
import os
import tempfile
import threading
from collections.abc import MutableSequence
from typing import Any, cast

from .writer import stamp

_PAGE_COUNTERS = 1024
_PAGE_BYTES = _PAGE_COUNTERS * 16


class Count:
    """Launching threads only add to `cell[0]`, and the reporter only to `cell[1]`, so there is no lock."""

    __slots__ = ("cell", "kernel", "key", "timings")

    def __init__(
        self, key: int | str, kernel: tuple[str, str], cell: MutableSequence[int] | None = None
    ) -> None:
        self.key = key
        """The id of the written launch that these repeat, or else `benchmark` or `other`."""
        self.kernel = kernel
        """Hash and name."""
        self.cell = [0, 0] if cell is None else cell
        """How many launches there were, and how many of them have been reported."""
        self.timings: list[float] = []

    def report(self, event: dict[str, Any]) -> None:
        """Add to the event what has happened since the last report."""
        new = self.cell[0] - self.cell[1]
        self.cell[1] += new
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


def _cell(page: Any, slot: int) -> MutableSequence[int]:
    return cast(MutableSequence[int], memoryview(page).cast("q")[2 * slot : 2 * slot + 2])


class CounterFiles:
    """Each file is a page of counters, and then a line for each that says what it counts."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self._page: tuple[str, mmap.mmap] | None = None
        self._used = 0

    def new_count(self, key: int | str, kernel: tuple[str, str], trace_file: str | None) -> Count:
        with self._lock:
            try:
                if self._folder and trace_file:
                    if self._page is None or self._used == _PAGE_COUNTERS:
                        self._page, self._used = self._new_page(), 0
                    with open(self._page[0], "a") as file:
                        file.write(json.dumps([os.getpid(), trace_file, key, kernel]) + "\n")
                    self._used += 1
                    return Count(key, kernel, _cell(self._page[1], self._used - 1))
            except (OSError, ValueError):
                self._folder = None
        return Count(key, kernel)

    def _new_page(self) -> tuple[str, mmap.mmap]:
        descriptor, path = tempfile.mkstemp(prefix="counts-", dir=self._folder)
        with open(descriptor, "r+b") as file:
            file.write(bytes(_PAGE_BYTES))  # really written: touching a hole on a full disk is a bus error
            file.flush()
            return path, mmap.mmap(descriptor, _PAGE_BYTES)


def report_for_the_dead(folder: str) -> None:
    """Append to each ended process's trace the counts that it did not live to write."""
    traces: dict[tuple[int, str], dict[object, Count]] = {}
    for path in glob.glob(os.path.join(glob.escape(folder), "counts-*")):
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            page = bytearray(file.read(_PAGE_BYTES))
            counters = (json.loads(line) for line in file if line.endswith(b"\n"))
            for slot, (pid, trace_file, key, kernel) in enumerate(counters):
                name = str(key) if isinstance(key, int) else (kernel[0], key)
                count = traces.setdefault((pid, trace_file), {}).setdefault(name, Count(key, kernel))
                count.cell[0] += _cell(page, slot)[0]
    for (pid, trace_file), counts in traces.items():
        with contextlib.suppress(OSError, ValueError):
            if any(count.cell[0] for count in counts.values()) and not _is_alive(pid):
                _complete(trace_file, pid, counts)


def _complete(trace_file: str, pid: int, counts: dict[object, Count]) -> None:
    # Only the trace itself says what was reported: a process can die between counting as done and writing.
    with open(trace_file, "r+b") as trace:
        line = b"\n"
        for line in trace:
            if line.startswith(b'{"event_type":"launch_counts"') and line.endswith(b"\n"):
                written = json.loads(line)
                numbers = list(written.get("repeats", {}).items())
                for kernel_hash, reasons in written.get("unwritten", {}).items():
                    numbers += [((kernel_hash, why), number) for why, number in reasons.items()]
                for name, number in numbers:
                    if name in counts:
                        counts[name].cell[1] += number
        event: dict[str, Any] = {}
        for count in counts.values():
            count.report(event)
        if event:
            record = {"event_type": "launch_counts", "pid": pid, "timestamp": stamp(), **event}
            text = json.dumps(record, separators=(",", ":")).encode()
            trace.write(b"\n" * (not line.endswith(b"\n")) + text + b"\n")


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
