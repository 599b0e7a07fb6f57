"""What recording costs a program, and what a cluster gains, each beside its yardstick."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import peers
import synthetic

RUNS = 7
RANKS = 1024
STEPS = 20

PYTHON_COST = """
import functools, sys, time, gputally

def function(): pass

@functools.wraps(function)
def empty(*arguments, **keywords): return function(*arguments, **keywords)

profiled = gputally.profile(function)
body = {"bare": "pass", "plain": "function()", "empty": "empty()", "decorator": "profiled()",
        "with": "with gputally.range('assemble_matrix'): pass"}[sys.argv[1]]
exec(f"def loop():\\n for _ in range(500_000):\\n  {body}")
start = time.thread_time_ns()
loop()
print((time.thread_time_ns() - start) / 500_000)
"""

CLUSTER_TIME = """
import concurrent.futures, contextlib, sys, time, gputally

kind, folder = sys.argv[1:]
with contextlib.ExitStack() as stack:
    executor = None
    if kind == "processes":
        executor = stack.enter_context(concurrent.futures.ProcessPoolExecutor())
    elif kind == "dask":
        import distributed
        client = distributed.Client(threads_per_worker=1, dashboard_address="127.0.0.1:0")
        executor = stack.enter_context(client).get_executor()
    for _ in range(6):
        start = time.perf_counter()
        gputally.load(folder, executor=executor, memory_budget=0).summary()
        print(time.perf_counter() - start)
"""


class Bench:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.env = {**os.environ, "PYTHONPATH": str(build / "python")}

    def output(self, *command: str | Path) -> list[float]:
        printed = subprocess.check_output(command, env=self.env, text=True)
        return [float(word) for word in printed.split()]

    def recorded(self, *command: str | Path) -> tuple[list[float], int]:
        """What it prints, and the size of its recording."""
        with tempfile.TemporaryDirectory(dir=self.build) as folder:
            printed = self.output(
                self.build / "gputally", "record", "--quiet", "-o", folder, *command
            )
            return printed, sum(file.stat().st_size for file in Path(folder).glob("process*"))

    def costs(self, kinds: list[str], *command: str | Path) -> dict[str, float]:
        rounds = [
            {kind: self.recorded(*command, kind)[0][0] for kind in kinds} for _ in range(RUNS)
        ]
        return {kind: statistics.median(costs[kind] for costs in rounds) for kind in kinds}

    def ranges_in_c(self) -> None:
        program = self.build / "tests" / "range_cost"
        cost = self.costs(["clock", "own", "nvtx", "filtered"], program)
        labels = {"own": "gtl_begin, gtl_end", "nvtx": "NVTX push, pop", "filtered": "filtered out"}
        for kind, label in labels.items():
            row(label, cost[kind], "two clock_gettime", cost["clock"], "ns")
        (_, pairs), size = self.recorded(program, "own")
        row("file size of a range", size / pairs, "the limit", 32, "bytes")

    def ranges_in_python(self) -> None:
        cost = self.costs(
            ["bare", "plain", "empty", "decorator", "with"], sys.executable, "-c", PYTHON_COST
        )
        empty = cost["empty"] - cost["plain"]
        row(
            "@gputally.profile adds",
            cost["decorator"] - cost["plain"],
            "an empty decorator",
            empty,
            "ns",
        )
        row("with gputally.range", cost["with"] - cost["bare"], "an empty decorator", empty, "ns")

    def sampler(self) -> None:
        """The sampler is the launcher's first child. Its schedstat starts with its CPU time."""
        read = "cut -d' ' -f1 /proc/$(cut -d' ' -f1 /proc/$PPID/task/$PPID/children)/schedstat"
        (before, after), _ = self.recorded("sh", "-c", f"sleep 1; {read}; sleep 10; {read}")
        row("the sampler", (after - before) / 1e8, "the limit", 0.5, "% of a core")

    def cluster(self, python_with: Callable[[str], str | None]) -> None:
        folder = synthetic.write_ranks(self.build / "bench" / f"ranks{RANKS}", RANKS, STEPS)
        size = sum(file.stat().st_size for file in folder.iterdir())

        def seconds(python: str, kind: str) -> float:
            return statistics.median(self.output(python, "-c", CLUSTER_TIME, kind, folder)[1:])

        alone = seconds(sys.executable, "alone")
        for kind, python in (("processes", sys.executable), ("dask", python_with("distributed"))):
            if python:
                label = f"summary of {RANKS:,} ranks, {size / 1e6:.0f} MB, on {kind}"
                row(label, seconds(python, kind), "one process", alone, "s")


def row(label: str, ours: float, yardstick: str, theirs: float, unit: str) -> None:
    cells = [label, f"{ours:.3g} {unit}", yardstick, f"{theirs:.3g} {unit}", f"{ours / theirs:.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--quick", action="store_true", help="leave out Dask")
    options = parser.parse_known_args()[0]
    bench = Bench(options.build.resolve())
    print("| gputally | Cost | Yardstick | Cost | Ours / theirs |\n|---|--:|---|--:|--:|")
    bench.ranges_in_c()
    bench.ranges_in_python()
    bench.sampler()
    bench.cluster(
        lambda package: None if options.quick else peers.python_with(bench.build / "bench", package)
    )


if __name__ == "__main__":
    main()
