"""Runs one of the small PyTorch programs that the bundle captures.

usage: workloads.py steady COUNT | phases TRACE | oom STEM
"""

from __future__ import annotations

import contextlib
import sys
import time

import torch

matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)


def multiply_for(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(4):
            matrix @ matrix
        torch.cuda.synchronize()


def steady(count: str) -> None:
    with torch.cuda.nvtx.range("warm-up"):
        multiply_for(2)
    for _ in range(int(count)):
        with torch.cuda.nvtx.range("half"):
            multiply_for(0.5)


def phases(trace: str) -> None:
    multiply_for(0.1)
    with torch.profiler.profile() as profiler:
        for _ in range(2):
            with torch.profiler.record_function("rest"):
                time.sleep(1.5)
            with torch.profiler.record_function("work"):
                multiply_for(1.5)
    profiler.export_chrome_trace(trace)


def oom(stem: str) -> None:
    """Each step keeps its activations, as a loss that is stored without detach() does."""
    torch.cuda.memory._record_memory_history(stacks="python")
    torch.cuda.set_per_process_memory_fraction(0.1)
    layer = torch.nn.Linear(8192, 8192, device="cuda", dtype=torch.bfloat16)
    losses = []
    with (
        torch.profiler.profile(
            profile_memory=True, record_shapes=True, with_stack=True
        ) as profiler,
        contextlib.suppress(torch.OutOfMemoryError),
    ):
        for _ in range(100):
            with torch.profiler.record_function("step"):
                losses.append(layer(matrix).relu().float().square().mean())
    torch.cuda.memory._dump_snapshot(f"{stem}.pickle")
    profiler.export_chrome_trace(f"{stem}.json.gz")


if __name__ == "__main__":
    {"steady": steady, "phases": phases, "oom": oom}[sys.argv[1]](sys.argv[2])
