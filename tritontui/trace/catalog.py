"""Every kernel seen so far, with where its records are. One thread adds to it while others read."""

import os
import re
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from tritontui.trace.compilation import Compilation
from tritontui.trace.errors import Skipped, TraceError
from tritontui.trace.launch import Launch, read_launch
from tritontui.trace.limits import MAX_SKIPPED_LISTED
from tritontui.trace.sketch import Sketch

_COMPRESSED_COPY = re.compile(r"(\.bin)?\.(ndjson|jsonl|json)(\.gz|\.zst)?$")


class Source(Protocol):
    """A log, or one kernel's stage files."""

    @property
    def path(self) -> str: ...

    @property
    def rank(self) -> int | None: ...


class RecordSource(Source, Protocol):
    def record_bytes(self, offset: int, length: int) -> bytes: ...

    def record(self, offset: int, length: int) -> dict[str, Any]: ...


class Origin(NamedTuple):
    """One place where a kernel's compilation can be read."""

    sketch: Sketch
    load: Callable[[], Compilation]

    @property
    def merit(self) -> tuple[bool, int, bool]:
        return bool(self.sketch.parameters), len(self.sketch.stages), not self.sketch.cache_hit


class LaunchSeries:
    """One kernel's launch records in one file, at twelve bytes each."""

    __slots__ = ("first_times", "lengths", "offsets", "parsed", "source")

    def __init__(self, source: RecordSource, parsed: bool) -> None:
        self.source = source
        self.parsed = parsed
        self.offsets = array("q")
        self.lengths = array("I")
        self.first_times: dict[object, object] = {}
        """The timestamp of each process's first launch, by pid: a copy of the file has the same."""

    def __len__(self) -> int:
        return len(self.lengths)

    def record_bytes(self, position: int) -> bytes:
        return self.source.record_bytes(self.offsets[position], self.lengths[position])

    def load(self, position: int) -> Launch:
        return read_launch(
            self.source.record(self.offsets[position], self.lengths[position]), self.source.rank
        )

    def copies(self, other: "LaunchSeries") -> bool:
        """Whether these are `other`'s launches again: parsed from it, or the same file compressed."""
        ranks = (self.source.rank, other.source.rank)
        # One path twice is a log and the one that took its place.
        if (None not in ranks and ranks[0] != ranks[1]) or self.source.path == other.source.path:
            return False
        return (self.parsed and not other.parsed) or _stem(self.source.path) == _stem(other.source.path)


def _stem(path: str) -> str:
    return _COMPRESSED_COPY.sub("", os.path.basename(path))


class KernelEntry:
    """One hash."""

    def __init__(self, kernel_hash: str, stand_in: Sketch, number: int) -> None:
        self.hash = kernel_hash
        self.number = number
        """Counts up in the order in which kernels were first seen."""
        self.hashless = False
        """These launches named no hash, so they cannot be tied to a compilation."""
        self.origins: dict[Source, Origin] = {}
        self.all_series: dict[Source, LaunchSeries] = {}
        self._stand_in = stand_in
        self._best: Origin | None = None
        self._originals: tuple[int, list[LaunchSeries]] = (0, [])
        self._series_changes = 0

    @property
    def sketch(self) -> Sketch:
        best = self._best
        return best.sketch if best else self._stand_in

    @property
    def name(self) -> str:
        return self.sketch.name

    @property
    def status(self) -> str:
        return "ok" if self._best else "launch-only"

    @property
    def frames(self) -> list[str]:
        """The torch.compile frames that compiled it."""
        return sorted({origin.sketch.frame for origin in list(self.origins.values()) if origin.sketch.frame})

    @property
    def ranks(self) -> list[int]:
        ranks = {source.rank for source in [*self.origins, *self.all_series]}
        return sorted(rank for rank in ranks if rank is not None)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(source.path for source in [*self.origins, *self.all_series]))

    @property
    def series(self) -> list[LaunchSeries]:
        """Its launches without copies, by rank and file name."""
        changes = self._series_changes
        if self._originals[0] != changes:
            self._originals = (changes, _without_copies(list(self.all_series.values())))
        return sorted(self._originals[1], key=lambda series: (_rank_order(series), series.source.path))

    def launch_count(self, rank: int | None = None) -> int:
        return sum(len(series) for series in self.series if rank is None or series.source.rank == rank)

    def launch(self, number: int) -> Launch:
        """One of its written launch records, counted from 0."""
        position = number
        for series in self.series:
            if 0 <= position < len(series):
                return series.load(position)
            position -= len(series)
        raise TraceError(f"there is no launch {number}: {self.name} has {number - position}, counted from 0")

    def load(self) -> Compilation:
        """Read the compilation. A kernel known only by its launches has metadata and nothing else."""
        best = self._best
        return best.load() if best else Compilation(metadata=self._stand_in.metadata)

    def add_origin(self, source: Source, origin: Origin) -> None:
        if source not in self.origins or origin.merit > self.origins[source].merit:
            self.origins[source] = origin
        if self._best is None or origin.merit > self._best.merit:
            self._best = origin

    def add_series(self, series: LaunchSeries) -> None:
        self.all_series[series.source] = series
        self._series_changes += 1

    def forget(self, source: Source) -> None:
        if self.origins.pop(source, None):
            self._best = max(self.origins.values(), key=lambda origin: origin.merit, default=None)
        if self.all_series.pop(source, None) is not None:
            self._series_changes += 1


def _rank_order(series: LaunchSeries) -> int:
    rank = series.source.rank
    return -1 if rank is None else rank


def _without_copies(candidates: list[LaunchSeries]) -> list[LaunchSeries]:
    kept: list[LaunchSeries] = []
    starting_at: dict[tuple[object, object], list[LaunchSeries]] = {}
    # Raw first: parsing drops some launches, and only a raw file goes on growing.
    for series in sorted(candidates, key=lambda series: (series.parsed, len(series.source.path))):
        starts = list(series.first_times.items())
        if not any(series.copies(other) for start in starts for other in starting_at.get(start, ())):
            kept.append(series)
            for start in starts:
                starting_at.setdefault(start, []).append(series)
    return kept


class Catalog:
    def __init__(self) -> None:
        self.entries: dict[str, KernelEntry] = {}
        self.skipped: list[Skipped] = []
        self.skipped_count = 0
        """May exceed the length of `skipped`, which has a limit."""
        self.version = 0
        """Goes up with every change."""
        self._kernels_seen = 0

    def entry(self, kernel_hash: str, stand_in: Sketch) -> KernelEntry:
        if kernel_hash not in self.entries:
            self.entries[kernel_hash] = KernelEntry(kernel_hash, stand_in, self._kernels_seen)
            self._kernels_seen += 1
        self.version += 1
        return self.entries[kernel_hash]

    def add_compilation(self, kernel_hash: str, source: Source, origin: Origin) -> None:
        self.entry(kernel_hash, origin.sketch).add_origin(source, origin)

    def skip(self, skipped: Skipped) -> None:
        self.skipped_count += 1
        self.version += 1
        if len(self.skipped) < MAX_SKIPPED_LISTED:
            self.skipped.append(skipped)

    def forget(self, source: Source) -> None:
        """Drop all that came from a source whose bytes are gone."""
        for entry in list(self.entries.values()):
            entry.forget(source)
            if not entry.origins and not entry.all_series:
                del self.entries[entry.hash]
        kept = [skipped for skipped in self.skipped if skipped.file != source.path]
        self.skipped_count -= len(self.skipped) - len(kept)
        self.skipped = kept
        self.version += 1
