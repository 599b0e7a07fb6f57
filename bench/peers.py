"""Finds or installs the tools that gputally is timed against. One that cannot be had is skipped."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

HTA_SCRIPT = """
import os, sys
from hta.trace_analysis import TraceAnalysis
folder, name = os.path.split(sys.argv[1])
analysis = TraceAnalysis(trace_files={0: name}, trace_dir=folder)
"""
HTA_BREAKDOWN = "print(analysis.get_temporal_breakdown(visualize=False))"
HTA_PATH = "analysis.critical_path_analysis(rank=0, annotation='ProfilerStep', instance_id=1)"
FRAMES = ("polars", "duckdb", "pyarrow", "pysimdjson", "pandas")  # these share an environment

TOTALS_QUERY = """SELECT name, count(*), sum(duration_ns) FROM gpu_ops WHERE kind = 'kernel'
GROUP BY name"""
JOIN_QUERY = """SELECT r.name, count(*), sum(g.duration_ns) FROM ranges r
JOIN gpu_ops g ON g.launch_start_ns BETWEEN r.start_ns AND r.end_ns
WHERE r.kind = 'range' GROUP BY r.name"""

# Each script takes the file's path, and does no more than its job needs.
SIMDJSON_TOTALS = """
import collections, sys, simdjson
totals = collections.Counter()
for event in simdjson.Parser().load(sys.argv[1])["traceEvents"]:
    if event.get("cat") == sys.argv[2]:
        totals[event["name"]] += event["dur"]
print(totals.most_common(20))
"""
DUCKDB_TOTALS = """
import sys, duckdb
print(duckdb.execute('''
    SELECT name, count(*), sum(dur) FROM (
        SELECT unnest(traceEvents, recursive := true) FROM read_json(
            ?, maximum_object_size = 1000000000,
            columns = {traceEvents: 'STRUCT(cat VARCHAR, name VARCHAR, dur DOUBLE)[]'}))
    WHERE cat = 'kernel' GROUP BY name''', [sys.argv[1]]).fetchall())
"""
SQLITE_TOTALS = """
import sqlite3, sys
table, key = sys.argv[2:]
totals = f"SELECT {key} AS id, count(*), sum(end - start) FROM {table} GROUP BY 1"
query = f"SELECT * FROM ({totals}) JOIN StringIds USING (id)"
print(sqlite3.connect(sys.argv[1]).execute(query).fetchall())
"""
POLARS_GPU_TRACE = r"""
import sys, polars as pl
rows = pl.scan_csv(sys.argv[1], skip_rows=2, skip_rows_after_header=1, infer_schema=False,
                   schema_overrides={"Duration": pl.Float64})
name, time = pl.col("Name"), pl.col("Duration")
if "Correlation_ID" not in rows.collect_schema():
    name = name.str.strip_chars_end("]0123456789")
totals = rows.group_by(name).agg(pl.len(), total=time.sum(), least=time.min(), most=time.max())
print(totals.collect(engine="streaming"))
"""
POLARS_LOG = """
import sys, polars as pl
rows = pl.scan_csv(sys.argv[1], infer_schema=False)
wanted = ("utilization.gpu", "utilization.memory", "memory.used", "power.draw", "temperature.gpu")
names = [name for name in rows.collect_schema() if name.split()[0] in wanted]
values = pl.col(names).str.strip_chars(" %MiBW").cast(pl.Float64)
figures = [pl.col(names).mean().name.suffix(" mean"), pl.col(names).max()]
rows = rows.with_columns(values)
if sys.argv[2:] == ["timed"]:
    rows = rows.with_columns(pl.col("timestamp").str.to_datetime("%Y/%m/%d %H:%M:%S%.3f"))
    figures.append(pl.col("timestamp").max() - pl.col("timestamp").min())
print(rows.group_by(" index").agg(*figures).collect(engine="streaming"))
"""
# DuckDB may not download its SQLite extension. Where that is missing, nsys-ai uses SQLite itself.
NSYS_AI = """
import functools, os, sys, duckdb
from nsys_ai.cli.app import main
duckdb.connect = functools.partial(duckdb.connect, config={"autoinstall_known_extensions": False})
os.symlink(sys.argv[1], "run.sqlite")  # it writes beside its input
sys.argv[1:] = ["skill", "run", sys.argv[2], "run.sqlite", "--no-cache"]
main()
"""
READ_PROFILES = """
import glob, sys, pandas
for path in glob.glob(sys.argv[1] + "/*/*"):
    pandas.read_csv(path, skiprows=3, on_bad_lines="skip")
"""
XPROF_TOTALS = """
import sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
print(xspace_to_tool_data(sys.argv[1:], "kernel_stats", {"use_saved_result": False})[0])
"""
UNPICKLE = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
NCU_TOTALS = "--page raw --metrics gpu__time_duration.sum --print-summary per-kernel"

# What the scripts need that do not run with FRAMES.
PACKAGES = {NSYS_AI: ("nsys-ai",), XPROF_TOTALS: ("xprof",)}


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0


def python_with(folder: Path, package: str, *others: str) -> str | None:
    environment = folder / package
    done = environment / "installed"
    if not done.exists():
        pip = environment / "bin" / "pip"
        if not (
            succeeds(sys.executable, "-m", "venv", environment)
            and succeeds(pip, "install", "--quiet", "--disable-pip-version-check", package, *others)
        ):
            print(f"{package} could not be installed, and is left out", file=sys.stderr)
            return None
        done.touch()
    return str(environment / "bin" / "python")


@functools.cache
def hta(folder: Path, analysis: str) -> list[str] | None:
    # HTA's critical path fails with pandas 3.
    python = python_with(folder, "holistictraceanalysis", "pandas<3")
    return [python, "-c", HTA_SCRIPT + analysis] if python else None


@functools.cache
def nsys(folder: Path) -> str | None:
    """The user's own, or else the one inside conda-forge's Nsight Compute."""
    own = shutil.which(os.environ.get("GPUTALLY_NSYS") or "nsys")
    if own:
        return os.path.abspath(own)
    prefix = folder / "nsight"
    if not prefix.exists() and shutil.which("micromamba"):
        package = ["-c", "conda-forge", "--no-deps", "nsight-compute=2026.1.0.9"]
        succeeds("micromamba", "create", "-y", "-q", "-p", prefix, *package)
    for program in prefix.glob("*/host/target-linux-*/nsys"):
        return str(program)
    print("nsys is left out: it is not on the PATH, and neither is micromamba", file=sys.stderr)
    return None
