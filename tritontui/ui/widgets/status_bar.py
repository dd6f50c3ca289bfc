"""The two bottom lines: status or a question, and key hints."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from tritontui.ui.keys import key_for
from tritontui.ui.lines import Line, draw
from tritontui.ui.spans import Row, Span, Spans, width_of
from tritontui.ui.widgets.painted import Painted
from tritontui.ui.widgets.row_view import Hints

_CANCEL = ("escape", "ctrl+c", "ctrl+g")


class _Question(ABC):
    """Takes keys directly rather than through a focused widget, so that none typed ahead goes astray."""

    hints: Hints

    @abstractmethod
    def press(self, key: str, text: str) -> Callable[[], None] | None:
        """Returns what to do once the question is off the screen, if this key ends it."""

    @abstractmethod
    def spans(self) -> Spans: ...


class _TextQuestion(_Question):
    def __init__(
        self, label: str, done: Callable[[str | None], None], typed: Callable[[str], str] | None, text: str
    ) -> None:
        self.hints = [("enter", "done"), ("esc", "cancel"), ("ctrl+u", "clear")]
        self._label, self._done, self._typed = label, done, typed
        self._before, self._after, self._problem = text, "", ""

    def press(self, key: str, text: str) -> Callable[[], None] | None:
        before, after = self._before, self._after
        if key == "enter" or key in _CANCEL:
            return lambda: self._done(before + after if key == "enter" else None)
        edits = {
            "backspace": (before[:-1], after),
            "delete": (before, after[1:]),
            "left": (before[:-1], before[-1:] + after),
            "right": (before + after[:1], after[1:]),
            "home": ("", before + after),
            "end": (before + after, ""),
            "ctrl+u": ("", after),
            "ctrl+k": (before, ""),
            "ctrl+w": (before[: before.rstrip().rfind(" ") + 1], after),
        }
        key = {"ctrl+a": "home", "ctrl+e": "end", "ctrl+h": "backspace"}.get(key, key)
        self._before, self._after = edits.get(key, (before + text, after))
        if self._typed and self._before + self._after != before + after:
            self._problem = self._typed(self._before + self._after)
        return None

    def spans(self) -> Spans:
        return (
            Span(f"{self._label}: ", "accent"),
            Span(self._before),
            Span(self._after[:1] or " ", mark="focus"),
            Span(self._after[1:]),
            Span(f"  {self._problem}", "warning"),
        )


class _Choice(_Question):
    def __init__(self, label: str, options: Sequence[str], current: int, done: Callable[[int], None]) -> None:
        self.hints = [
            (f"1-{min(9, len(options))}", "choose"),
            ("left right enter", "choose"),
            ("esc", "cancel"),
        ]
        self._label, self._options, self._current, self._done = label, options, current, done

    def press(self, key: str, text: str) -> Callable[[], None] | None:
        if key in _CANCEL:
            return lambda: None
        if key in ("left", "h", "up", "k", "shift+tab", "right", "l", "down", "j", "tab"):
            step = 1 if key in ("right", "l", "down", "j", "tab") else -1
            self._current = (self._current + step) % len(self._options)
        elif key == "enter":
            return lambda: self._done(self._current)
        elif key.isdecimal() and 1 <= int(key) <= len(self._options):
            return lambda: self._done(int(key) - 1)
        return None

    def spans(self) -> Spans:
        spans = [Span(f"{self._label}:", "accent")]
        for position, option in enumerate(self._options):
            mark = "focus" if position == self._current else ""
            spans += [Span("  "), Span(f"{position + 1} ", "accent", mark), Span(option, "", mark)]
        return tuple(spans)


class StatusBar(Painted):
    def __init__(self) -> None:
        super().__init__()
        self._status: Spans = ()
        self._hints: Hints = []
        self._message: Span | None = None
        self._question: _Question | None = None

    @property
    def asking(self) -> bool:
        return self._question is not None

    def show(self, status: Spans, hints: Hints) -> None:
        self._status, self._hints = status, hints
        self.repaint()

    def say(self, message: str, role: str = "") -> None:
        """Shown until the next key."""
        self._message = Span(message, role)
        self.repaint()

    def clear_message(self) -> None:
        self._message = None

    def ask(
        self,
        label: str,
        done: Callable[[str | None], None],
        typed: Callable[[str], str] | None = None,
        text: str = "",
    ) -> None:
        """`done` gets None on cancel. `typed` is called on each change, and returns any problem to show."""
        self._question = _TextQuestion(label, done, typed, text)
        self.repaint()

    def choose(self, label: str, options: Sequence[str], current: int, done: Callable[[int], None]) -> None:
        self._question = _Choice(label, options, current, done)
        self.repaint()

    def press(self, key: str, text: str = "") -> None:
        if self._question and (finish := self._question.press(key, text)):
            self._question = None
            finish()
        self.repaint()

    def draw_columns(self, width: int, height: int) -> list[list[Line]]:
        status = (
            self._question.spans() if self._question else (self._message,) if self._message else self._status
        )
        left = 0
        if self._question:
            cursor = next((at for at, span in enumerate(status) if span.mark), 0)
            left = max(0, width_of(status[: cursor + 2]) - width + 3)
        status_line = draw(Row(status, (Span(" "),), "bar"), width, left, self.palette)
        return [[status_line, draw(Row(self._hint_spans(width)), width, 0, self.palette)][:height]]

    def _hint_spans(self, width: int) -> Spans:
        def spans(hints: Hints) -> list[Span]:
            return [
                span
                for key, action in hints
                for span in (Span(f" {key} ", "accent"), Span(f"{action} ", "dim"))
            ]

        if self._question:
            return tuple(spans(self._question.hints))
        always = spans([(key_for("main.help"), "help"), (key_for("main.quit"), "quit")])
        shown: list[Span] = []
        width -= width_of(always)
        for hint in self._hints:
            width -= len(hint[0]) + len(hint[1]) + 3
            if width >= 0:
                shown += spans([hint])
        return (*shown, *always)
