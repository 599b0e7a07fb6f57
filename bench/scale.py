"""Time and peak memory of the main commands on an input, and on one ten or more times as large.

Takes pairs of inputs, the smaller first; without any, makes synthetic ones.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import synthetic
from timing import Timing

import run

COMMANDS = [
    "summary",
    "findings",
    "steps",
    "path",
    "whatif",
    "kernels",
    "copies",
    "calls",
    "ranges",
    "memory",
    "gaps",
    "ranks",
    "devices",
    "check",
    "features",
    "ranges --tree",
    "ranges --each --format=csv",
    "memory --each --format=csv",
    "events --format=csv",
    "report",
    "export",
    "sql SELECT(count(*))FROM(gpu_ops)",
    "diff",
]


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def measure(program: Path, command: str, path: Path) -> Timing:
    inputs = [path, path] if command == "diff" else [path]
    timing = Timing(command, [program, *command.split(), *inputs])
    timing.run(measure_memory=True)
    if not timing.wall_seconds:
        timing.run(measure_memory=False)
    return timing


def compare(program: Path, small: Path, large: Path, counts_cpu: bool) -> None:
    print(f"\n{large.name} is {size_of(large) / size_of(small):.1f} times {small.name}\n")
    print("| Command | s | MB | s | MB | Time grew | Memory grew |\n|---|" + "--:|" * 6)
    for command in COMMANDS:
        try:
            a, b = (measure(program, command, path) for path in (small, large))
        except RuntimeError as error:
            print(error, file=sys.stderr)
            continue
        times = [timing.cpu if counts_cpu else timing.wall for timing in (a, b)]
        peaks = [timing.peak_mb or 0 for timing in (a, b)]
        cells = [f"{seconds:.2f} | {peak:.0f}" for seconds, peak in zip(times, peaks)]
        growth = f"{times[1] / times[0]:.1f}x | {peaks[1] / peaks[0]:.1f}x"
        print(f"| {command.split(' --format')[0]} | {' | '.join(cells)} | {growth} |", flush=True)


def synthetic_pairs(build: Path) -> list[Path]:
    bench = run.Bench(build, False)
    sizes = (("synthetic", run.SYNTHETIC_STEPS), ("tenfold", 10 * run.SYNTHETIC_STEPS))
    files = [
        bench.synthetic_input(f"{name}.{kind}", steps)
        for kind in ("json", "sqlite")
        for name, steps in sizes
    ]
    return files + [
        synthetic.write_ranks(bench.folder / f"ranks{count}", count, 20) for count in (64, 1024)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    build = options.build.resolve()
    inputs = [path.resolve() for path in options.inputs] or synthetic_pairs(build)
    for small, large in zip(inputs[::2], inputs[1::2]):
        compare(build / "gputally", small, large, options.cpu)


if __name__ == "__main__":
    main()
