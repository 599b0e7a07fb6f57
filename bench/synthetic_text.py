"""Made-up nvidia-smi logs and nvprof summaries, for the benchmark."""

from __future__ import annotations

import random
from datetime import datetime, timedelta
from pathlib import Path

LOG_HEADER = (
    "timestamp, index, name, utilization.gpu [%], utilization.memory [%], memory.used [MiB], "
    "memory.total [MiB], temperature.gpu, power.draw [W]\n"
)
GPUS = 8
SIGNALS = ["SM Clock (MHz)", "Memory Clock (MHz)", "Temperature (C)", "Power (mW)", "Fan (%)"]


def write_log(path: Path, size: int) -> Path:
    """Eight GPUs, polled ten times a second until the file has `size` bytes."""
    chance = random.Random(0)
    readings = [
        f"Synthetic GPU 80GB, {chance.randint(0, 100)} %, {chance.randint(0, 60)} %, "
        f"{chance.randint(500, 80000)} MiB, 81559 MiB, {chance.randint(30, 80)}, "
        f"{chance.uniform(60, 700):.2f} W\n"
        for _ in range(100_000)
    ]
    time = datetime(2026, 1, 5)
    with path.open("w") as file:
        written = file.write(LOG_HEADER)
        while written < size:
            stamp = time.strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]
            rows = enumerate(chance.choices(readings, k=GPUS))
            written += file.write("".join(f"{stamp}, {gpu}, {row}" for gpu, row in rows))
            time += timedelta(milliseconds=100)
    return path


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
