"""Sends a terminal only the cells that changed.

Textual redraws a changed line from its widget's left edge, and spells out both colours for every token.
Over SSH that is most of the traffic, so this keeps a copy of the screen and writes the difference.
"""

import re
from functools import lru_cache

from rich.cells import get_character_cell_size
from rich.color import Color

_MOVE = re.compile(r"\x1b\[(\d+);(\d+)H")
_SGR = re.compile(r"\x1b\[([\d;]*)m")
_EXACT_256 = {
    "2;{};{};{}".format(*Color.from_ansi(index).get_truecolor()): f"5;{index}" for index in range(16, 256)
}
_UNKNOWN = "\uffff"
_SECOND_HALF = "\0"
# Underline, reverse and strike-through show on a blank; the other attributes do not.
_SHOWS_ON_BLANK = frozenset({"4", "7", "9"})

_Pen = tuple[str, str, tuple[str, ...]]
"""Foreground, background and attributes, as SGR parameters."""
_PLAIN: _Pen = ("39", "49", ())
_Run = tuple[str, str, _Pen, bool]
"""Text, its cells, its pen, and whether it is all blanks."""


@lru_cache(maxsize=4096)
def _with_codes(pen: _Pen, codes: str) -> _Pen:
    foreground, background, attributes = pen
    for code in re.findall(r"[34]8;5;\d+|[34]8;2;\d+;\d+;\d+|\d+", codes or "0"):
        if ";" in code:
            code = code[:3] + _EXACT_256.get(code[3:], code[3:])
        if code == "0":
            foreground, background, attributes = _PLAIN
        elif len(code) > 1 and code[0] in "39":
            foreground = code
        elif len(code) > 1 and code[0] in "41":
            background = code
        else:
            attributes += (code,)
    return foreground, background, attributes


@lru_cache(maxsize=4096)
def _change(old: _Pen | None, new: _Pen) -> str:
    codes = []
    if old is None or not set(old[2]) <= set(new[2]):
        old, codes = _PLAIN, ["0"]
    codes += [code for code in new[2] if code not in old[2]]
    codes += [code for code, before in zip(new[:2], old[:2], strict=True) if code != before]
    return f"\x1b[{';'.join(codes)}m" if codes else ""


def _cells(text: str) -> str | None:
    """One character for each cell, or None if the text cannot be laid out that simply."""
    if text.isascii():
        return text if text.isprintable() else None
    sizes = [get_character_cell_size(character) for character in text]
    if 0 in sizes:
        return None
    return "".join(c + _SECOND_HALF * (size - 1) for c, size in zip(text, sizes, strict=True))


class ScreenDiff:
    def __init__(self) -> None:
        self._rows: dict[int, tuple[str, str]] = {}
        """The characters, and the pens as one character each."""
        self._pen_ids: dict[_Pen, str] = {}
        self._parse = lru_cache(maxsize=2048)(self._parse_uncached)
        self._pen: _Pen | None = None
        self._cursor: tuple[int, int] | None = None

    def forget(self) -> None:
        """The terminal may no longer show what was sent."""
        self._rows.clear()

    def filter(self, data: str) -> str:
        parts = _MOVE.split(data)
        if parts[0] or len(parts) == 1:
            if "\x1b[?1049" in data or len(parts) > 1:
                self.forget()
            return data
        self._pen = self._cursor = None
        out: list[str] = []
        for index in range(1, len(parts), 3):
            y, x = int(parts[index]), int(parts[index + 1]) - 1
            for line in parts[index + 2].split("\n"):
                if line:
                    self._write(y, x, line, out)
                y, x = y + 1, 0
        return "".join(out) + "\x1b[0m" if out else ""

    def _parse_uncached(self, line: str) -> tuple[list[_Run], str, str] | None:
        runs: list[_Run] = []
        pen, pens = _PLAIN, []
        for index, part in enumerate(_SGR.split(line)):
            if index % 2:
                pen = _with_codes(pen, part)
            elif part:
                if (cells := _cells(part)) is None:
                    return None
                blank = not part.strip(" ") and _SHOWS_ON_BLANK.isdisjoint(pen[2])
                runs.append((part, cells, pen, blank))
                seen = ("", pen[1], ()) if blank else pen
                pens.append(self._pen_ids.setdefault(seen, chr(len(self._pen_ids) % 0xD000)) * len(cells))
        return runs, "".join(run[1] for run in runs), "".join(pens)

    def _write(self, y: int, x: int, line: str, out: list[str]) -> None:
        parsed = self._parse(line)
        if parsed is None:
            out.append(f"\x1b[0m\x1b[{y};{x + 1}H{line}")
            self._rows.pop(y, None)
            self._pen = self._cursor = None
            return
        runs, cells, pens = parsed
        end = x + len(cells)
        old_cells, old_pens = (old.ljust(end, _UNKNOWN) for old in self._rows.get(y, ("", "")))
        if old_cells[x:end] == cells and old_pens[x:end] == pens:
            return
        self._rows[y] = (old_cells[:x] + cells + old_cells[end:], old_pens[:x] + pens + old_pens[end:])
        start = x
        for text, run_cells, pen, blank in runs:
            stop = start + len(run_cells)
            same_pens = old_pens[start:stop] == pens[start - x : stop - x]
            if not same_pens or old_cells[start:stop] != run_cells:
                written = len(run_cells)
                if blank:
                    # Padding mostly lands on older padding.
                    kept_cells = written - len(old_cells[start:stop].rstrip(" "))
                    kept_pens = written - len(old_pens[start:stop].rstrip(pens[start - x]))
                    written -= min(kept_cells, kept_pens)
                    text = text[:written]
                self._emit(y, start, text, pen, blank, out)
                # Terminals disagree on the width of some characters, so the next run is placed afresh.
                self._cursor = (y, start + written) if text.isascii() else None
            start = stop

    def _emit(self, y: int, x: int, text: str, pen: _Pen, blank: bool, out: list[str]) -> None:
        if self._cursor != (y, x):
            forward = self._cursor is not None and self._cursor[0] == y and self._cursor[1] < x
            out.append(f"\x1b[{x - self._cursor[1]}C" if forward and self._cursor else f"\x1b[{y};{x + 1}H")
        current = self._pen
        if blank and current and _SHOWS_ON_BLANK.isdisjoint(current[2]):
            pen = (current[0], pen[1], current[2])
        if pen != current:
            out.append(_change(current, pen))
            self._pen = pen
        out.append(text)
