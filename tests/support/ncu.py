"""The same made-up launches as a report of Nsight Compute, and as each page that ncu prints."""

import struct
from dataclasses import dataclass, field

from support.nsys_report import message

DURATION = "gpu__time_duration.sum"
COMPUTE = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
MEMORY = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
CYCLES = "gpc__cycles_elapsed.max"
REGISTERS = "launch__registers_per_thread"
LABELS = {
    DURATION: ("Duration", "ns"),
    COMPUTE: ("Compute (SM) Throughput", "%"),
    MEMORY: ("Memory Throughput", "%"),
    OCCUPANCY: ("Achieved Occupancy", "%"),
    CYCLES: ("Elapsed Cycles", "cycle"),
    REGISTERS: ("Registers Per Thread", "register/thread"),
}
LEADING = ["ID", "Process ID", "Process Name", "Host Name", "Kernel Name", "Context", "Stream"]
LEADING += ["Block Size", "Grid Size", "Device", "CC"]
SECRET = "/home/alice/hunter2"


@dataclass
class Launch:
    name: str
    ns: int
    compute: float = 20.25
    memory: float = 85.5
    grid: int = 64
    registers: int = 16
    more: dict = field(default_factory=dict)

    def values(self):
        values = [self.ns, self.compute, self.memory, 50.75, 2 * self.ns, self.registers]
        return {**dict(zip(LABELS, values)), **self.more}


def item(fields):
    content = message(fields) if isinstance(fields, dict) else fields
    return struct.pack("<I", len(content)) + content


def block(sources=(), results=(), strings=(), others=None):
    payload = b"".join(map(item, [*sources, *results]))
    header = {1: len(sources), 2: len(results), 4: {1: list(strings)}, 5: len(payload)}
    return item({**header, 6: {1: 4711, 3: SECRET}, **(others or {})}) + payload


def result(launch, names):
    metrics = [
        {1: names.index(name), 2: {5: v} if isinstance(v, int) else b"\x19" + struct.pack("<d", v)}
        for name, v in launch.values().items()
    ]
    sizes = {10: {1: launch.grid, 2: 1, 3: 1}, 11: {1: 32, 2: 1, 3: 1}}
    return {5: "_Z", 7: launch.name, **sizes, 13: metrics, 23: 7}


def report_parts(launches, late_strings=False):
    names = list(dict.fromkeys(name for launch in launches for name in launch.values()))
    parts = [b"NVR\0" + item({1: 7}), block(sources=[{1: SECRET}], others={3: {6: SECRET}})]
    for index, launch in enumerate(launches):
        has_strings = index == (len(launches) - 1 if late_strings else 0)
        parts.append(block(results=[result(launch, names)], strings=names * has_strings))
    return parts


def report(launches, **options):
    return b"".join(report_parts(launches, **options))


def number(value, marks=".", places=2):
    """`marks` is the decimal mark, and then what stands between thousands."""
    text = f"{value:,}" if isinstance(value, int) else f"{value:,.{places}f}"
    return text.translate({ord("."): marks[0], ord(","): marks[1:]})


def line(cells):
    return ",".join(f'"{cell}"' for cell in cells) + "\n"


def leading(index, launch):
    sizes = ["(32, 1, 1)", f"({launch.grid}, 1, 1)"]
    return [index, 4711, "app", "127.0.0.1", launch.name, 1, 7, *sizes, 0, "8.6"]


def details(launches, marks="."):
    header = [*LEADING, "Section Name", "Metric Name", "Metric Unit", "Metric Value", "Rule Name"]
    text = line(header)
    for index, launch in enumerate(launches):
        for name, value in launch.values().items():
            cells = [*leading(index, launch), "Speed", *LABELS[name], number(value, marks)]
            text += line(cells)[:-1] + ",\n"
        text += line([*leading(index, launch), "Speed", "", "", "", "SOLBottleneck"])
    return text


def raw(launches, marks="."):
    """In every locale, ncu gives this page's fractions six decimals after a point."""
    text = line([*LEADING, *LABELS]) + line([""] * 11 + [unit for _, unit in LABELS.values()])
    for index, launch in enumerate(launches):
        values = launch.values().values()
        cells = [number(v, marks if isinstance(v, int) else ".", 6) for v in values]
        text += line(leading(index, launch) + cells)
    return text


def text(launches, marks="."):
    edge = f"    {'-' * 23} {'-' * 15} {'-' * 12}\n"
    out = f"==PROF== Connected to process 4711 ({SECRET})\n[4711] app@127.0.0.1\n"
    for launch in launches:
        out += f"  {launch.name} ({launch.grid}, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0"
        out += f", CC 8.6\n    Section: Speed\n{edge}"
        out += f"    {'Metric Name':23} {'Metric Unit':>15} Metric Value\n{edge}"
        for name, value in launch.values().items():
            out += f"    {LABELS[name][0]:23} {LABELS[name][1]:>15} {number(value, marks):>12}\n"
        out += f"{edge}\n    OPT   Look at memory\n    ----- {'-' * 40}\n    INF   Or not\n\n"
    return out
