"""Made-up logs of nvidia-smi and dcgmi, and output of nvprof, for the benchmark."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

GPUS = 8
SIGNALS = ["SM Clock (MHz)", "Memory Clock (MHz)", "Temperature (C)", "Power (mW)", "Fan (%)"]
DISTINCT_READINGS = 50_000

Reading = Callable[[random.Random], str]


def whole(low: int, high: int) -> Reading:
    return lambda chance: str(chance.randint(low, high))


def real(low: float, high: float, places: int) -> Reading:
    return lambda chance: f"{chance.uniform(low, high):.{places}f}"


def always(text: str) -> Reading:
    return lambda _: text


# Each field of nvidia-smi has its unit. A narrow log has the first seven.
SMI_FIELDS = [
    ("name", "", always("Synthetic GPU 80GB")),
    ("utilization.gpu", "%", whole(0, 100)),
    ("utilization.memory", "%", whole(0, 60)),
    ("memory.used", "MiB", whole(500, 80000)),
    ("memory.total", "MiB", always("81559")),
    ("temperature.gpu", "", whole(30, 80)),
    ("power.draw", "W", real(60, 700, 2)),
    ("driver_version", "", always("550.54.15")),
    ("pstate", "", always("P0")),
    ("memory.free", "MiB", whole(500, 80000)),
    ("power.limit", "W", always("700.00")),
    ("temperature.memory", "", whole(30, 80)),
    ("clocks.current.sm", "MHz", whole(345, 1980)),
    ("clocks.current.memory", "MHz", always("2619")),
    ("pcie.link.gen.current", "", always("5")),
    ("clocks_throttle_reasons.active", "", always("0x0000000000000000")),
]

# Each field of dcgmi has its unit and its width. A narrow log has the first five.
DCGMI_FIELDS = [
    ("GPUTL", "", 18, whole(0, 100)),
    ("MCUTL", "", 18, whole(0, 60)),
    ("FBUSD", "", 18, whole(500, 80000)),
    ("POWER", "W", 18, real(60, 700, 3)),
    ("TMPTR", "C", 18, whole(30, 80)),
    *((name, "", 13, real(0, 1, 3)) for name in ("GRACT", "SMACT", "SMOCC", "TENSO", "DRAMA")),
    ("FP64A", "", 13, always("N/A")),
    ("PCITX", "", 28, whole(0, 10**9)),
    ("PCIRX", "", 28, whole(0, 10**9)),
]


def write_until(path: Path, size: int, pieces: Iterable[str]) -> Path:
    with path.open("w") as file:
        for piece in pieces:
            size -= file.write(piece)
            if size <= 0:
                break
    return path


def write_log(path: Path, size: int, is_wide: bool = False, has_units: bool = True) -> Path:
    """What `nvidia-smi --query-gpu` says of eight GPUs, ten times a second, up to `size` bytes."""
    chance = random.Random(0)
    fields = SMI_FIELDS if is_wide else SMI_FIELDS[:7]
    readings = [
        ", ".join(f"{read(chance)} {unit * has_units}".strip() for _, unit, read in fields)
        for _ in range(DISTINCT_READINGS)
    ]

    def polls() -> Iterator[str]:
        headings = (f"{name} [{unit}]" if unit else name for name, unit, _ in fields)
        yield f"timestamp, index, {', '.join(headings)}\n"
        for poll in itertools.count():
            start = datetime(2026, 1, 5) + timedelta(milliseconds=100 * poll)
            second = start.strftime("%Y/%m/%d %H:%M:%S")
            first = start.microsecond // 1000 + chance.randrange(3)
            rows = enumerate(chance.choices(readings, k=GPUS))
            yield "".join(f"{second}.{first + 2 * gpu:03}, {gpu}, {row}\n" for gpu, row in rows)

    return write_until(path, size, polls())


def write_dcgmi_log(path: Path, size: int, is_wide: bool = False) -> Path:
    """What `dcgmi dmon` says of eight GPUs, up to `size` bytes. Its header keeps recurring."""
    chance = random.Random(0)
    fields = DCGMI_FIELDS if is_wide else DCGMI_FIELDS[:5]
    header = "#Entity   " + "".join(name.ljust(width) for name, _, width, _ in fields) + "\n"
    header += "ID        " + "".join(f" {unit}".ljust(width) for _, unit, width, _ in fields) + "\n"
    readings = [
        "".join(read(chance).ljust(width) for _, _, width, read in fields)
        for _ in range(DISTINCT_READINGS)
    ]

    def polls() -> Iterator[str]:
        while True:
            rows = enumerate(chance.choices(readings, k=2 * GPUS))
            yield header + "".join(f"GPU {at % GPUS:<6}{row}\n" for at, row in rows)

    return write_until(path, size, polls())


def write_gpu_trace(path: Path, size: int, has_long_names: bool = True) -> Path:
    """What `nvprof --print-gpu-trace --csv` prints, up to `size` bytes.

    Long names end in the correlation id, as in old releases. With short ones it has a column.
    """
    chance = random.Random(0)
    device = '"Synthetic GPU (0)","1","7"'
    kinds = [
        f',,,,,,,,,0.156250,9.341075,"Pageable","Device",{device},"[CUDA memcpy HtoD]',
        f',,,,,,,,,0.000122,0.030520,"Device",,{device},"[CUDA memset]',
    ] * 10
    for number in range(300):
        arguments = "at::detail::Array<char*, int=3>, " * chance.randint(1, 6)
        name = f"void at::native::kernel_{number}<float, {arguments}bool=0>(float*, int)"
        kinds += [
            f"{chance.randint(1, 4096)},1,1,{chance.choice((128, 256, 512))},1,1,"
            f"{chance.randint(16, 128)},{chance.choice(('0', '8.250000'))},0,,,,,{device},"
            f'"{name if has_long_names else f"kernel_{number}"}'
            for _ in range(3)
        ]

    def rows() -> Iterator[str]:
        yield (
            "==1== NVPROF is profiling process 1, command: train\n==1== Profiling result:\n"
            '"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z",'
            '"Registers Per Thread","Static SMem","Dynamic SMem","Size","Throughput",'
            '"SrcMemType","DstMemType","Device","Context","Stream","Name"'
        )
        yield "\n" if has_long_names else ',"Correlation_ID"\n'
        yield f"ms,us,,,,,,,,KB,B,MB,GB/s,,,,,,{'' if has_long_names else ','}\n"
        start = 0
        for launch in itertools.count(100):
            duration = chance.randint(1000, 200_000)
            kind = chance.choice(kinds)
            suffix = "" if kind.endswith("]") else f" [{launch}]"
            end = f'{suffix}"' if has_long_names else f'",{launch}'
            yield f"{start / 1e6:.6f},{duration / 1e3:.6f},{kind}{end}\n"
            start += duration + chance.randint(500, 5000)

    return write_until(path, size, rows())


def summary_rows(kind: str, names: list[str], chance: random.Random) -> list[str]:
    times = [chance.uniform(0.01, 50) for _ in names]
    return [
        f'"{kind}",{100 * ms / sum(times):.6f},{ms:.6f},10,{ms * 100:.6f},{ms * 50:.6f},'
        f'{ms / 5:.6f},"{name}"'
        for name, ms in zip(names, times)
    ]


def write_models(folder: Path) -> Path:
    """Ten profiles each of four models."""
    chance = random.Random(0)
    kernels = [f"void kernel_{n}<float, {'int, ' * n}bool>(float*, int)" for n in range(40)]
    calls = [f"cudaCall{n}" for n in range(30)]
    for model in ("alexnet", "googlenet", "resnet18", "vgg11"):
        (folder / model).mkdir(parents=True)
        own = chance.sample(kernels, 20)
        for run in range(10):
            lines = [
                "==1== NVPROF is profiling process 1, command: infer",
                "==1== Profiling application: infer",
                "==1== Profiling result:",
                '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"',
                ",%,ms,,us,us,ms,",
                *summary_rows("GPU activities", own, chance),
                *summary_rows("API calls", calls, chance),
                "",
                "==1== System profiling result:",
                ',"Device","Count","Avg","Min","Max"',
                *(f'"{signal}","Synthetic GPU (0)",20,50.5,40,60' for signal in SIGNALS),
            ]
            (folder / model / f"{run}.csv").write_text("\n".join(lines) + "\n")
    return folder
