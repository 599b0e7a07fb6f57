"""Writes profiles whose shape is extreme: very many names, or very many ranges."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from synthetic import COMPUTE_STREAM, MAIN, ORIGIN_NS, SCHEMA, microseconds

KERNELS = 50  # distinct names
LEVELS = 8  # of the ranges around each launch


def write_distinct_names(path: Path, names: int) -> Path:
    """A trace of annotations that each have their own name. A million take 100 MB."""
    with path.open("w") as file:
        separator = '{"traceEvents":[\n'
        for number in range(names):
            start, duration = 1_000_000 + 22_000 * number, 12_000 + number * 7919 % 900
            file.write(
                f'{separator}{{"ph":"X","cat":"user_annotation","name":"request_{number}",'
                f'"pid":{MAIN},"tid":{MAIN},'
                f'"ts":{microseconds(start)},"dur":{microseconds(duration)}}}'
            )
            separator = ",\n"
        file.write("\n]}\n")
    return path


def write_many_ranges(path: Path, kernels: int) -> Path:
    """An Nsight Systems export with eight nested ranges around each launch."""
    path.unlink(missing_ok=True)
    process = 1 << 48 | MAIN << 24
    thread = process | MAIN
    launches = f"""WITH RECURSIVE launches(n, t) AS (
        SELECT 0, 1000000
        UNION ALL SELECT n + 1, t + 40000 FROM launches WHERE n + 1 < {kernels})"""
    levels = f"(SELECT id - {KERNELS + 1} AS level FROM StringIds WHERE id > {KERNELS})"
    times = "t + 500 * level, t + 30000 - 500 * level + (n * 7919 + level * 31) % 400"
    names = [f"kernel_{n}" for n in range(KERNELS)] + ["cudaLaunchKernel"]
    db = sqlite3.connect(path)
    db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + SCHEMA)
    db.executemany(
        "INSERT INTO StringIds VALUES (?, ?)",
        enumerate(names + [f"level_{n}" for n in range(LEVELS)]),
    )
    db.executescript(f"""
        INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES ({ORIGIN_NS});
        {launches} INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
        SELECT t + 9000, t + 20000 + n * 31 % 9000, 0, {COMPUTE_STREAM}, n + 1, {process},
               n % {KERNELS}, n % {KERNELS} FROM launches;
        {launches} INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME
        SELECT t + 5000, t + 7000, 0, {thread}, n + 1, {KERNELS} FROM launches;
        {launches} INSERT INTO NVTX_EVENTS
        SELECT {times}, 59, NULL, {thread}, NULL, {KERNELS + 1} + level, 0
        FROM launches CROSS JOIN {levels};
    """)
    db.close()
    return path
