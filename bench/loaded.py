"""Times queries on a run that Python has loaded, beside DuckDB and Polars on the same tables."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import gputally
import peers
import timing


def compare(
    ours: tuple[str, Callable[[], object]], other: tuple[str, Callable[[], object]]
) -> None:
    timings = [timing.Timing(label) for label, _ in (ours, other)]
    for turn in range(1 + timing.RUNS):
        for measured, (_, job) in zip(timings, (ours, other)):
            start, cpu_before = time.perf_counter(), time.process_time()
            job()
            if turn:
                measured.wall_seconds.append(time.perf_counter() - start)
                measured.cpu_seconds.append(time.process_time() - cpu_before)
    timing.print_ratios(*timings)


def main(path: Path) -> None:
    run = gputally.load(path)
    database = duckdb.connect()
    for name in ("gpu_ops", "ranges"):
        database.register("handed", run.table(name))
        database.execute(f"CREATE TABLE {name} AS SELECT * FROM handed")

    def ask_duckdb(query: str) -> object:
        return database.execute(query).fetchall()

    for label, query in (("totals", peers.TOTALS_QUERY), ("join by time", peers.JOIN_QUERY)):
        compare(
            (f"run.sql, {label}, loaded {path.name}", functools.partial(run.sql, query)),
            ("DuckDB, loaded", functools.partial(ask_duckdb, query)),
        )
    operations = run.table("gpu_ops")
    compare(
        (f"table[0] of {len(operations):,} rows", lambda: operations[0]),
        ("Polars, row(0)", functools.partial(operations.to_polars().row, 0, named=True)),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
