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
READ_LOG = "import sys, pandas; pandas.read_csv(sys.argv[1])"
READ_PROFILES = """
import glob, sys, pandas
for path in glob.glob(sys.argv[1] + "/*/*"):
    pandas.read_csv(path, skiprows=3, on_bad_lines="skip")
"""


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
