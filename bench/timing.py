"""Times commands in turns, and prints each beside its peers as rows of one Markdown table."""

from __future__ import annotations

import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

RUNS = 5
SLOW_SECONDS = 5  # a command that takes this long runs only once
HEADER = (
    "| gputally | s | CPU s | MB | Peer | s | CPU s | MB | Peer's time / ours | Its CPU / ours |\n"
    "|---|--:|--:|--:|---|--:|--:|--:|--:|--:|"
)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Timing:
    label: str
    command: Sequence[str | Path] = ()
    wall_seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)  # of all threads
    peak_mb: float | None = None

    def run(self, measure_memory: bool) -> None:
        # The folder is empty because `nsys stats` looks for its scripts in the current one first.
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "peak")
            wrapper = ["time", "-f", "%M", "-o", str(report)] if measure_memory else []
            start, cpu_before = time.perf_counter(), cpu_of_children()
            done = subprocess.run(
                [*wrapper, *self.command],
                cwd=folder,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            elapsed = time.perf_counter() - start
            if done.returncode:
                raise RuntimeError(f"{self.label} failed: {done.stderr.decode()[-300:]}")
            if measure_memory:
                self.peak_mb = int(report.read_text().split()[-1]) * 1.024 / 1000
            if not measure_memory or elapsed > SLOW_SECONDS:
                self.wall_seconds.append(elapsed)
                self.cpu_seconds.append(cpu_of_children() - cpu_before)

    @property
    def wall(self) -> float:
        return statistics.median(self.wall_seconds)

    @property
    def cpu(self) -> float:
        return statistics.median(self.cpu_seconds)

    def __str__(self) -> str:
        memory = "" if self.peak_mb is None else f"{self.peak_mb:.0f}"
        return f"{self.label} | {self.wall:.3g} | {self.cpu:.3g} | {memory}"


def print_ratios(ours: Timing, other: Timing) -> None:
    ratios = f"{other.wall / ours.wall:.3g} | {other.cpu / ours.cpu:.3g}"
    print(f"| {ours} | {other} | {ratios} |", flush=True)


def compare(ours: Timing, others: Sequence[Timing]) -> None:
    """The first round warms the cache and finds peak memory; the commands then take turns."""
    working = []
    for timing in (ours, *others):
        try:
            timing.run(measure_memory=True)
            working.append(timing)
        except RuntimeError as error:
            print(f"| {' '.join(str(error).split())} |")
            if timing is ours:
                return
    quick = [timing for timing in working if not timing.wall_seconds]
    for _ in range(RUNS):
        for timing in quick:
            timing.run(measure_memory=False)
    for other in working[1:]:
        print_ratios(ours, other)
