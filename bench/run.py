"""Times gputally beside the fastest peer for each job, in one run, and prints the ratios.

Takes any PyTorch traces, Nsight Systems reports and exports, nvidia-smi logs and folders of nvprof
profiles by model; without any, makes synthetic ones.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import peers
import synthetic
import synthetic_console
import synthetic_ncu
import synthetic_rocprof
import synthetic_shapes
import synthetic_snapshot
import synthetic_text
import synthetic_xplane
from timing import HEADER, RUNS, Timing, compare

SMALL_BYTES = 1_000_000
SYNTHETIC_STEPS = 2000
STACKS = "stacks.json"
TEXT_BYTES = 200_000_000
PROFILES = 4000
REPORT_STEPS = 1_300_000
OTHER_FORMATS = (
    synthetic_ncu.inputs,
    synthetic_snapshot.inputs,
    synthetic_rocprof.inputs,
    synthetic_xplane.inputs,
    synthetic_console.inputs,
)
GROUPS = ("traces", "text", "shapes", "formats")


def checksum(path: Path) -> Timing:
    return Timing("md5sum", ["md5sum", path])


class Bench:
    def __init__(self, build: Path, with_slow_peers: bool) -> None:
        self.program = build / "gputally"
        self.folder = build / "bench"
        self.folder.mkdir(exist_ok=True)
        self.with_slow_peers = with_slow_peers

    def ours(self, command: str, path: Path) -> Timing:
        return Timing(f"{command} {path.name}", [self.program, *command.split(), path])

    def sql(self, label: str, query: str, path: Path) -> Timing:
        return Timing(f"sql, {label}, {path.name}", [self.program, "sql", query, path])

    def nsys(self) -> str | None:
        return peers.nsys(self.folder) if self.with_slow_peers else None

    def nsys_stats(self, report: str, path: Path) -> Iterator[Timing]:
        if nsys := self.nsys():
            command = [nsys, "stats", "-q", "-f", "csv", "-r", report, str(path)]
            yield Timing(f"nsys stats -r {report}", command)

    def nsys_export(self, path: Path) -> Iterator[Timing]:
        if nsys := self.nsys():
            yield Timing("nsys export", [nsys, "export", "--type", "sqlite", "-o", "a", path])

    def run_on_recorded_report(self) -> None:
        """nsys records NVTX without a GPU. Its report holds the environment, so it is not kept."""
        nsys = self.nsys()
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

    def script(self, label: str, script: str, *arguments: str | Path) -> Iterator[Timing]:
        packages = peers.PACKAGES.get(script, peers.FRAMES)
        python = peers.python_with(self.folder, *packages) if self.with_slow_peers else None
        if python:
            yield Timing(label, [python, "-c", script, *arguments])

    def run_loaded(self, path: Path) -> None:
        python = peers.python_with(self.folder, *peers.FRAMES) if self.with_slow_peers else None
        if python:
            environment = {**os.environ, "PYTHONPATH": str(self.program.parent / "python")}
            subprocess.run([python, Path(__file__).with_name("loaded.py"), path], env=environment)

    def features(self, models: Path, count: int, scratch: Path) -> Timing:
        """`features` of `count` profiles, copied in turn from those in MODELS/MODEL/."""
        sources = sorted(models.glob("*/*"))
        folder = scratch / str(count)
        for number in range(count):
            source = sources[number % len(sources)]
            copy = folder / source.parent.name / f"{number}-{source.name}"
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        command: list[str | Path] = [self.program, "features", folder, "--format", "csv"]
        return Timing(f"features, {count:,} profiles", command)

    def run_on_models(self, models: Path) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            scratch = Path(name)
            ours, tenth = (self.features(models, n, scratch) for n in (PROFILES, PROFILES // 10))
            label = "pandas.read_csv of each, and no more"
            compare(
                ours, [*self.script(label, peers.READ_PROFILES, scratch / str(PROFILES)), tenth]
            )

    def run_outputs(self, path: Path) -> None:
        """The commands that read everything, each beside `summary` of the same file."""
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            page, trace = Path(name, "report.html"), Path(name, "export.json.gz")
            commands: dict[str, list[str | Path]] = {
                "report": ["report", path, "-o", page],
                "export": ["export", path, "-o", trace],
                "diff with itself": ["diff", path, path],
            }
            others = [Timing(label, [self.program, *words]) for label, words in commands.items()]
            compare(self.ours("summary", path), others)
            print(f"| report {path.name}: {page.stat().st_size / 1e6:.1f} MB |")

    def run_on_stacks(self, path: Path) -> None:
        """The commands that need a trace's shapes and its Python frames."""
        for words in ("efficiency", "kernels --by module", "efficiency --by module"):
            compare(self.ours(words, path), [checksum(path)])

    def run_on_trace(self, path: Path) -> None:
        simdjson = self.script("pysimdjson", peers.SIMDJSON_TOTALS, path, "kernel")
        duckdb = self.script("DuckDB", peers.DUCKDB_TOTALS, path)
        compare(self.ours("kernels", path), [checksum(path), *simdjson, *duckdb])
        breakdown = self.hta(peers.HTA_BREAKDOWN, "temporal breakdown", path)
        compare(self.ours("summary", path), [checksum(path), *breakdown])
        one_step = self.hta(peers.HTA_PATH, "critical path of one step", path)
        compare(self.ours("path", path), [checksum(path), *one_step])
        compare(self.ours("whatif", path), [checksum(path)])
        compare(self.sql("join by time", peers.JOIN_QUERY, path), [checksum(path)])
        self.run_loaded(path)
        self.run_on_stacks(path)
        self.run_outputs(path)

    def run_on_export(self, path: Path) -> None:
        def sqlite(table: str, key: str) -> Iterator[Timing]:
            table = f"CUPTI_ACTIVITY_KIND_{table}"
            return self.script("SQLite", peers.SQLITE_TOTALS, path, table, key)

        def nsys_ai(skill: str) -> Iterator[Timing]:
            return self.script(f"nsys-ai {skill}", peers.NSYS_AI, path, skill)

        compare(self.ours("summary", path), [checksum(path)])
        others = [*sqlite("KERNEL", "demangledName"), *nsys_ai("top_kernels")]
        compare(self.ours("kernels", path), others or [checksum(path)])
        others = [checksum(path), *sqlite("KERNEL", "demangledName")]
        compare(self.sql("totals", peers.TOTALS_QUERY, path), others)
        others = [*sqlite("RUNTIME", "nameId"), *self.nsys_stats("cuda_api_sum", path)]
        compare(self.ours("calls", path), others or [checksum(path)])
        projection = self.nsys_stats("nvtx_gpu_proj_sum", path)
        compare(self.ours("ranges", path), [checksum(path), *projection])
        self.run_outputs(path)

    def run_on(self, path: Path) -> None:
        if path.is_dir():
            return self.run_on_models(path)
        with path.open("rb") as file:
            head = file.read(16)
        if head.startswith(b"\x1f\x8b"):
            compare(self.ours("summary", path), [Timing("gzip -dc", ["gzip", "-dc", path])])
        elif head.startswith(b"NVIDIA Tegra"):
            ours = self.ours("summary", path)
            ours.label += f" ({path.stat().st_size / 1e6:.1f} MB)"
            compare(ours, [checksum(path), *self.nsys_export(path)])
        elif path.suffix in (".csv", ".log"):
            timed = self.script("Polars", peers.POLARS_LOG, path, "timed")
            untimed = self.script("Polars, ignoring the timestamps", peers.POLARS_LOG, path)
            compare(self.ours("devices", path), [checksum(path), *timed, *untimed])
        elif not head.startswith(b"SQLite"):
            self.run_on_trace(path)
        elif path.stat().st_size < SMALL_BYTES:
            stats = self.nsys_stats("cuda_gpu_sum", path)
            compare(self.ours("summary", path), [checksum(path), *stats])
        else:
            self.run_on_export(path)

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

    def own_tool(self, command: str, path: Path) -> Iterator[Timing]:
        """The vendor's way to the same answer. AMD's tools need ROCm, so they are missing."""
        if path.suffix == ".pb":
            yield from self.script("XProf", peers.XPROF_TOTALS, path)
        elif path.suffix == ".ncu-rep" and self.with_slow_peers and shutil.which("ncu"):
            yield Timing("ncu", ["ncu", "--import", path, *peers.NCU_TOTALS.split()])
        elif command == "memory" and self.with_slow_peers:
            yield Timing("pickle.load", [sys.executable, "-c", peers.UNPICKLE, path])

    def run_on_formats(self) -> None:
        """Each module writes files of about 100 MB, and names the command to time on each."""
        for inputs in OTHER_FORMATS:
            with tempfile.TemporaryDirectory(dir=self.folder) as name:
                for path, command in inputs(Path(name)):
                    others = [checksum(path), *self.own_tool(command, path)]
                    compare(self.ours(command, path), others)

    def run_on_traces(self) -> None:
        for extension in ("json", "json.gz", "sqlite"):
            self.run_on(self.synthetic_input(f"synthetic.{extension}", SYNTHETIC_STEPS))
        self.run_on(self.synthetic_input("small.sqlite", 10))
        self.run_on_stacks(self.synthetic_input(STACKS, SYNTHETIC_STEPS // 2))
        self.run_on_recorded_report()
        for extension in ("json", "sqlite"):
            whole = self.synthetic_input(f"synthetic.{extension}", SYNTHETIC_STEPS)
            tenth = self.synthetic_input(f"tenth.{extension}", SYNTHETIC_STEPS // 10)
            compare(self.ours("summary", tenth), [self.ours("summary", whole)])

    def run_on_text(self) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            for stem, has_units in (("smi", True), ("smi_nounits", False)):
                path = Path(name, f"{stem}.csv")
                self.run_on(synthetic_text.write_log(path, TEXT_BYTES, has_units=has_units))
            path = synthetic_text.write_dcgmi_log(Path(name, "dcgmi.log"), TEXT_BYTES)
            compare(self.ours("devices", path), [checksum(path)])
            for stem, is_long in (("long_names", True), ("short_names", False)):
                path = synthetic_text.write_gpu_trace(
                    Path(name, f"{stem}.csv"), TEXT_BYTES, is_long
                )
                polars = self.script("Polars", peers.POLARS_GPU_TRACE, path)
                compare(self.ours("kernels", path), [checksum(path), *polars])
            self.run_on(synthetic_text.write_models(Path(name, "models")))

    def run_on_shapes(self) -> None:
        """A million names, and 16 million ranges."""
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            path = synthetic_shapes.write_distinct_names(Path(name, "names.json"), 10**6)
            simdjson = self.script("pysimdjson", peers.SIMDJSON_TOTALS, path, "user_annotation")
            compare(self.ours("ranges", path), [checksum(path), *simdjson])
            compare(self.ours("report -o page.html", path), [checksum(path)])
            path = synthetic_shapes.write_many_ranges(Path(name, "ranges.sqlite"), 2 * 10**6)
            compare(self.ours("ranges", path), [checksum(path)])


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--quick", action="store_true", help="only the peers md5sum and gzip")
    parser.add_argument(
        "--synthetic", action="append", choices=GROUPS, help="(default: all, without inputs)"
    )
    options = parser.parse_args()
    if not shutil.which("time"):
        parser.error("GNU time is needed to measure memory")
    bench = Bench(options.build.resolve(), not options.quick)
    print(f"{cpu_name()}, {len(os.sched_getaffinity(0))} cores, warm cache, median of {RUNS}\n")
    print(HEADER, flush=True)
    for path in options.inputs:
        bench.run_on(path.resolve())
    for group in options.synthetic or ([] if options.inputs else GROUPS):
        getattr(bench, f"run_on_{group}")()


if __name__ == "__main__":
    main()
