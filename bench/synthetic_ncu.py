"""Made-up Nsight Compute reports, CSV and text, for the benchmark."""

from __future__ import annotations

import random
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from synthetic_xplane import field

SIZE = 100_000_000
KERNELS = 40
VARIANTS = 200  # different launches, which a file repeats with new IDs
PID = 4711

# A name, a label on the details page, and a unit. A full set has some 500 metrics.
LABELLED = [
    ("gpu__time_duration.sum", "Duration", "ns"),
    ("sm__throughput.avg.pct_of_peak_sustained_elapsed", "Compute (SM) Throughput", "%"),
    ("gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "Memory Throughput", "%"),
    ("sm__warps_active.avg.pct_of_peak_sustained_active", "Achieved Occupancy", "%"),
    *((f"lts__t_sectors_{n}.sum", f"L2 Sectors Of Slice {n}", "sector") for n in range(18)),
    *((f"sm__pipe_{n}_cycles_active.avg.pct", f"Pipe {n} Busy", "%") for n in range(18)),
]
METRICS = [
    *LABELLED,
    *((f"device__attribute_limit_{n}", "", "") for n in range(160)),
    *((f"l1tex__t_sectors_{n}.sum", "", "sector") for n in range(150)),
    *((f"smsp__warps_stalled_{n}.pct", "", "%") for n in range(150)),
]
FACTS: dict[str, int | str] = {
    "device__attribute_display_name": "Synthetic GPU",
    "device__attribute_device_index": 0,
    "device__attribute_compute_capability_major": 9,
    "device__attribute_compute_capability_minor": 0,
    "device__attribute_architecture": 384,
    "device__attribute_chip": 384,
    "launch__device_id": 0,
    "launch__context_id": 1,
    "launch__stream_id": 7,
    "launch__grid_size": 1024,
    "launch__block_size": 256,
    **{f"launch__grid_dim_{axis}": size for axis, size in zip("xyz", (1024, 1, 1))},
    **{f"launch__block_dim_{axis}": size for axis, size in zip("xyz", (256, 1, 1))},
}
LEADING = ["ID", "Process ID", "Process Name", "Host Name", "Kernel Name", "Context", "Stream"]
LEADING += ["Block Size", "Grid Size", "Device", "CC"]


def kernel_name(variant: int) -> str:
    return f"void stencil_{variant % KERNELS}<float>(const T1 *, T1 *, int)"


def values_of(variant: int) -> list[float]:
    chance = random.Random(variant)
    return [
        chance.uniform(0, 100) if unit == "%" else chance.randrange(10 ** (7 if unit else 3))
        for _, _, unit in METRICS
    ]


def printed(value: float) -> str:
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"


def item(content: bytes) -> bytes:
    return struct.pack("<I", len(content)) + content


def typed(value: int | float | str) -> bytes:
    return field({str: 1, float: 3, int: 5}[type(value)], value)


def report_block(variant: int, strings: bytes = b"") -> bytes:
    """Real results also hold their sections' layout, which is quicker to skip than metrics are."""
    name = kernel_name(variant)
    result = b"".join(field(n, 1) for n in (1, 2, 3, 4))
    result += field(5, name) + field(6, name) + field(7, name) + field(8, 3)
    for number, x in ((9, 0), (10, 1024), (11, 256)):
        result += field(number, field(1, x) + field(2, min(x, 1)) + field(3, min(x, 1)))
    for index, value in enumerate([*values_of(variant), *FACTS.values()]):
        result += field(13, field(1, index) + field(2, typed(value)))
    payload = item(result + field(15, field(1, 0)) + field(22, 1) + field(23, 7))
    process = field(1, PID) + field(2, "127.0.0.1") + field(3, "app")
    header = field(1, 0) + field(2, 1) + field(4, strings) + field(5, len(payload))
    return item(header + field(6, process)) + payload


def csv_line(cells: list[str]) -> str:
    return ",".join(f'"{cell}"' for cell in cells) + "\n"


def leading_cells(variant: int) -> list[str]:
    launch = [kernel_name(variant), "1", "7", "(256, 1, 1)", "(1024, 1, 1)", "0", "9.0"]
    return ["{id}", str(PID), "app", "127.0.0.1", *launch]


def raw_row(variant: int) -> bytes:
    return csv_line(leading_cells(variant) + [printed(v) for v in values_of(variant)]).encode()


def details_rows(variant: int) -> bytes:
    return "".join(
        csv_line([*leading_cells(variant), "GPU Speed Of Light", label, unit, printed(value)])
        for (_, label, unit), value in zip(LABELLED, values_of(variant))
    ).encode()


def text_launch(variant: int) -> bytes:
    edge = f"    {'-' * 32} {'-' * 11} {'-' * 12}\n"
    rows = [
        f"    {label:32} {unit:>11} {printed(value):>12}\n"
        for (_, label, unit), value in zip(LABELLED, values_of(variant))
    ]
    text = f"  {kernel_name(variant)} (1024, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0\n"
    for first in range(0, len(rows), 10):
        text += (
            f"    Section: Part {first}\n{edge}    {'Metric Name':32} Metric Unit Metric Value\n"
        )
        text += f"{edge}{''.join(rows[first : first + 10])}{edge}\n"
    return text.encode()


def write(path: Path, start: bytes, launch: Callable[[int], bytes]) -> Path:
    variants = [launch(variant) for variant in range(VARIANTS)]
    with path.open("wb") as file:
        file.write(start)
        count = 0
        while file.tell() < SIZE:
            file.write(variants[count % VARIANTS].replace(b'"{id}"', b'"%d"' % count))
            count += 1
    return path


def inputs(folder: Path) -> Iterator[tuple[Path, str]]:
    strings = b"".join(field(1, name) for name in [*(name for name, _, _ in METRICS), *FACTS])
    start = b"NVR\0" + item(field(1, 7)) + report_block(0, strings)
    yield write(folder / "synthetic.ncu-rep", start, report_block), "kernels"

    raw = csv_line(LEADING + [name for name, _, _ in METRICS])
    raw += csv_line([""] * len(LEADING) + [unit for _, _, unit in METRICS])
    yield write(folder / "ncu_raw.csv", raw.encode(), raw_row), "kernels"
    details = csv_line([*LEADING, "Section Name", "Metric Name", "Metric Unit", "Metric Value"])
    yield write(folder / "ncu_details.csv", details.encode(), details_rows), "kernels"
    yield write(folder / "ncu.txt", b"[%d] app@127.0.0.1\n" % PID, text_launch), "kernels"
