"""Timing keys in a pseudo-terminal, and reporting a figure against its target."""

import random
import time
from typing import NamedTuple


class Press(NamedTuple):
    seconds: float
    size: int


def press(terminal, key, quiet=0.04):
    """From the key to the last byte of the repaint, or None if nothing was repainted."""
    time.sleep(random.uniform(0, 0.017))  # out of step with the app's frame clock
    before, started = len(terminal.output), time.perf_counter()
    terminal.send(key)
    if not terminal.read(2):
        return None
    first = time.perf_counter()
    return Press((terminal.drain(quiet) or first) - started, len(terminal.output) - before)


def percentile(values, share):
    ordered = sorted(values)
    return ordered[min(len(ordered) - 1, int(share * len(ordered)))]


class Report:
    def __init__(self):
        self.missed = 0

    def check(self, what, value, limit, detail=""):
        self.missed += value > limit
        print(
            f"{'ok  ' if value <= limit else 'MISS'} {what}: {value:.3g} (at most {limit:g})  {detail}",
            flush=True,
        )

    def ratio(self, what, ours, baseline, limit):
        self.check(what, ours / baseline, limit, f"{ours * 1e3:,.1f} ms against {baseline * 1e3:,.1f} ms")
