"""Times gputally beside its peers, in one run, and prints the ratios.

Takes any PyTorch traces, Nsight Systems reports and exports, nvidia-smi logs and folders of nvprof
profiles by model; without any, makes synthetic ones.
"""

from __future__ import annotations

import argparse
import os
import platform
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import peers
import synthetic
import synthetic_console
import synthetic_ncu
import synthetic_rocprof
import synthetic_snapshot
import synthetic_text
import synthetic_xplane

RUNS = 7
SLOW_SECONDS = 5  # a command that takes this long runs only once
SMALL_BYTES = 1_000_000
SYNTHETIC_STEPS = 2000
STACKS = "stacks.json"
LOG_BYTES = 10**9
PROFILES = 4000
REPORT_STEPS = 1_300_000
OTHER_FORMATS = (
    synthetic_ncu.inputs,
    synthetic_snapshot.inputs,
    synthetic_rocprof.inputs,
    synthetic_xplane.inputs,
    synthetic_console.inputs,
)
TOTALS_QUERY = "SELECT name, sum(duration_ns) FROM gpu_ops GROUP BY name"


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Timing:
    label: str
    command: Sequence[str | Path]
    seconds: list[float] = field(default_factory=list)
    peak_mb: float = 0
    counts_cpu: bool = False  # of all threads, instead of wall time

    def run(self, measure_memory: bool) -> None:
        # An empty folder, because nsys runs the scripts that it finds in its own.
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "peak")
            wrapper = ["time", "-f", "%M", "-o", str(report)] if measure_memory else []
            clock = cpu_of_children if self.counts_cpu else time.perf_counter
            start = clock()
            done = subprocess.run(
                [*wrapper, *self.command],
                cwd=folder,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            elapsed = clock() - start
            if done.returncode:
                raise RuntimeError(f"{self.label} failed: {done.stderr.decode()[-300:]}")
            if measure_memory:
                self.peak_mb = int(report.read_text().split()[-1]) * 1.024 / 1000
            if not measure_memory or elapsed > SLOW_SECONDS:
                self.seconds.append(elapsed)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def measure(timings: Sequence[Timing]) -> None:
    """The first round warms the cache and finds peak memory; the commands then take turns."""
    for timing in timings:
        timing.run(measure_memory=True)
    quick = [timing for timing in timings if not timing.seconds]
    for _ in range(RUNS):
        for timing in quick:
            timing.run(measure_memory=False)


def compare(ours: Timing, others: Sequence[Timing]) -> None:
    try:
        measure([ours, *others])
    except RuntimeError as error:
        print(f"| {ours.label} | {' '.join(str(error).split())} |")
        return
    start = f"| {ours.label} | {ours.median:.4f} | {ours.peak_mb:.0f}"
    for other in others:
        ratio = other.median / ours.median
        print(
            f"{start} | {other.label} | {other.median:.3f} | {other.peak_mb:.0f} | {ratio:.1f} |",
            flush=True,
        )


class Bench:
    def __init__(self, build: Path, with_slow_peers: bool) -> None:
        self.program = build / "gputally"
        self.folder = build / "bench"
        self.folder.mkdir(exist_ok=True)
        self.with_slow_peers = with_slow_peers

    def ours(self, command: str, path: Path) -> Timing:
        return Timing(f"{command} {path.name}", [self.program, command, path])

    def nsys_stats(self, report: str, path: Path) -> Iterator[Timing]:
        nsys = peers.nsys(self.folder) if self.with_slow_peers else None
        if nsys:
            command = [nsys, "stats", "-q", "-f", "csv", "-r", report, str(path)]
            yield Timing(f"nsys stats -r {report}", command)

    def nsys_export(self, path: Path) -> Iterator[Timing]:
        nsys = peers.nsys(self.folder) if self.with_slow_peers else None
        if nsys:
            yield Timing("nsys export", [nsys, "export", "--type", "sqlite", "-o", "a", path])

    def run_on_recorded_report(self) -> None:
        """Without a GPU, nsys can still record NVTX. Its report holds environments, so it goes."""
        nsys = peers.nsys(self.folder) if self.with_slow_peers else None
        if not nsys:
            return
        actor = [self.program.parent / "tests" / "actor", f"repeat:{REPORT_STEPS}"]
        actor += ["push:step", "push:forward", "pop", "push:backward", "pop", "pop", "]"]
        options = ["-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", "ranges"]
        with tempfile.TemporaryDirectory() as name:
            command = [nsys, "profile", *options, *map(str, actor)]
            subprocess.run(command, cwd=name, check=True, capture_output=True)
            self.run_on(Path(name, "ranges.nsys-rep"))

    def hta(self, analysis: str, label: str, path: Path) -> Iterator[Timing]:
        command = peers.hta(self.folder, analysis) if self.with_slow_peers else None
        if command:
            yield Timing(f"HTA {label}", [*command, path])

    def pandas(self, script: str, label: str, path: Path) -> Iterator[Timing]:
        python = peers.python_with(self.folder, "pandas") if self.with_slow_peers else None
        if python:
            yield Timing(label, [python, "-c", script, path])

    def features(self, models: Path, count: int, scratch: Path) -> Timing:
        """Of `count` copies of the profiles in MODELS/MODEL/."""
        sources = sorted(models.glob("*/*"))
        folder = scratch / str(count)
        for number in range(count):
            source = sources[number % len(sources)]
            copy = folder / source.parent.name / f"{number}-{source.name}"
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        command: list[str | Path] = [self.program, "features", folder, "--format", "csv"]
        return Timing(f"features, {count:,} profiles (CPU)", command, counts_cpu=True)

    def run_on_models(self, models: Path) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            scratch = Path(name)
            ours, tenth = (self.features(models, n, scratch) for n in (PROFILES, PROFILES // 10))
            label = "pandas.read_csv of each, and no more (CPU)"
            others = [*self.pandas(peers.READ_PROFILES, label, scratch / str(PROFILES)), tenth]
            for other in others:
                other.counts_cpu = True
            compare(ours, others)

    def run_outputs(self, path: Path) -> None:
        """The commands that read everything, each beside `summary` of the same file."""
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            page, trace = Path(name, "report.html"), Path(name, "export.json.gz")
            commands: dict[str, list[str | Path]] = {
                "report": ["report", path, "-o", page],
                "export": ["export", path, "-o", trace],
                "sql": ["sql", TOTALS_QUERY, path],
                "diff with itself": ["diff", path, path],
            }
            others = [Timing(label, [self.program, *words]) for label, words in commands.items()]
            compare(self.ours("summary", path), others)
            print(f"| report {path.name}: {page.stat().st_size / 1e6:.1f} MB |")

    def run_on_stacks(self, path: Path) -> None:
        """The commands that need a trace's shapes and its Python frames."""
        for words in ("efficiency", "kernels --by module", "efficiency --by module"):
            ours = Timing(f"{words} {path.name}", [self.program, *words.split(), path])
            compare(ours, [Timing("md5sum", ["md5sum", path])])

    def run_on(self, path: Path) -> None:
        if path.is_dir():
            return self.run_on_models(path)
        with path.open("rb") as file:
            head = file.read(16)
        checksum = Timing("md5sum", ["md5sum", path])
        if head.startswith(b"\x1f\x8b"):
            compare(self.ours("summary", path), [Timing("gzip -dc", ["gzip", "-dc", path])])
        elif head.startswith(b"NVIDIA Tegra"):
            ours = self.ours("summary", path)
            ours.label += f" ({path.stat().st_size / 1e6:.1f} MB)"
            compare(ours, [checksum, *self.nsys_export(path)])
        elif path.suffix in (".csv", ".log"):
            pandas = self.pandas(peers.READ_LOG, "pandas.read_csv", path)
            compare(self.ours("devices", path), [checksum, *pandas])
        elif not head.startswith(b"SQLite"):
            breakdown = self.hta(peers.HTA_BREAKDOWN, "temporal breakdown", path)
            compare(self.ours("summary", path), [checksum, *breakdown])
            one_step = self.hta(peers.HTA_PATH, "critical path of one step", path)
            compare(self.ours("path", path), [Timing("md5sum", checksum.command), *one_step])
            compare(self.ours("whatif", path), [Timing("md5sum", checksum.command)])
            self.run_on_stacks(path)
            self.run_outputs(path)
        elif path.stat().st_size < SMALL_BYTES:
            compare(self.ours("summary", path), [checksum, *self.nsys_stats("cuda_gpu_sum", path)])
        else:
            compare(self.ours("summary", path), [checksum])
            compare(self.ours("calls", path), [checksum, *self.nsys_stats("cuda_api_sum", path)])
            projection = self.nsys_stats("nvtx_gpu_proj_sum", path)
            compare(self.ours("ranges", path), [checksum, *projection])
            self.run_outputs(path)

    def synthetic_input(self, name: str, steps: int) -> Path:
        path = self.folder / name
        if not path.exists():
            unfinished = path.with_name("unfinished-" + name)
            if name == STACKS:
                synthetic.write_trace(unfinished, 0, steps, synthetic.RankWithStacks)
            else:
                synthetic.write_profile(unfinished, 0, steps)
            unfinished.rename(path)
        return path

    def run_on_other_formats(self) -> None:
        """Each module writes files of about 100 MB, and names the vendor's command if it runs."""
        for inputs in OTHER_FORMATS:
            with tempfile.TemporaryDirectory(dir=self.folder) as name:
                for path, words, peer in inputs(Path(name)):
                    ours = Timing(f"{' '.join(words)} {path.name}", [self.program, *words, path])
                    others = [Timing("md5sum", ["md5sum", path])]
                    if peer and self.with_slow_peers:
                        others.append(Timing("its own tool", peer))
                    compare(ours, others)

    def run_on_synthetic(self) -> None:
        for extension in ("json", "json.gz", "sqlite"):
            self.run_on(self.synthetic_input(f"synthetic.{extension}", SYNTHETIC_STEPS))
        self.run_on(self.synthetic_input("small.sqlite", 10))
        self.run_on_stacks(self.synthetic_input(STACKS, SYNTHETIC_STEPS // 2))
        self.run_on_recorded_report()
        for extension in ("json", "sqlite"):
            whole = self.synthetic_input(f"synthetic.{extension}", SYNTHETIC_STEPS)
            tenth = self.synthetic_input(f"tenth.{extension}", SYNTHETIC_STEPS // 10)
            compare(self.ours("summary", tenth), [self.ours("summary", whole)])
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            self.run_on(synthetic_text.write_log(Path(name, "synthetic.csv"), LOG_BYTES))
            self.run_on(synthetic_text.write_models(Path(name, "models")))


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--quick", action="store_true", help="leave out HTA, nsys and pandas")
    parser.add_argument("--formats", action="store_true", help="only the other profilers' files")
    options = parser.parse_args()
    if not shutil.which("time"):
        parser.error("GNU time is needed to measure memory")
    bench = Bench(options.build.resolve(), not options.quick)
    print(f"{cpu_name()}, {len(os.sched_getaffinity(0))} cores, warm cache, median of {RUNS}\n")
    print(
        "| gputally | s | MB | Peer | s | MB | Peer's time / ours |\n|---|--:|--:|---|--:|--:|--:|"
    )
    for path in options.inputs:
        bench.run_on(path.resolve())
    if not options.inputs and not options.formats:
        bench.run_on_synthetic()
    if not options.inputs:
        bench.run_on_other_formats()


if __name__ == "__main__":
    main()
