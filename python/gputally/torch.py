"""This module runs torch.profiler and gputally's sampler together."""

from __future__ import annotations

import errno
import os
import shutil
import time
from collections.abc import Callable
from typing import Any

import torch

from . import _instrument
from ._errors import RecordError, UsageError
from ._files import scratch_folder
from ._recording import files_of_host
from ._run import Run, load
from ._table import Table

LAUNCHER_INTERVAL = 0.1  # seconds


class profile:
    """Use `with gputally.torch.profile() as p:`, then call `p.resource_usage()` or any analysis.

    `options` go to `torch.profiler.profile`. Memory is profiled unless they say otherwise.
    """

    def __init__(self, **options: Any) -> None:
        self.profiler = torch.profiler.profile(**{"profile_memory": True, **options})
        self._run: Run | None = None
        self._has_ended = False

    def __enter__(self) -> profile:
        # PyTorch accepts a second profiler without an error, but then loses the results of one.
        if torch.autograd._profiler_enabled():
            raise UsageError("a PyTorch profiler is active already, and they cannot be nested")
        self._folder = scratch_folder()
        fault = _instrument.start(os.fsencode(self._folder.name) + b"/recording", True, False)
        if fault and fault != errno.EALREADY:
            raise RecordError(f"cannot record to {self._folder.name}: {os.strerror(fault)}")
        self._owns_recording = not fault
        try:
            self.profiler.start()
        except BaseException:
            _instrument.flush(self._owns_recording)
            raise
        _instrument.flush(False)
        return self

    def step(self) -> None:
        self.profiler.step()

    def __exit__(self, *exception: object) -> None:
        _instrument.flush(False)
        try:
            self.profiler.stop()
        finally:
            _instrument.flush(self._owns_recording)
        if not self._owns_recording:
            # A launcher samples from another process, so we can only wait for its next sample.
            time.sleep(LAUNCHER_INTERVAL)
        # The trace has the ranges, so only samples are needed. They are copied because the
        # originals may keep growing.
        samples = files_of_host("samples", "*")
        self._samples = [shutil.copy(file, self._folder.name) for file in samples]
        self._has_ended = True

    @property
    def run(self) -> Run:
        """The Run that holds the trace and the samples."""
        if not self._has_ended:
            raise UsageError("the results come once the `with` block has ended")
        if self._run is None:
            self._run = load([self.profiler, *self._samples])
            self._run._inputs.folders.append(self._folder)
        return self._run

    def resource_usage(self, tag: str = "") -> dict[str, list[dict[str, Any]]]:
        return self.run.resource_usage(tag)

    def __getattr__(self, analysis: str) -> Callable[..., Table]:
        if analysis.startswith("_") or not hasattr(Run, analysis):
            raise AttributeError(f"'profile' object has no attribute {analysis!r}")
        method: Callable[..., Table] = getattr(self.run, analysis)
        return method
