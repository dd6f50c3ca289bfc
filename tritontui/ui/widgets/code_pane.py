"""One pane of code: its listing, cursor, linked lines, search and selection."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import chain, islice

from textual import events

from tritontui.analysis.wording import short_name
from tritontui.ir.links import Anchor, Linked
from tritontui.ir.stages import PYTHON
from tritontui.ir.tokens import Token
from tritontui.ui.listing import Listing, SourceListing, StageListing
from tritontui.ui.spans import Row, Span, Spans, text_width, width_of
from tritontui.ui.widgets.row_view import RowView

_EXACT_MARK, _RELATED_MARK = Span("■", "link"), Span("·", "related")
_MOST_MATCHES_IN_A_LINE = 200


class CodePane(RowView):
    def __init__(self, on_move: "Callable[[CodePane], None]") -> None:
        super().__init__(on_move=lambda: on_move(self))
        self.wanted: str | None = None
        """The stage that the user set, which not every kernel has. None for a closed pane."""
        self.share = 4
        self.raw = False
        self.listing = Listing(PYTHON)
        self.leads = False
        """Its cursor is what the other panes follow."""
        self.search: re.Pattern[str] | None = None
        self.selection_start: int | None = None
        self.counts: tuple[str, dict[int, int]] | None = None
        self.expression: dict[int, Token] = {}
        self._lines: Sequence[int] = ()
        self._exact: set[int] = set()
        self._related: set[int] = set()
        self._approximate = False
        self._blocks: list[int] = []
        self._dragged_from: int | None = None

    @property
    def row_count(self) -> int:
        return len(self._lines)

    @property
    def line(self) -> int | None:
        return self._lines[self.cursor] if self._lines else None

    @property
    def file(self) -> str:
        return self.listing.source.file if isinstance(self.listing, SourceListing) else ""

    @property
    def here(self) -> Anchor | None:
        return None if self.line is None else Anchor(self.listing.stage, self.line, self.file)

    @property
    def has_blocks(self) -> bool:
        return bool(self._blocks)

    def show(self, listing: Listing) -> None:
        if listing is not self.listing:
            self.listing, self._lines = listing, listing.line_numbers(self.raw)
            self.cursor = self.top = self.left = 0
            self.selection_start = None
            self.set_links(Linked())

    def set_raw(self, raw: bool) -> None:
        line, offset = self.line, self.cursor - self.top
        self.raw, self._lines = raw, self.listing.line_numbers(raw)
        self.selection_start = None
        self.cursor = self.row_of(line or 0)
        self.scroll_rows_to(self.cursor - offset)
        self.reveal()

    def row_of(self, line: int) -> int:
        """The row of a line, or of the next one if it is folded away."""
        return max(0, min(bisect_left(self._lines, line), len(self._lines) - 1))

    def shows(self, line: int) -> bool:
        return bool(self._lines) and self._lines[self.row_of(line)] == line

    def set_links(self, linked: Linked) -> None:
        self._exact, self._related = (set(self._rows_of(lines)) for lines in (linked.exact, linked.related))
        self._approximate = linked.approximate
        rows = sorted(self._exact or self._related)
        # A comment or label between two linked lines does not end a block.
        self._blocks = [
            row for row, last in zip(rows, [-9, *rows], strict=False) if not self._joins(last, row)
        ]

    def _rows_of(self, lines: Sequence[int]) -> list[int]:
        shown, count = self._lines, len(self._lines)
        return [row for line in lines if (row := bisect_left(shown, line)) < count and shown[row] == line]

    def _joins(self, last: int, row: int) -> bool:
        if row - last == 1 or last < 0 or row - last > 4 or not isinstance(self.listing, StageListing):
            return row - last == 1
        return not any(
            self._lines[between] in self.listing.located.chains for between in range(last + 1, row)
        )

    def follow_links(self) -> None:
        """Put the cursor on a linked line, without scrolling if one is in sight."""
        rows = self._exact or self._related
        if rows:
            in_sight = (row for row in self.visible_rows if row in rows) if self.size.area else iter(())
            self.place(next(in_sight, self._blocks[0]))

    def place(self, row: int) -> None:
        """Move the cursor without making the other panes follow."""
        self.cursor = row
        self.reveal(1 / 3)

    def step_block(self, direction: int) -> bool:
        """Go to the next or previous block, round the ends. False if there is no other."""
        if not self._blocks:
            return False
        current = bisect_right(self._blocks, self.cursor) - 1
        if direction < 0 and self.cursor not in (self._exact or self._related):
            current += 1
        target = self._blocks[(current + direction) % len(self._blocks)]
        moved = target != self.cursor
        self.place(target)
        self.repaint()
        return moved

    def find(self, start: int, direction: int) -> int | None:
        """The first row from `start` that matches the search, going round the ends."""
        count = self.row_count
        rows = (
            chain(range(start, count), range(start))
            if direction > 0
            else chain(range(start, -1, -1), range(count - 1, start, -1))
        )
        return next((row for row in rows if self._matches(self._lines[row])), None)

    def _matches(self, line: int) -> tuple[Token, ...]:
        if self.search is None:
            return ()
        found = islice(self.search.finditer(self.listing.text(line, self.raw)), _MOST_MATCHES_IN_A_LINE)
        return tuple(Token(*match.span(), "match") for match in found)

    def reveal_match(self) -> None:
        if self.line is not None and (matches := self._matches(self.line)):
            text = self.listing.text(self.line, self.raw)
            start, end = (text_width(text[:column].expandtabs()) for column in matches[0][:2])
            room = self.size.width - width_of(self.row(self.cursor).gutter) - 2
            if not self.left <= start <= end <= self.left + room:
                self.left = 0 if end <= room else max(0, start - room // 3)

    @property
    def selected_rows(self) -> range:
        start = self.cursor if self.selection_start is None else self.selection_start
        return range(min(start, self.cursor), max(start, self.cursor) + 1)

    def selected_text(self) -> str:
        return "\n".join(self.listing.text(self._lines[row], self.raw) for row in self.selected_rows)

    def row(self, index: int) -> Row:
        line = self._lines[index]
        marker, role, tint = " ", "faint", ""
        if index in self._exact:
            marker, role, tint = "▌", "link", "exact"
        elif index in self._related:
            marker, role = "·", "related"
        elif self.raw and isinstance(self.listing, StageListing) and line in self.listing.located.definitions:
            marker, role = "=", "attribute"
        if self.selection_start is not None and index in self.selected_rows:
            marker, tint = "+", "selected"
        if index == self.cursor:
            if self.is_focused:
                marker, role, tint = ">", "strong", "cursor"
            elif tint or self.leads or marker == "·":
                marker, tint = ">", tint or ("resting" if self.leads else "")
        gutter = (Span(f"{marker}{line:>{len(str(self._lines[-1]))}} ", role),)
        marks = self._matches(line)
        if line in self.expression:
            marks = (self.expression[line], *marks)
        return Row(self.listing.spans(line, self.raw, marks), gutter + self._count(line), tint)

    def _count(self, line: int) -> Spans:
        if self.counts is None:
            return ()
        counts = self.counts[1]
        width = len(str(max(counts.values(), default=0)))
        return (Span(f"{counts.get(line, ''):>{width}} ", "number"),)

    def heading(self) -> Row:
        listing = self.listing
        notes = [Span(f" {note}", "dim") for note, on in (("raw", self.raw), ("wrap", self.wrap)) if on]
        if self.counts:
            notes.append(Span(f" {self.counts[0]} counts", "number"))
        if listing.warning:
            notes.append(Span(" differs" if self.file else " no links", "warning"))
        right = (Span(f" {self._link_summary()} ", "link" if self._exact else "dim"),)
        room = self.size.width - len(listing.title) - width_of((*notes, *right)) - 3
        subtitle = Span(f" {short_name(listing.subtitle, max(8, room))}" if listing.subtitle else "", "dim")
        return Row((Span(f" {listing.title}", "strong"), subtitle, *notes), right=right)

    def _link_summary(self) -> str:
        if self.file or not self._lines:
            return "≈" if self._approximate else ""
        if not self._blocks:
            return "" if self.leads else "nothing linked"
        text = f"{len(self._exact):,} linked" if self._exact else f"{len(self._related):,} related"
        if len(self._blocks) > 1:
            text += f", block {max(1, bisect_right(self._blocks, self.cursor))}/{len(self._blocks)}"
        return f"≈ {text}" if self._approximate else text

    def empty_message(self) -> str:
        return self.listing.message

    def scrollbar_marks(self, height: int) -> dict[int, Span]:
        count = self.row_count
        marks = dict.fromkeys((row * height // count for row in self._related), _RELATED_MARK)
        return marks | dict.fromkeys((row * height // count for row in self._exact), _EXACT_MARK)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.selection_start = None
        self._dragged_from = self.row_at(event.y) if event.x < self.size.width - 1 else None

    def on_mouse_up(self) -> None:
        self._dragged_from = None

    def on_mouse_move(self, event: events.MouseMove) -> None:
        row = self.row_at(event.y) if event.button and self._dragged_from is not None else None
        if row is not None and row != self.cursor:
            self.selection_start = self._dragged_from
            self.move_to(row)
            self.post_message(self.Touched())
