"""This module spreads a query over the workers of an executor.

A unit is a group of files that are read together. Workers reduce each unit to partial results, and
the calling process merges those.
"""

from __future__ import annotations

import collections
import hashlib
import threading
import uuid
from typing import Any, NamedTuple

from . import _analyse
from ._errors import ChangedError
from ._options import Settings

MOST_TASKS = 256


class Job(NamedTuple):
    identity: str
    inputs: list[bytes]
    analysis: str
    settings: Settings
    files: bytes  # the result of digest_of_files in the calling process


# Creating a Query inspects every input file, so a worker reuses it for all tasks of one job.
prepared = threading.local()


def digest_of_files(query: _analyse.Query) -> bytes:
    # Hosts may differ in folder paths and time precision, so this uses base names and seconds.
    files = [(path.rsplit(b"/")[-1], size, time // 10**9) for path, size, time in query.files()]
    return hashlib.sha256(repr(files).encode()).digest()


def reduce_units(job: Job, first: int, end: int) -> list[bytes]:
    if getattr(prepared, "identity", None) != job.identity:
        query = _analyse.Query(job.inputs, job.analysis, job.settings)
        if digest_of_files(query) != job.files:
            raise ChangedError("a worker sees other files than were loaded; all must share them")
        prepared.identity, prepared.query = job.identity, query
    return [prepared.query.reduce(unit) for unit in range(first, end)]


def execute(
    query: _analyse.Query, executor: Any, inputs: list[bytes], analysis: str, settings: Settings
) -> None:
    # Each worker uses one thread by default, because the executor already runs them in parallel.
    job = Job(
        uuid.uuid4().hex, inputs, analysis, [("threads", b"1"), *settings], digest_of_files(query)
    )
    units = query.units()
    step = -(-units // MOST_TASKS)
    futures = collections.deque(
        executor.submit(reduce_units, job, first, min(first + step, units))
        for first in range(0, units, step)
    )
    try:
        # Merging in unit order gives exactly the floating-point sums of a single process.
        while futures:
            for reduction in futures[0].result():
                query.merge(reduction)
            futures.popleft()
    finally:
        for future in futures:
            future.cancel()
    query.finish()
