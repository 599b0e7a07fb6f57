"""Runs a PyTorch script that needs a GPU against the stand-ins: pretend.py SCRIPT ARGUMENTS...

Tensors for the GPU go to PyTorch's `meta` device, which checks shapes and computes nothing, and
each matrix product becomes a kernel of the stand-in driver. torch.profiler and NVTX are real.
"""

from __future__ import annotations

import contextlib
import ctypes
import runpy
import sys
import time
import types
from typing import Any
from unittest import mock

import torch
import torch._dynamo  # it inspects the functions that are replaced below
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from workers import Work

driver = ctypes.CDLL("libcuda.so.1")
KERNEL = Work(1, b"gemm", 2000)


class OnMeta(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, kinds: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = dict(keywords or {})
        if function is torch.Tensor.cuda:
            return arguments[0].to("meta")
        if function is torch.Tensor.pin_memory:
            return arguments[0]
        if function is torch.Tensor.item and arguments[0].is_meta:
            return driver.stand_in_synchronise()
        if keywords.get("device") == "cuda":
            keywords["device"] = "meta"
        return function(*arguments, **keywords)


class Launching(TorchDispatchMode):
    def __torch_dispatch__(
        self, operator: Any, kinds: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        if "mm" in operator.name():
            driver.stand_in_submit(KERNEL)
        return operator(*arguments, **(keywords or {}))


class Event:
    def __init__(self, enable_timing: bool) -> None:
        self.time = 0.0

    def record(self) -> None:
        driver.stand_in_synchronise()
        self.time = time.monotonic()

    def elapsed_time(self, end: Event) -> float:
        return 1000 * (end.time - self.time)


def pretend() -> None:
    """The functions that only a GPU has still check their arguments, through `autospec`."""
    cuda, memory = torch.cuda, torch.cuda.memory
    for module, name in (
        (cuda, "graph"),
        (cuda, "set_per_process_memory_fraction"),
        (memory, "_record_memory_history"),
    ):
        mock.patch.object(module, name, autospec=True).start()
    cuda.graph.return_value = contextlib.nullcontext()
    cuda.CUDAGraph = lambda: types.SimpleNamespace(replay=lambda: driver.stand_in_submit(KERNEL))
    cuda.Event = Event
    cuda.synchronize = lambda *_: driver.stand_in_synchronise()
    memory._snapshot = lambda *_, **__: {"segments": [], "device_traces": [[{"action": "oom"}]]}
    torch.accelerator.current_accelerator = lambda *_, **__: None
    torch.accelerator.is_available = lambda: False
    torch.autocast = lambda *_, **__: contextlib.nullcontext()
    driver.cuInit(0)


if __name__ == "__main__":
    pretend()
    del sys.argv[0]
    with OnMeta(), Launching():
        runpy.run_path(sys.argv[0], run_name="__main__")
