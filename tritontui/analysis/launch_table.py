"""A kernel's launches, with identical ones collapsed and what varies set apart from what does not."""

from array import array
from functools import lru_cache
from typing import NamedTuple

from tritontui.analysis.arguments import launch_fields
from tritontui.trace.catalog import KernelEntry, LaunchSeries
from tritontui.trace.heads import launch_fingerprint
from tritontui.trace.launch import Launch

# A step counter makes every launch different. Past this many kinds, a new kind's repeats get rows of their own.
MAX_KINDS = 50_000
_RECENT_RECORDS = 4096
_WIDEST_COLUMN = 60


class LaunchRow(NamedTuple):
    number: int
    """Its first launch, as `--launch` counts."""
    repeats: int
    launch: Launch
    fields: dict[str, str]


class LaunchTable:
    """Filled a batch at a time by one thread, and read by any. A row costs 16 bytes."""

    def __init__(self, kernel: KernelEntry, rank: int | None = None) -> None:
        self.kernel = kernel
        self.rank = rank
        self.launches_read = 0
        self.shared: dict[str, str] = {}
        """Fields with one value in every launch that has them."""
        self.varying: dict[str, int] = {}
        """The other fields, with the width of their longest value."""
        self._series: list[LaunchSeries] = []
        self._progress: dict[LaunchSeries, int] = {}
        self._places = array("q")
        self._repeats = array("q")
        self._row_of_kind: dict[int, int] = {}
        self._row_of_record: dict[tuple[int | None, int], int] = {}
        self._load = lru_cache(maxsize=256)(self._load_uncached)

    def __len__(self) -> int:
        return len(self._repeats)

    @property
    def outdated(self) -> bool:
        """A file that it read from was rewritten, so a new table is needed."""
        return not set(self._series) <= set(self.kernel.series)

    @property
    def columns(self) -> list[str]:
        """Statistics go last: they vary whenever the data does, and say least."""
        return sorted(self.varying, key=lambda name: name.endswith(" values"))

    def row(self, index: int) -> LaunchRow:
        """Raises TraceError if the file has changed."""
        series, position = divmod(self._places[index], 1 << 40)
        earlier = 0
        for other in self.kernel.series:
            if other is self._series[series]:
                break
            earlier += len(other)
        return LaunchRow(earlier + position, self._repeats[index], *self._load(series, position))

    def _load_uncached(self, series: int, position: int) -> tuple[Launch, dict[str, str]]:
        launch = self._series[series].load(position)
        return launch, launch_fields(launch)

    def read(self, most: int) -> bool:
        """Take in up to `most` more launches. False when there were none."""
        for series in self.kernel.series:
            done = self._progress.get(series, 0)
            if done < len(series) and self.rank in (None, series.source.rank):
                if series not in self._progress:
                    self._series.append(series)
                number = self._series.index(series)
                for position in range(done, min(len(series), done + most)):
                    self._progress[series] = position + 1
                    self._take(series, number, position)
                return True
        return False

    def read_all(self) -> None:
        while self.read(4096):
            pass

    def _take(self, series: LaunchSeries, number: int, position: int) -> None:
        fingerprint = (series.source.rank, launch_fingerprint(series.record_bytes(position)))
        row = self._row_of_record.get(fingerprint)
        if row is None:
            fields = launch_fields(series.load(position))
            kind = hash(tuple(fields.items()))
            row = self._row_of_kind.get(kind, len(self))
            if row == len(self):
                self._compare(fields)
                self._places.append(number << 40 | position)
                self._repeats.append(0)
                if len(self._row_of_kind) < MAX_KINDS:
                    self._row_of_kind[kind] = row
            if len(self._row_of_record) >= _RECENT_RECORDS:
                self._row_of_record.clear()
            self._row_of_record[fingerprint] = row
        self._repeats[row] += 1
        self.launches_read += 1

    def _compare(self, fields: dict[str, str]) -> None:
        # Copied, since another thread may be going through them.
        shared, varying = dict(self.shared), dict(self.varying)
        for name, value in fields.items():
            if name in varying:
                varying[name] = max(varying[name], min(len(value), _WIDEST_COLUMN))
            elif shared.setdefault(name, value) != value:
                varying[name] = min(max(len(shared.pop(name)), len(value)), _WIDEST_COLUMN)
        order = {name: index for index, name in enumerate(fields)}
        self.shared = shared
        self.varying = dict(sorted(varying.items(), key=lambda item: order.get(item[0], len(order))))
