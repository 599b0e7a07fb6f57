"""Writes profiles whose shape is extreme: very many names, or very many ranges."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from synthetic import COMPUTE_STREAM, MAIN, ORIGIN_NS, SCHEMA, microseconds

KERNELS = 50  # distinct names, where kernels do not each have their own
LEVELS = 8  # of the ranges around each launch


def span(category: str, name: str, row: int, start: int, end: int, args: str = "") -> str:
    place = f'"pid":{0 if category == "kernel" else MAIN},"tid":{row}'
    times = f'"ts":{microseconds(start)},"dur":{microseconds(end - start)}'
    return f'{{"ph":"X","cat":"{category}","name":"{name}",{place},{times}{args}}}'


def named_events(names: int, depth: int, launch_every: int, kernels: int) -> Iterator[str]:
    for number in range(names):
        nest, level = divmod(number, depth)
        first = 1_000_000 + nest * (20_000 + 2_000 * depth)
        start = first + 1_000 * level
        end = first + 10_000 + 1_000 * (2 * depth - level) + number * 7919 % 900
        yield span("user_annotation", f"request_{number}", MAIN, start, end)
        if level == depth - 1 and launch_every and nest % launch_every == 0:
            link = f',"args":{{"correlation":{nest + 1}'
            call = (start + 1_000, start + 5_000)
            yield span("cuda_runtime", "cudaLaunchKernel", MAIN, *call, link + "}")
            link += f',"device":0,"stream":{COMPUTE_STREAM}}}'
            work = (start + 6_000, start + 9_000 + nest * 31 % 5_000)
            yield span("kernel", f"triton_fused_{nest % kernels}", COMPUTE_STREAM, *work, link)


def write_distinct_names(
    path: Path, names: int, depth: int = 1, launch_every: int = 0, kernels: int = KERNELS
) -> Path:
    """A trace of annotations that each have their own name, in nests of `depth`.

    Every `launch_every`th nest launches one of `kernels` kernels. A million names take 100 MB.
    """
    with path.open("w") as file:
        separator = '{"traceEvents":[\n'
        for event in named_events(names, depth, launch_every, kernels):
            file.write(separator + event)
            separator = ",\n"
        file.write("\n]}\n")
    return path


def write_many_ranges(path: Path, kernels: int, nested: bool = True) -> Path:
    """An Nsight Systems export with eight ranges for each launch: around it, or side by side."""
    path.unlink(missing_ok=True)
    process = 1 << 48 | MAIN << 24
    thread = process | MAIN
    launches = f"""WITH RECURSIVE launches(n, t) AS (
        SELECT 0, 1000000
        UNION ALL SELECT n + 1, t + 40000 FROM launches WHERE n + 1 < {kernels})"""
    levels = f"(SELECT id - {KERNELS + 1} AS level FROM StringIds WHERE id > {KERNELS})"
    jitter = "(n * 7919 + level * 31) % 400"
    times = (
        f"t + 500 * level, t + 30000 - 500 * level + {jitter}"
        if nested
        else f"t + 4000 * level, t + 4000 * level + 3500 + {jitter}"
    )
    call = "t + 5000, t + 7000" if nested else "t + 4500, t + 6500"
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
        SELECT {call}, 0, {thread}, n + 1, {KERNELS} FROM launches;
        {launches} INSERT INTO NVTX_EVENTS
        SELECT {times}, 59, NULL, {thread}, NULL, {KERNELS + 1} + level, 0
        FROM launches CROSS JOIN {levels};
    """)
    db.close()
    return path
