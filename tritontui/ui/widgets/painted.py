"""The base of every hand-drawn widget."""

from abc import abstractmethod
from typing import Protocol, cast

from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tritontui.ui.themes import Palette


class _HasPalette(Protocol):
    palette: Palette


class Painted(Widget):
    """Draws all of its lines on every change, from caches, and repaints those that came out differently."""

    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._strips: list[Strip] = []
        self._drawn_for: object = None

    @property
    def palette(self) -> Palette:
        return cast(_HasPalette, self.app).palette

    @abstractmethod
    def draw_lines(self, width: int, height: int) -> list[Strip]: ...

    def repaint(self) -> None:
        if not self.is_mounted or not self.size.area:
            self._drawn_for = None
            return
        before = self._strips
        self._draw()
        changed = [y for y, strip in enumerate(self._strips) if y >= len(before) or strip is not before[y]]
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def _draw(self) -> None:
        self._drawn_for = (self.size, self.palette)
        self._strips = self.draw_lines(*self.size)

    def render_lines(self, crop: Region) -> list[Strip]:
        # There is no border or padding, so Textual's own per-line styling would be wasted work.
        if self._drawn_for != (self.size, self.palette):
            self._draw()
        lines = self._strips[crop.y : crop.bottom]
        lines += [Strip.blank(self.size.width)] * (crop.height - len(lines))
        return [strip.crop(crop.x, crop.right) for strip in lines]
