"""Writes what nvidia-smi, tegrastats and `nsys stats` print by default, 100 MB of each."""

from __future__ import annotations

import itertools
import random
import time
from collections.abc import Iterator
from pathlib import Path

from synthetic_text import write_until

SIZE = 105_000_000
START = 1_800_000_000
GPUS = 8
BORDER = f"+{'-' * 41}+{'-' * 24}+{'-' * 22}+\n"
RULE = f"+{'-' * 89}+\n"


def boxes(left: str, middle: str = "", right: str = "") -> str:
    return f"| {left:<39} | {middle:>22} | {right:>20} |\n"


def smi_tables(dice: random.Random) -> Iterator[str]:
    head = (
        f"{RULE}| {'NVIDIA-SMI 570.10    Driver Version: 570.10    CUDA Version: 12.8':<87} |\n"
        + BORDER
        + boxes("GPU  Name                 Persistence-M", "Bus-Id   Disp.A", "Volatile ECC")
        + boxes("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M.")
        + BORDER.replace("-", "=")
    )
    jobs = "".join(
        f"| {f'{gpu}  N/A  N/A  4711  C  python  70000MiB':<87} |\n" for gpu in range(GPUS)
    )
    for second in itertools.count(START):
        yield f"{time.asctime(time.gmtime(second))}\n{head}"
        for gpu in range(GPUS):
            power, used, util = dice.randrange(80, 700), dice.randrange(81000), dice.randrange(101)
            yield (
                boxes(
                    f"  {gpu}  NVIDIA H100 80GB HBM3          On", f"00000000:{gpu}A:00.0 Off", "0"
                )
                + boxes(
                    f"N/A   {30 + util // 3}C    P0            {power:3}W /  700W",
                    f"{used}MiB /  81559MiB",
                    f"{util}%      Default",
                )
                + boxes("", "", "Disabled")
                + BORDER
            )
        yield f"\n{RULE}| {'Processes:':<87} |\n{jobs}{RULE}"


def tegrastats(dice: random.Random) -> Iterator[str]:
    for second in itertools.count(START):
        util, power = dice.randrange(100), dice.randrange(2000, 30000)
        cores = ",".join([f"{util // 2}%@1036"] * 12)
        yield (
            f"{time.strftime('%m-%d-%Y %H:%M:%S', time.gmtime(second))} RAM {9000 + util}/62000MB "
            f"(lfb 200x4MB) SWAP 0/31000MB (cached 0MB) CPU [{cores}] EMC_FREQ {util // 3}%@2133 "
            f"GR3D_FREQ {util}%@[1300,1300] NVENC off NVDEC off NVJPG off VIC off OFA off APE 174 "
            f"cpu@50.5C soc0@48.25C soc1@48.5C gpu@{40 + util / 8}C tj@55.125C "
            f"VDD_GPU_SOC {power}mW/9000mW VDD_CPU_CV 900mW/900mW VIN_SYS_5V0 4000mW/4000mW\n"
        )


def nsys_gpu_trace(dice: random.Random) -> Iterator[str]:
    headings = [
        *("  Start (ns)  ", "Duration (ns)", " CorrId ", "GrdX ", "GrdY", "GrdZ", "BlkX", "BlkY"),
        *("BlkZ", "Reg/Trd", "StcSMem (MB)", "DymSMem (MB)", "Bytes (MB)", "Throughput (MB/s)"),
        *("SrcMemKd", "DstMemKd", "Device".center(25), "Ctx", "GreenCtx", "Strm"),
    ]
    layout = " " + "".join(f"{{:>{len(heading)}}}  " for heading in headings) + "{:<100}\n"
    yield "\n ** CUDA GPU Trace (cuda_gpu_trace):\n\n" + layout.format(*headings, "Name")
    yield layout.format(*("-" * len(heading) for heading in headings), "-" * 100)
    for i in itertools.count(1):
        kind = dice.randrange(200)
        launch = (64 + kind, 1, 1, 128, 1, 1, 32, "0.000", "0.016", "", "", "", "")
        copy = (*[""] * 9, "1.049", "20971.520", "Pinned", "Device")
        name = f"void kernel_{kind}<float, (int)4>(const float *, float *, long)"
        yield layout.format(
            *(60_000 * i, dice.randrange(2000, 50_000), i, *(launch if i % 10 else copy)),
            *("NVIDIA H100 80GB HBM3 (0)", 1, "", 7),
            name if i % 10 else "[CUDA memcpy Host-to-Device]",
        )


def inputs(folder: Path) -> Iterator[tuple[Path, str]]:
    for name, parts, command in (
        ("smi_tables.log", smi_tables, "devices"),
        ("tegrastats.log", tegrastats, "devices"),
        ("nsys_stats.txt", nsys_gpu_trace, "kernels"),
    ):
        yield write_until(folder / name, SIZE, parts(random.Random(1))), command
