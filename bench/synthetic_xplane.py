"""Made-up XPlane files, laid out as JAX writes them, for the benchmark and the tests."""

from __future__ import annotations

import random
import struct
from collections.abc import Iterator
from pathlib import Path

STEPS = 4850  # about 105 MB
KERNELS_IN_A_STEP = 100


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)
    return bytes(out)


def field(number: int, value: int | float | str | bytes) -> bytes:
    """One field of a protobuf message."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


class Plane:
    """A stat that is `str` is stored by reference, and one that is `bytes` in place."""

    def __init__(self, name: str, **stats: int | str | bytes) -> None:
        self.name = name
        self.event_ids: dict[tuple[str, str], int] = {}
        self.stat_ids: dict[str, int] = {}
        self.lines: dict[str, list[bytes]] = {}
        self.own_stats = self.stats(6, **stats)

    def stat_id(self, name: str) -> int:
        return self.stat_ids.setdefault(name, len(self.stat_ids) + 1)

    def stats(self, number: int = 4, /, **stats: int | str | bytes) -> bytes:
        out = b""
        for name, value in stats.items():
            key = field(1, self.stat_id(name))
            if isinstance(value, str):
                out += field(number, key + field(7, self.stat_id(value)))
            else:
                out += field(number, key + field(4 if isinstance(value, int) else 5, value))
        return out

    def add(
        self, line: str, name: str, start: int, end: int, stats: bytes = b"", shown: str = ""
    ) -> None:
        """Times are nanoseconds."""
        event_id = self.event_ids.setdefault((name, shown), len(self.event_ids) + 1)
        times = field(2, start * 1000) + field(3, (end - start) * 1000)
        self.lines.setdefault(line, []).append(field(4, field(1, event_id) + times + stats))

    def encode(self) -> bytes:
        parts = [field(2, self.name)]
        for number, (name, events) in enumerate(self.lines.items(), 1):
            parts.append(field(3, field(1, number) + field(2, name) + b"".join(events)))
        for (name, shown), number in self.event_ids.items():
            metadata = field(1, number) + field(2, name) + (field(4, shown) if shown else b"")
            parts.append(field(4, field(1, number) + field(2, metadata)))
        for name, number in self.stat_ids.items():
            parts.append(field(5, field(1, number) + field(2, field(1, number) + field(2, name))))
        return field(1, b"".join(parts) + self.own_stats)


def encode_space(*planes: Plane, host: str = "synthetic", error: str = "") -> bytes:
    ending = (field(2, error) if error else b"") + field(4, host)
    return b"".join(plane.encode() for plane in planes) + ending


def write_xplane(path: Path, steps: int) -> Path:
    """Each kernel has a launch, an operator and an allocation. There are no compiled programs."""
    chance = random.Random(0)
    gpu, host = Plane("/device:GPU:0", core_count=132), Plane("/host:CPU")
    kernels = []
    for number in range(KERNELS_IN_A_STEP):
        name = f"fusion_{number}"
        details = f"regs:32 static_shared:0 dynamic_shared:0 grid:{number + 1},1,1 block:256,1,1"
        stats = gpu.stats(
            context_id=b"$$1",
            scope_range_id=2**48 + number,
            occupancy_min_grid_size=132,
            occupancy_suggested_block_size=384,
            kernel_details=details + " occ_pct:100",
            tf_op="XlaModule:",
            name=f"jit(step)/layer_{number}",
            hlo_op=name,
            hlo_module="jit_step",
            program_id=7,
        )
        kernels.append((name, stats, host.stats(hlo_op=name)))
    call = host.stats(device_id=0, context_id=b"$$1")
    memory = host.stats(
        allocator_name="GPU_0_bfc",
        bytes_allocated=2**30,
        peak_bytes_in_use=2**31,
        allocation_bytes=2**20,
        addr=2**40,
    )
    now = correlation = 1
    for step in range(steps):
        step_start = now
        for name, stats, operator in kernels:
            correlation += 1
            duration = chance.randint(2000, 9000)
            launch = host.stats(correlation_id=correlation) + call
            host.add("python", name, now, now + 6000, operator)
            host.add("python", "MemoryAllocation", now + 100, now + 100, memory)
            host.add("python", "cuLaunchKernel", now + 500, now + 5000, launch)
            work = gpu.stats(correlation_id=correlation) + stats
            gpu.add("Stream #7(Compute)", name, now + 6000, now + 6000 + duration, work)
            now += 10_000
        host.add("python", "train", step_start, now, host.stats(step_num=step))
    path.write_bytes(encode_space(gpu, host))
    return path


def inputs(folder: Path) -> Iterator[tuple[Path, str]]:
    yield write_xplane(folder / "synthetic.xplane.pb", STEPS), "kernels"
