"""Kernels for the recorded programs. Tests find lines here by their text."""

import triton
import triton.language as tl

SCALE = tl.constexpr(1.5)
HAS_METHODS = tl.constexpr(not triton.__version__.startswith("3.3"))


@triton.jit
def scaled(x):
    return x * SCALE


@triton.jit
def plus(a, b):
    return a + b


@triton.jit
def add(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n)
    tl.store(out_ptr + offsets, x + tl.load(y_ptr + offsets, mask=offsets < n), mask=offsets < n)


@triton.jit
def everything(x_ptr, missing, sizes, limit, ACTIVATION: tl.constexpr, TYPE: tl.constexpr):
    x = tl.minimum(tl.load(x_ptr + tl.arange(0, 32) * sizes[0]), limit)
    if HAS_METHODS:
        tl.store(x_ptr, ACTIVATION(x).sum().to(TYPE))
    else:
        tl.store(x_ptr, tl.reduce(ACTIVATION(x), 0, plus).to(TYPE))


@triton.jit(do_not_specialize=["step"])
def stepper(x_ptr, step):
    tl.store(x_ptr, step)


@triton.autotune(
    [
        triton.Config({"B": 32}, num_warps=4),
        triton.Config({"B": 32}, num_warps=2),
        triton.Config({"B": 256}, num_warps=8),
    ],
    key=["n"],
)
@triton.jit
def tuned(x_ptr, out_ptr, n, B: tl.constexpr):
    tile = tl.arange(0, B)[:, None] * B + tl.arange(0, B)[None, :]
    x = tl.load(x_ptr + tile)
    tl.store(out_ptr + tile, tl.dot(x, x))


@triton.jit
def bad_helper(x_ptr):
    return x_ptr + tl.arange(0, 100)


@triton.jit
def bad_range(x_ptr):
    tl.store(bad_helper(x_ptr), 0.0)


@triton.jit
def bad_assembly(x_ptr):
    x = tl.load(x_ptr + tl.arange(0, 32))
    y = tl.inline_asm_elementwise("nonsense.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)
    tl.store(x_ptr + tl.arange(0, 32), y)


@triton.jit
def bad_packing(x_ptr):
    x = tl.load(x_ptr + tl.arange(0, 32))
    y = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, True, 3)
    tl.store(x_ptr + tl.arange(0, 32), y)
