"""These helpers find the bundle's programs and run them, on a GPU or against the stand-ins."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).resolve().parent
GPUTALLY = BUNDLE / "bin" / "gputally"

# A rehearsal names the folder in which the stand-ins were built.
STAND_INS = Path(os.environ["STAND_INS"]) if "STAND_INS" in os.environ else None
if STAND_INS:
    ACTOR = STAND_INS / "actor"
    WORK = STAND_INS / "driver" / "libcuda.so.1"
    PROFILER = STAND_INS / "profiler" / "liblazy.so"
    PRELOADED = f"{STAND_INS}/cupti/libcupti.so.13:{STAND_INS}/runtime/libruntime.so.1"
    TORCH = ["env", f"LD_PRELOAD={PRELOADED}", sys.executable, BUNDLE / "pretend.py"]
else:
    ACTOR = BUNDLE / "bin" / "actor"
    WORK = BUNDLE / "lib" / "libwork.so"
    PROFILER = BUNDLE / "lib" / "libprofiler.so"
    TORCH = [sys.executable]

Done = subprocess.CompletedProcess[str]
Row = dict[str, Any]


def run(*command: object, status: int = 0) -> Done:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=90)
    assert done.returncode == status, f"status {done.returncode}: {done.stderr[-3000:]}"
    return done


def record(folder: str, *command: object, options: tuple[str, ...] = (), status: int = 0) -> Done:
    return run(GPUTALLY, "record", "-o", folder, *options, "--", *command, status=status)


def last_line(done: Done) -> Any:
    return json.loads(done.stdout.splitlines()[-1])


def ask(*arguments: object) -> Any:
    return json.loads(run(GPUTALLY, *arguments, "--format", "json").stdout)


def by_name(*arguments: object) -> dict[str, Row]:
    return {row["name"]: row for row in ask(*arguments)["rows"]}


def counts(*arguments: object) -> dict[str, int]:
    return {name: row["count"] for name, row in by_name(*arguments).items()}


def notes(folder: str) -> dict[str, str]:
    return {note["kind"]: note["message"] for note in ask("summary", folder)["notes"]}


def own_gpu(folder: str) -> Row:
    (row,) = [row for row in ask("devices", folder)["rows"] if row["own"]]
    return dict(row)
