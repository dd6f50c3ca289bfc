"""Files one log's records in the catalog."""

import json
from array import array
from functools import partial
from typing import Any

import msgspec

from tritontui.trace import lenient_json
from tritontui.trace.catalog import Catalog, KernelEntry, Origin
from tritontui.trace.compilation import Compilation, content_id, read_compilation
from tritontui.trace.errors import Skipped
from tritontui.trace.heads import Head, decode_head, decode_unusual_head, sketch_compilation
from tritontui.trace.lenient_json import as_dict, as_int, as_list, as_str
from tritontui.trace.notes import Note
from tritontui.trace.ranks import RankBook
from tritontui.trace.series import GpuTime, LaunchSeries, RecordSource
from tritontui.trace.sketch import Sketch, frame_name, target_name

_OWN_EVENTS = frozenset({"process", "launch_counts", "load", "stage", "launch_failure", "autotune"})
_SERIES_SHIFT = 40


class _LaunchIds:
    """Finds a written launch by the id that later counts use. Ids count up, so an array serves."""

    def __init__(self) -> None:
        self._places = array("q")
        self._series: list[LaunchSeries] = []
        self._numbers: dict[LaunchSeries, int] = {}

    def add(self, launch_id: int, series: LaunchSeries) -> None:
        if 0 <= launch_id < len(self._places) + 1000:
            if series not in self._numbers:
                self._numbers[series] = len(self._series)
                self._series.append(series)
            self._places.extend([-1] * (launch_id + 1 - len(self._places)))
            self._places[launch_id] = self._numbers[series] << _SERIES_SHIFT | len(series) - 1

    def find(self, launch_id: str) -> tuple[LaunchSeries, int] | None:
        known = launch_id.isdecimal() and int(launch_id) < len(self._places)
        number, position = divmod(self._places[int(launch_id)] if known else -1, 1 << _SERIES_SHIFT)
        return (self._series[number], position) if number >= 0 else None


