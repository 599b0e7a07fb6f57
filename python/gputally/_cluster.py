"""Spreading a run over an executor: workers reduce units, and only the reductions come back."""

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
    files: bytes


# Preparing looks at every file, so a worker does it once for all its tasks of a job.
prepared = threading.local()


def digest_of_files(query: _analyse.Query) -> bytes:
    # Hosts may keep times to different precision, or mount the files with other parents resolved.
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
    # The workers are the parallelism.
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
        # In the order of one process, so that sums of reals are the same to the last bit.
        while futures:
            for reduction in futures[0].result():
                query.merge(reduction)
            futures.popleft()
    finally:
        for future in futures:
            future.cancel()
    query.finish()
