"""Listing and opening a big trace, made of ten copies of a real one with fresh hashes.

python -m benchmarks.scale TRACE_FILE
"""

import argparse
import gzip
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import orjson

from benchmarks.measure import Report, percentile, press
from benchmarks.responsiveness import start_up
from tests.terminal import TRITONTUI, Terminal

BARE_LOOP = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURED = (
    "import resource, subprocess, sys, time; t = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)"
)


def run(*command):
    """Seconds, and peak megabytes."""
    output = subprocess.run(
        [sys.executable, "-c", MEASURED, *command], capture_output=True, check=True
    ).stdout
    return tuple(map(float, output.split()))


def write_copies(text, path, copies):
    with path.open("wb") as file:
        for copy in range(copies):

            def fresh(match, copy=copy):
                return b'"hash":"%s"' % hashlib.sha256(b"%d%s" % (copy, match[1])).hexdigest().encode()

            file.write(re.sub(rb'"hash":"([0-9a-f]{64})"', fresh, text))


def write_launches(text, path, count):
    """One kernel, and launches that all differ, so that none collapses."""
    records = list(map(orjson.loads, text[: 20 << 20].splitlines()[:-1]))
    launch = next(record for record in records if record["event_type"] == "launch")
    kernel_hash = launch["compilation_metadata"]["hash"]
    kernel = next(r for r in records if "payload" in r and r["payload"]["metadata"]["hash"] == kernel_hash)
    launch |= {"stack": launch["stack"][:2], "compilation_metadata": {"hash": kernel_hash}}
    launch["extracted_args"] = dict(list(launch["extracted_args"].items())[:1])
    with path.open("wb") as file:
        file.write(orjson.dumps(kernel) + b"\n")
        for step in range(count):
            launch["extracted_args"]["step"] = {"type": "int", "value": step}
            file.write(orjson.dumps(launch) + b"\n")


def scrolling(path, count):
    """Key latency in the full launch table, and the app's peak megabytes."""

    def moves(keys):
        return percentile([press(terminal, key, quiet=0.02).seconds for key in keys], 0.95)

    with Terminal([TRITONTUI, path]) as terminal:
        terminal.wait_for(f"{count:,} launches", timeout=300)
        terminal.send("3")
        terminal.wait_for(f"{count:,} distinct", timeout=900)
        terminal.drain(0.5)
        latency = moves(("j" * 8 + "G" + "k" * 8 + "g") * 8)
        status = Path(f"/proc/{terminal.process.pid}/status").read_text()
        return latency, int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    data = parser.parse_args().trace.read_bytes()
    text = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        small, one, ten, few, many = (
            Path(folder, f"{name}.ndjson") for name in "small one ten few many".split()
        )
        small.write_bytes(text[: text.index(b"\n", 1_000_000) + 1])
        write_copies(text, one, 1)
        write_copies(text, ten, 10)
        os.sync()
        print(f"the big trace is {ten.stat().st_size / 1e6:.0f} MB")

        commands = ([TRITONTUI, "ls", ten], [sys.executable, "-c", BARE_LOOP, ten], [TRITONTUI, "ls", one])
        rounds = [[run(*command) for command in commands] for _ in range(5)]
        listing, bare, tenth = (median(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True))
        report.ratio("ls against a bare orjson loop", listing, bare, 1)
        report.check("ls, peak MB", rounds[0][0][1], 200)
        report.ratio("ls on ten times the input", listing, tenth, 11)

        starts = [[start_up([TRITONTUI, path], b"linked") for path in (ten, small)] for _ in range(5)]
        report.ratio(
            "code on screen, against a 1 MB trace", *map(median, zip(*starts, strict=True)), limit=1.5
        )

        write_launches(text, few, 10)
        write_launches(text, many, 1_000_000)
        started = time.perf_counter()
        (big, big_memory), (little, little_memory) = scrolling(many, 1_000_000), scrolling(few, 10)
        report.ratio("scrolling a million launches against ten, 95th percentile", big, little, 2)
        seconds = time.perf_counter() - started
        report.check(
            "bytes for each of those launches", big_memory - little_memory, 64, f"all in {seconds:.0f} s"
        )
    return report.missed > 0


if __name__ == "__main__":
    sys.exit(main())