class LogRecords:
    """The framer's sink."""

    def __init__(self, source: RecordSource, catalog: Catalog, ranks: RankBook) -> None:
        self._ranks = ranks
        self._launch_ids = _LaunchIds()
        self._source = source
        self._catalog = catalog
        self._series: dict[str, LaunchSeries] = {}
        self._entry_of: dict[LaunchSeries, KernelEntry] = {}
        self._last_skipped_line = 0
        self._held: list[Skipped] = []
        self.events = 0
        """How many records had an event type, known to us or not."""
        self.rejects = 0

    @property
    def first_reject(self) -> Skipped | None:
        return self._held[0] if self._held else None

    def take_line(self, record: memoryview, offset: int, line: int) -> bool:
        try:
            head = decode_head(record)
        except (msgspec.DecodeError, RecursionError):
            return False
        self._take(head, record, offset, line)
        return True

    def take_object(self, record: memoryview, offset: int, line: int) -> str | None:
        if self.take_line(record, offset, line):
            return None
        try:
            value = lenient_json.loads(record)
        except json.JSONDecodeError as error:
            return f"not valid JSON: {error.msg.lower().removesuffix(' at')} at character {error.pos + 1}"
        except ValueError as error:
            return str(error)
        try:
            self._take(decode_unusual_head(value), record, offset, line)
        except msgspec.ValidationError as error:
            if value.get("event_type") in ("compilation", "launch"):
                self._count_event()
                self.skip(line, f"the {value['event_type']} has the wrong shape: {error}")
        return None

    def skip(self, line: int, reason: str) -> None:
        if line == self._last_skipped_line:
            return
        self._last_skipped_line = line
        self.rejects += 1
        skipped = Skipped(self._source.path, line, reason)
        # A file that never shows an event is reported once, as no trace, rather than line by line.
        if self.events:
            self._catalog.skip(skipped)
        else:
            self._held.append(skipped)

    def _count_event(self) -> None:
        self.events += 1
        while self._held:
            self._catalog.skip(self._held.pop(0))

    def _take(self, head: Head, record: memoryview, offset: int, line: int) -> None:
        if head.event_type is None:
            self.skip(line, 'the record has no "event_type"')
            return
        self._count_event()
        try:
            if head.event_type == "launch":
                self._take_launch(head, record, offset)
            elif head.event_type in ("compilation", "compilation_failure"):
                self._take_compilation(head, offset, len(record))
            elif head.event_type in _OWN_EVENTS:
                self._take_own_event(lenient_json.loads(record), offset, len(record))
        except ValueError as error:
            self.skip(line, str(error))

    def _take_compilation(self, head: Head, offset: int, length: int) -> None:
        kernel_hash, sketch = sketch_compilation(head)
        # A parsed file's fake compilation only stands in for a missing one; its launches follow.
        if not head.is_fake:
            origin = Origin(sketch, partial(self._load, offset, length))
            self._catalog.add_compilation(kernel_hash, self._source, origin)

    def _load(self, offset: int, length: int) -> Compilation:
        return read_compilation(self._source.record(offset, length))

    def _take_launch(self, head: Head, record: memoryview, offset: int) -> None:
        metadata = head.compilation_metadata
        kernel_hash = metadata.hash if metadata else None
        key = kernel_hash or f"\0{head.name}"
        series = self._series.get(key)
        if series is None:
            series = self._series[key] = self._start_series(head, record, kernel_hash)
        if head.pid not in series.first_times:
            series.first_times[head.pid] = head.timestamp
        series.offsets.append(offset)
        series.lengths.append(len(record))
        if len(series) == 1:
            series.first_record = hash(bytes(record))
            self._entry_of[series].add_series(series)
        if head.launch_id is not None:
            self._launch_ids.add(head.launch_id, series)
        self._catalog.version += 1

    def _start_series(self, head: Head, record: memoryview, kernel_hash: str | None) -> LaunchSeries:
        name = head.name or "unnamed"
        stand_in = Sketch(name)
        if kernel_hash not in self._catalog.entries:
            metadata = as_dict(lenient_json.loads(record).get("compilation_metadata"))
            stand_in = Sketch(name, target_name(metadata), metadata_json=json.dumps(metadata).encode())
        entry = self._catalog.entry(kernel_hash or content_id([b"launch", name.encode()]), stand_in)
        entry.hashless = not kernel_hash
        series = LaunchSeries(self._source, parsed=head.occurrence_id is not None or self._named_as_parsed())
        self._entry_of[series] = entry
        return series

    def _take_own_event(self, event: dict[str, Any], offset: int, length: int) -> None:
        """The additions that docs/trace-format.md describes."""
        kind, read = event["event_type"], partial(self._source.record, offset, length)
        self._catalog.version += 1
        if kind == "process":
            if (rank := as_int(event.get("rank"))) is not None:
                self._ranks.declare(self._source.path, rank)
        elif kind == "launch_counts":
            self._take_counts(event)
        elif kind == "autotune":
            for config in map(as_dict, as_list(event.get("configs"))):
                self._add_note(config.get("hash"), event.get("kernel_name"), Note(kind, None, read))
        else:
            detail = as_str(event.get("stage")) or frame_name(as_dict(event.get("pt_info")))
            kind = "load_failure" if kind == "load" and event.get("error") else kind
            self._add_note(event.get("hash"), event.get("name"), Note(kind, detail, read))

    def _add_note(self, kernel_hash: object, name: object, note: Note) -> None:
        if as_str(kernel_hash):
            entry = self._catalog.entry(as_str(kernel_hash), Sketch(as_str(name) or "unnamed"))
            entry.notes.setdefault(self._source, []).append(note)

    def _take_counts(self, event: dict[str, Any]) -> None:
        for launch_id, repeats in as_dict(event.get("repeats")).items():
            if (place := self._launch_ids.find(launch_id)) and (as_int(repeats) or 0) > 0:
                series, position = place
                series.repeats[position] = series.repeats.get(position, 0) + repeats
                series.counted += repeats
                series.updates += 1
        for launch_id, summary in as_dict(event.get("gpu_microseconds")).items():
            numbers = [number for number in as_list(summary) if type(number) in (int, float)]
            if (place := self._launch_ids.find(launch_id)) and len(numbers) == 4 and numbers[0] > 0:
                series, position = place
                series.gpu_times[position] = GpuTime(*numbers).plus(series.gpu_times.get(position))
                series.updates += 1
        for kernel_hash, counts in as_dict(event.get("unwritten")).items():
            if kernel_hash not in self._series:
                entry = self._catalog.entry(
                    kernel_hash, Sketch(as_str(as_dict(counts).get("name")) or "unnamed")
                )
                series = self._series[kernel_hash] = LaunchSeries(self._source, parsed=False)
                self._entry_of[series] = entry
                entry.add_series(series)
            series = self._series[kernel_hash]
            for why, count in as_dict(counts).items():
                if (as_int(count) or 0) > 0:
                    series.unwritten[why] = series.unwritten.get(why, 0) + count
                    series.counted += count

    def _named_as_parsed(self) -> bool:
        name = self._source.path.rpartition("/")[2]
        return "_mapped." in name or (name.startswith("f") and "_fc" in name and "_cai" in name)
