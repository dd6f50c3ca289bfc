"""Following a growing trace: how soon a record shows, and what a busy writer does to the keys.

python -m benchmarks.live_tail
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import Report, percentile
from tests.samples import H200, append, compilation, line_of, ndjson, records_of
from tests.terminal import TRITONTUI, Terminal

RATE, SECONDS = 5000, 10
WRITER = """
import sys, time
line, started = open(sys.argv[2], "rb").read(), time.monotonic()
with open(sys.argv[1], "ab", buffering=0) as file:
    for number in range(int(sys.argv[3]) * int(sys.argv[4])):
        file.write(line)
        if number % 25 == 0:
            time.sleep(max(0, started + number / int(sys.argv[3]) - time.monotonic()))
"""


def key_latencies(terminal, until):
    """Until the cursor's new line is drawn: other output comes all the time."""
    latencies = []
    while not until(latencies):
        for key, marker in (("j", b">54"), ("k", b">53")):
            time.sleep(random.uniform(0.02, 0.04))
            terminal.drain(0)
            start, started = len(terminal.output), time.perf_counter()
            terminal.send(key)
            latencies.append(terminal.wait_for_bytes(marker, start) - started)
    return percentile(latencies, 0.95)


def main():
    report = Report()
    records = [
        r for r in records_of(H200) if (r.get("name") or r["payload"]["metadata"]["name"]) == "softmax"
    ]
    with tempfile.TemporaryDirectory() as folder:
        trace, launch = Path(folder, "trace.ndjson"), Path(folder, "launch")
        trace.write_bytes(ndjson(*records))
        launch.write_bytes(line_of(records[1]))
        with Terminal([TRITONTUI, "-f", trace]) as terminal:
            terminal.wait_for("following")
            delays = []
            for number in range(25):
                time.sleep(random.uniform(0.1, 0.3))
                start, started = len(terminal.output), time.perf_counter()
                append(trace, line_of(compilation(f"arrival_{number}")))
                delays.append(terminal.wait_for_bytes(b"arrival_%d" % number, start) - started)
            report.check(
                "ms from an append to the screen, at worst", max(delays) * 1e3, 250, f"of {len(delays)}"
            )

            idle = key_latencies(terminal, lambda latencies: len(latencies) >= 250)
            started = time.perf_counter()
            writer = subprocess.Popen([sys.executable, "-c", WRITER, trace, launch, str(RATE), str(SECONDS)])
            busy = key_latencies(terminal, lambda _: writer.poll() is not None)
            rate = RATE * SECONDS / (time.perf_counter() - started)
            report.ratio(f"key latency at {rate:,.0f} launches a second, against idle", busy, idle, 3)
            terminal.drain(0.5)
            terminal.wait_for(f" {RATE * SECONDS + 1:,} launches", timeout=0)
            print(f"ok   all {RATE * SECONDS:,} launches were counted")

            terminal.drain(1)
            before = terminal.cpu_seconds()
            report.check("writes in 10 idle seconds", terminal.read(10), 0)
            report.check("percent of a core, following and idle", (terminal.cpu_seconds() - before) * 10, 2)
    return report.missed > 0


if __name__ == "__main__":
    sys.exit(main())
