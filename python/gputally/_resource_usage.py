"""This module implements Run.resource_usage, by joining the tables of several analyses."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable
from typing import Any

from ._keys import MEBIBYTE, MICROSECOND, Keys, renamed
from ._table import Table

# These columns identify one occurrence of a range in every table that lists it.
identity = operator.itemgetter("file", "thread", "start_ns", "name", "occurrence")

# These are the keys and units of Ludwig's profiler. {} stands for the device.
HOST_KEYS: Keys = {
    "cpu_name": ("cpu_name", None),
    "cpu_architecture": ("architecture", None),
    "num_cpu": ("cpu_count", None),
    "total_cpu_memory_size": ("memory_bytes", None),
}
RANGE_KEYS: Keys = {
    "code_block_tag": ("name", None),
    "torch_cpu_time": ("op_cpu_ns", MICROSECOND),
    "torch_cuda_time": ("gpu_ns", MICROSECOND),
    "num_oom_events": ("oom_count", None),
    "total_execution_time": ("duration_ns", MICROSECOND),
    "disk_footprint": ("disk_change_bytes", None),
    "max_cpu_memory_usage": ("uss_max_bytes", None),
    "average_cpu_memory_usage": ("uss_mean_bytes", None),
    "max_global_cpu_utilization": ("system_cpu_max_pct", None),
    "average_global_cpu_utilization": ("system_cpu_mean_pct", None),
    "min_global_cpu_memory_available": ("system_available_min_bytes", None),
    "average_global_cpu_memory_available": ("system_available_mean_bytes", None),
}
ALLOCATOR_KEYS: Keys = {
    "torch_{}_max_memory_used": ("growth_max_bytes", None),
    "torch_{}_average_memory_used": ("growth_mean_bytes", None),
}
GPU_KEYS: Keys = {
    "cuda_{}_max_memory_used": ("mem_used_max_bytes", MEBIBYTE),
    "cuda_{}_average_memory_used": ("mem_used_mean_bytes", MEBIBYTE),
}


def resource_usage(ask: Callable[..., Table], tag: str) -> dict[str, list[dict[str, Any]]]:
    hosts = ask("devices").tables["hosts"].rows
    # In Ludwig, 100% CPU means all cores. In gputally it means one core.
    cores = hosts[0]["cpu_count"] if hosts else 1
    range_keys = {
        **RANGE_KEYS,
        "max_cpu_utilization": ("cpu_max_pct", cores),
        "average_cpu_utilization": ("cpu_mean_pct", cores),
    }
    ask_each = functools.partial(ask, each=True, tag=tag or None)
    usage = {}
    ranges = ask_each("ranges")
    for row in ranges:
        is_sampled = hosts and row["disk_change_bytes"] is not None
        facts = {key: hosts[0][column] for key, (column, _) in HOST_KEYS.items() if is_sampled}
        usage[identity(row)] = {"num_oom_events": 0, **renamed(row, range_keys), **facts}
    for row in ask_each("memory"):
        device = "cpu" if row["device"] is None else f"cuda_{row['device']}"
        usage[identity(row)].update(renamed(row, ALLOCATOR_KEYS, device))
    if any(value is not None for value in ranges["mem_used_max_bytes"]):
        used = sorted(set(ask("summary")["device"]) - {None})
        for gpu in used or [0]:
            for row in ask_each("ranges", device=gpu) if len(used) > 1 else ranges:
                usage[identity(row)].update(renamed(row, GPU_KEYS, str(gpu)))

    by_name = collections.defaultdict(list)
    for occurrence in usage.values():
        by_name[occurrence["code_block_tag"]].append(occurrence)
    return dict(by_name)
