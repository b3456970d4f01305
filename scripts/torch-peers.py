#!/usr/bin/env python3
"""Times PyTorch's peers of `compat bench sort` and of the attention example, on the first CUDA card."""

import statistics

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def report(name, call, calls=20):
    """Prints the median of seven runs of back-to-back calls, after one more that warms up."""
    times = []
    for _ in range(8):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / calls)
    print(f"PyTorch {torch.__version__}, {name}: {statistics.median(times[1:]):.3f} ms")


for dtype in torch.int32, torch.int64:
    limits = torch.iinfo(dtype)
    keys = torch.randint(limits.min, limits.max, (1 << 26,), dtype=dtype, device="cuda")
    report(f"stable sort of 2^26 {dtype}", lambda: torch.sort(keys, stable=True), calls=3)
keys = torch.rand(1 << 26, device="cuda") - 0.5
report(f"stable sort of 2^26 {keys.dtype}", lambda: torch.sort(keys, stable=True), calls=3)

q, k, v = (torch.randn(1, 32, 4096, 128, dtype=torch.float16, device="cuda") for _ in range(3))
for backend in SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION:
    with sdpa_kernel(backend):
        report(f"causal attention by {backend.name}", lambda: scaled_dot_product_attention(q, k, v, is_causal=True))
