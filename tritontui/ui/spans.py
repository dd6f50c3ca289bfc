"""Styled text as plain tuples. It never passes through markup, and is made printable on its way to the screen."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from textual.strip import Strip

from tritontui.ir.tokens import Token
from tritontui.trace.printable import printable
from tritontui.ui.themes import Palette


class Span(NamedTuple):
    text: str
    role: str = ""
    mark: str = ""


Spans = tuple[Span, ...]


class Row(NamedTuple):
    """One line of a pane. Only the body scrolls sideways."""

    body: Spans = ()
    gutter: Spans = ()
    tint: str = ""
    right: Spans = ()


def text_width(text: str) -> int:
    return cell_len(printable(text))


def width_of(spans: Iterable[Span]) -> int:
    return sum(text_width(span.text) for span in spans)


def padded(text: str, width: int) -> str:
    """Exactly that wide, ending in an ellipsis if it was cut."""
    text = printable(text)
    return set_cell_size(text, width - 1) + "…" if 0 < width < cell_len(text) else set_cell_size(text, width)


def highlighted(text: str, tokens: Sequence[Token], marks: Sequence[Token] = ()) -> Spans:
    """Cut a line of code at its tokens and marks, and expand its tabs."""
    roles, marked = [""] * len(text), [""] * len(text)
    for kinds, layer in ((roles, tokens), (marked, marks)):
        for start, end, kind in layer:
            kinds[start:end] = [kind] * len(kinds[start:end])
    edges = {edge for token in (*tokens, *marks) for edge in token[:2] if 0 < edge < len(text)}
    spans, column, has_tabs = [], 0, "\t" in text
    for start, end in pairwise(sorted({0, len(text), *edges})):
        piece = text[start:end]
        if has_tabs:
            piece = (" " * (column % 8) + piece).expandtabs()[column % 8 :]
            column += len(piece)
        spans.append(Span(piece, roles[start], marked[start]))
    return tuple(spans)


def wrapped(spans: Spans, width: int) -> list[Spans]:
    rows: list[list[Span]] = [[]]
    room = width = max(2, width)
    for span in spans:
        text = printable(span.text)
        while cell_len(text) > room:
            fits = room
            while cell_len(text[:fits]) > room:
                fits -= 1
            rows[-1].append(span._replace(text=text[:fits]))
            rows.append([])
            text, room = text[fits:], width
        rows[-1].append(span._replace(text=text))
        room -= cell_len(text)
    return [tuple(row) for row in rows]


@lru_cache(maxsize=2048)
def draw(row: Row, width: int, left: int, edge: Span | None, palette: Palette) -> Strip:
    """`left` is how far the body is scrolled, and `edge` is one cell of scrollbar."""

    def strip(spans: Spans, tint: str = row.tint) -> Strip:
        return Strip(
            [Segment(printable(text), palette.style(role, tint, mark)) for text, role, mark in spans if text]
        )

    gutter, body, right = strip(row.gutter), strip(row.body), strip(row.right)
    end = strip((edge,), "") if edge else Strip([])
    room = max(0, width - gutter.cell_length - right.cell_length - end.cell_length)
    fill = palette.style("", row.tint)
    if body.cell_length > left + room > left:
        body = Strip.join([body.crop(left, left + room - 1), strip((Span("…", "faint"),))])
    else:
        body = body.crop(left, left + room)
    return Strip.join([gutter, body.adjust_cell_length(room, fill), right, end]).adjust_cell_length(
        width, fill
    )
