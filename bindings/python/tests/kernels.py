"""Triton kernels as their authors write them."""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr, MASKED: tl.constexpr = True):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + at, mask=at < n) + tl.load(y + at, mask=at < n)
    if MASKED:
        tl.store(out + at, total, mask=at < n)
    else:
        tl.store(out + at, total)  # the missing mask


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), mask=column < columns)


@triton.autotune(
    [triton.Config({"TILE": 16}, num_warps=1), triton.Config({"TILE": 32}, num_warps=4)],
    key=["m", "n", "k"],
    restore_value=["c"],
)
@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr):
    """c += a @ b"""
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    inside = (rows < m) & (columns < n)
    total = tl.load(c + rows * n + columns, mask=inside)
    for start in range(0, k, 32):
        depth = start + tl.arange(0, 32)
        left = tl.load(a + rows * k + depth[None, :], mask=(rows < m) & (depth[None, :] < k), other=0)
        right = tl.load(b + depth[:, None] * n + columns, mask=(depth[:, None] < k) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=inside)


@triton.jit
def attention(q, k, v, out, scale, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """Causal, with the softmax taken a block at a time."""
    rows, width = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, WIDTH)
    queries = tl.load(q + rows[:, None] * WIDTH + width[None, :])
    peak, weight = tl.full([BLOCK], -float("inf"), tl.float32), tl.zeros([BLOCK], tl.float32)
    total = tl.zeros([BLOCK, WIDTH], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        scores = tl.dot(queries, tl.load(k + keys[None, :] * WIDTH + width[:, None])) * scale
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        values = tl.load(v + keys[:, None] * WIDTH + width[None, :])
        total = tl.dot(shares.to(tl.float16), values, total * fade[:, None])
        peak, weight = higher, weight * fade + tl.sum(shares, 1)
    tl.store(out + rows[:, None] * WIDTH + width[None, :], total / weight[:, None])


@triton.jit(debug=True)
def show(x):
    values = tl.load(x + tl.arange(0, 64))
    tl.device_print("value", values)
    tl.device_assert(values >= 0, "no value is negative")


@triton.jit
def widen(pair, out, flag, small: tl.bfloat16, large):
    total = tl.load(pair[0]).to(tl.float64) + tl.load(pair[1]).to(tl.float32) + small.to(tl.float32) + large
    tl.store(out, tl.where(flag, total, 0))


@triton.jit
def gather(table, out):
    tl.store(out + tl.program_id(0), tl.load(tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))))


@triton.jit
def copy_tile(source, destination):
    destination.store([0, 0], source.load([8, 16]))
