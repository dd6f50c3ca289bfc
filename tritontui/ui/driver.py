"""The terminal connection: few bytes, ASCII where the locale asks for it, and an end when the line drops."""

import codecs
import locale
import os
import re
import select
import signal
import threading
from typing import Any

from rich.cells import get_character_cell_size
from textual.drivers.linux_driver import LinuxDriver

from tritontui.ui.screen_diff import ScreenDiff

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_IN_ASCII = dict(zip("│┃▌▏▎▊─━▔▁■█·…▾▸≈×", "|#||||----*#.~v>~x", strict=True))


def locale_is_utf8() -> bool:
    """Python treats the C locale as UTF-8. So do we when nothing is set, as in most containers."""
    chosen = os.environ.get("LC_ALL") or os.environ.get("LC_CTYPE") or os.environ.get("LANG") or ""
    if chosen == "C.UTF-8" and not os.environ.get("LC_ALL") and os.environ.get("LANG") in ("C", "POSIX"):
        return False  # Python itself set LC_CTYPE
    if chosen in ("C", "POSIX"):
        return False
    if "." in chosen:
        return "utf8" in chosen.lower().replace("-", "")
    return not chosen or codecs.lookup(locale.getpreferredencoding()).name == "utf-8"


def in_ascii(text: str) -> str:
    """With every character as wide as before."""
    return _NOT_ASCII.sub(
        lambda found: _IN_ASCII.get(found[0]) or "?" * get_character_cell_size(found[0]), text
    )


class LeanDriver(LinuxDriver):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.diff = ScreenDiff()
        self._ascii = not locale_is_utf8()
        threading.Thread(target=self._hang_up_with_terminal, daemon=True).start()

    def write(self, data: str) -> None:
        if data := self.diff.filter(in_ascii(data) if self._ascii else data):
            super().write(data)

    def _hang_up_with_terminal(self) -> None:
        # Only a session's leader is sure to get SIGHUP. Without it, Textual would spin on the dead terminal.
        watcher = select.poll()
        watcher.register(self.fileno, 0)
        if any(events & (select.POLLHUP | select.POLLERR) for _, events in watcher.poll()):
            os.kill(os.getpid(), signal.SIGHUP)
