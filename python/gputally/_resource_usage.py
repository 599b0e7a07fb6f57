"""Joining the tables behind Run.resource_usage."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any

from . import _analyse
from ._table import Table

OCCURRENCE = ("file", "thread", "start_ns", "name", "occurrence")
HOST_KEYS = {
    "cpu_name": "cpu_name",
    "cpu_architecture": "architecture",
    "num_cpu": "cpu_count",
    "total_cpu_memory_size": "memory_bytes",
}


def resource_usage(ask: Callable[..., Table], tag: str) -> dict[str, list[dict[str, Any]]]:
    devices = ask("devices")
    hosts = devices.tables["hosts"].rows
    cores = hosts[0]["cpu_count"] if hosts else 1
    usage: dict[tuple[Any, ...], dict[str, Any]] = {}

    def figures(
        table: Table, source: str, gpu: int = 0
    ) -> Iterator[tuple[tuple[Any, ...], dict[str, float]]]:
        keys = zip(*map(table.column, OCCURRENCE))
        return zip(keys, _analyse.ludwig_figures(table._table, source, cores, gpu))

    ranges = ask("ranges", each=True, tag=tag or None)
    for name, (key, own) in zip(ranges["name"], figures(ranges, "ranges")):
        is_sampled = "disk_footprint" in own
        facts = {ours: hosts[0][theirs] for ours, theirs in HOST_KEYS.items() if is_sampled}
        usage[key] = {"code_block_tag": name, "num_oom_events": 0, **own, **facts}
    for key, own in figures(ask("memory", each=True, tag=tag or None), "memory"):
        usage[key].update(own)
    if any(value is not None for value in ranges["mem_used_max_bytes"]):
        used = sorted(set(ask("summary")["device"]) - {None})
        for gpu in used or [0]:
            of_gpu = (
                ask("ranges", each=True, tag=tag or None, device=gpu) if len(used) > 1 else ranges
            )
            for key, own in figures(of_gpu, "gpu", gpu):
                usage[key].update(own)

    by_name = collections.defaultdict(list)
    for occurrence in usage.values():
        by_name[occurrence["code_block_tag"]].append(occurrence)
    return dict(by_name)
