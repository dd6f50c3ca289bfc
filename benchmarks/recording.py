"""What recording costs a launch, and whether it disturbs the autotuner. Needs a GPU.

python -m benchmarks.recording
"""

import sys
import tempfile
import time
from statistics import median

import torch
import triton

import tritontui
from benchmarks.measure import Report
from tests.samples import SOURCES

sys.path.insert(0, str(SOURCES))
import kernels

LAUNCHES, ROUNDS = 5000, 15


def launch_seconds(add, tensors, changing):
    launch = add[(4,)]
    launch(*tensors, 4096, 1024)
    torch.cuda.synchronize()
    started = time.perf_counter()
    for step in range(LAUNCHES):
        launch(*tensors, 4096 + 16 * step if changing else 4096, 1024)
    return (time.perf_counter() - started) / LAUNCHES


def tune(tuner):
    a, b, c = (kernels.rand(512, 512, dtype=torch.float16) for _ in range(3))
    tuner.cache.clear()
    tuner[lambda meta: (512 // meta["BM"], 512 // meta["BN"])](
        a, b, c, 512, 512, 256, *a.stride(), *b.stride()
    )
    return [timing[0] for timing in tuner.configs_timings.values()][:3]


def main():
    report = Report()
    tensors = [kernels.rand(4096) for _ in range(3)]
    cases = {"the same arguments": False, "a scalar that changes every time": True}

    def measure():
        seconds = [launch_seconds(kernels.add, tensors, changing) for changing in cases.values()]
        return *seconds, *tune(kernels.matmul)

    # The recorder's patches stay once made, so all bare rounds come first.
    bare = list(zip(*[measure() for _ in range(ROUNDS + 1)][1:], strict=True))
    with tempfile.TemporaryDirectory() as folder, tritontui.record(folder, sass=False):
        recorded = list(zip(*[measure() for _ in range(ROUNDS + 1)][1:], strict=True))
    print(torch.cuda.get_device_name(), "with Triton", triton.__version__)
    for what, before, after in zip(cases, bare, recorded, strict=False):
        detail = f"{median(after) * 1e6:.1f} us against {median(before) * 1e6:.1f} us"
        report.check(f"a recorded launch with {what}", median(after) / median(before), 1.3, detail)
    for config, before, after in zip(kernels.matmul.configs, bare[2:], recorded[2:], strict=False):
        outside = max(0, min(before) - median(after), median(after) - max(before)) * 1e3
        detail = f"{median(after) * 1e3:.2f} us; bare runs {min(before) * 1e3:.2f} to {max(before) * 1e3:.2f}"
        report.check(f"us outside the bare runs' spread, {config.kwargs}", outside, 0, detail)
    return report.missed > 0


if __name__ == "__main__":
    sys.exit(main())
