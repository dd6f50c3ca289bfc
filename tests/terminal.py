"""Runs a program in a real pseudo-terminal, for the tests and the benchmarks."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte

TRITONTUI = str(Path(sys.executable).with_name("tritontui"))


class Terminal:
    def __init__(self, command, size=(200, 50), env=None, cwd=None, controlling=True):
        self.master, self.slave = os.openpty()
        self.output = bytearray()
        self._fed = 0
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.resize(*size)
        self.settings_before = termios.tcgetattr(self.slave)
        unset = ("NO_COLOR", "COLUMNS", "LINES", "TMUX", "STY", "LC_ALL", "LC_CTYPE", "VISUAL")
        base = {key: value for key, value in os.environ.items() if key not in unset}
        usual = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            ["setsid", *(["--ctty"] if controlling else []), *map(str, command)],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=base | usual | (env or {}),
            cwd=cwd,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.slave)
        self.hang_up()

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None

    def resize(self, columns, lines):
        self._screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def send(self, keys):
        os.write(self.master, keys.encode())

    def read(self, timeout):
        """Whether anything came."""
        if not select.select([self.master], [], [], timeout)[0]:
            return False
        self.output += os.read(self.master, 1 << 16)
        return True

    def drain(self, quiet=0.05):
        """Read until the output pauses. Returns when the last of it came."""
        last = None
        while self.read(quiet):
            last = time.perf_counter()
        return last

    @property
    def screen(self):
        data = bytes(self.output[self._fed :])
        self._fed = len(self.output)
        # pyte would print the tail of the keyboard protocol's sequence.
        self._stream.feed(data.replace(b"\x1b[<u", b""))
        return self._screen

    @property
    def text(self):
        screen = self.screen
        rows = (screen.buffer[y] for y in range(screen.lines))
        return "\n".join("".join(row[x].data for x in range(screen.columns)) for row in rows)

    def wait_until(self, condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the screen shows:\n{self.text}")
            self.read(0.02)

    def wait_for(self, text, timeout=30):
        self.wait_until(lambda: text in self.text, timeout)

    def wait_for_bytes(self, data, start=0, timeout=60):
        """When they came. No screen is emulated, so this is fit for timing."""
        self.wait_until(lambda: self.output.find(data, start) >= 0, timeout)
        return time.perf_counter()

    def wait_for_exit(self, timeout=30):
        self.wait_until(lambda: self.process.poll() is not None, timeout)
        self.drain()
        return self.process.returncode

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
