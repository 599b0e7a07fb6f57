"""The C code calls this module for each range while a PyTorch profiler is active."""

from __future__ import annotations

import sys
from typing import Any


def begin(name: str) -> Any:
    torch = sys.modules["torch"]
    # Under emit_nvtx, record_function would send the range to NVTX a second time.
    if torch._C._autograd._profiler_type().name == "NVTX":
        return None
    return torch.autograd.profiler.record_function(name).__enter__()
