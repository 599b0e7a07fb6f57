"""Writes the profile of one rank of an imaginary data-parallel training job.

The job waits for its data loader, copies from pageable memory, and has one slow rank.
"""

from __future__ import annotations

import argparse
import gzip
import json
import random
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

RANKS = 4
SLOW_RANK = 2
LAYERS = 6
ORIGIN_NS = 1_767_225_600_000_000_000
MAIN, AUTOGRAD = 4100, 4177
COMPUTE_STREAM, COMM_STREAM = 7, 20
ACTIVATION_BYTES = 402_653_184
US = 1000

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, at::native::{}<float>>(int)"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
ADAM = (
    "void at::native::multi_tensor_apply_kernel<TensorListMetadata<4>, FusedAdamMathFunctor>(int)"
)
# An operator, its kernel, and the kernel's microseconds.
FORWARD = [
    ("aten::native_layer_norm", "void at::native::vectorized_layer_norm_kernel<float>(int)", 90),
    ("aten::addmm", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64", 620),
    ("aten::_flash_attention_forward", "void pytorch_flash::flash_fwd_kernel<Traits>(Params)", 480),
    ("aten::gelu", ELEMENTWISE.format("GeluFunctor"), 110),
]
BACKWARD = [
    ("aten::gelu_backward", ELEMENTWISE.format("GeluBackwardFunctor"), 140),
    (
        "aten::_flash_attention_backward",
        "void pytorch_flash::flash_bwd_kernel<Traits>(Params)",
        990,
    ),
    ("aten::mm", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_nt_n_tilesize128x256x64", 1240),
]
SHAPES = {
    "aten::addmm": [[3072], [32768, 1024], [1024, 3072]],
    "aten::mm": [[32768, 3072], [3072, 2048]],
    "aten::_flash_attention_forward": [[32, 1024, 16, 64]] * 3,
    "aten::_flash_attention_backward": [[32, 1024, 16, 64]] * 4,
}
FRAMES = [
    "torch/nn/modules/module.py(1779): _call_impl",
    "models/transformer.py(88): forward",
    "torch/nn/modules/module.py(1951): __getattr__",
]


@dataclass
class Event:
    category: str
    name: str
    row: int  # a thread or a stream
    start: int
    end: int
    args: dict[str, Any] = field(default_factory=dict)


class Rank:
    """A host and its GPU. All ranks are simulated, because collectives wait for the last."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.random = random.Random(number)
        self.events: list[Event] = []
        self.now = self.gpu_free = 1000 * US
        self.thread = MAIN
        self.correlation = 0
        self.allocated = 6 * 10**9

    def around(self, microseconds: float) -> int:
        return int(microseconds * US * self.random.uniform(0.97, 1.03))

    @contextmanager
    def inside(self, category: str, name: str, **args: Any) -> Iterator[None]:
        start = self.now
        self.now += self.around(3)
        yield
        self.now += self.around(2)
        self.events.append(Event(category, name, self.thread, start, self.now, args))
        self.now += self.around(1)

    def call(self, name: str, until: int = 0) -> None:
        self.correlation += 1
        with self.inside("cuda_runtime", name, correlation=self.correlation):
            self.now = max(self.now, until)

    def enqueue(self, category: str, name: str, duration: int, **args: Any) -> Event:
        start = max(self.gpu_free + self.around(1), self.now + self.around(4))
        self.gpu_free = start + duration
        args.update(device=self.number, stream=COMPUTE_STREAM, correlation=self.correlation)
        self.events.append(Event(category, name, COMPUTE_STREAM, start, self.gpu_free, args))
        return self.events[-1]

    def operator(self, name: str, kernel: str, microseconds: float) -> Event:
        slowness = 1.3 if self.number == SLOW_RANK else 1
        config: dict[str, Any] = {"grid": [528, 1, 1], "block": [256, 1, 1], "shared memory": 0}
        config["registers per thread"] = 64
        shapes: dict[str, Any] = {"Input Dims": [[32, 1024, 3072]], "Input type": ["float"]}
        with self.inside("cpu_op", name, **shapes):
            self.call("cudaStreamIsCapturing")
            self.call("cudaLaunchKernel")
            return self.enqueue("kernel", kernel, self.around(microseconds * slowness), **config)

    def allocate(self, size: int, layer: int) -> None:
        self.allocated += size
        args = {
            "Device Type": 1,
            "Device Id": self.number,
            "Bytes": size,
            "Addr": (1 + layer) << 30,
        }
        args.update({"Total Allocated": self.allocated, "Total Reserved": 12 * 10**9})
        self.events.append(
            Event("cpu_instant_event", "[memory]", self.thread, self.now, self.now, args)
        )

    def load_and_compute(self) -> None:
        with self.inside(
            "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
        ):
            self.now += self.around(14_000)
        with self.inside("cpu_op", "aten::copy_"):
            self.call("cudaMemcpyAsync")
            name = "Memcpy HtoD (Pageable -> Device)"
            self.now = self.enqueue("gpu_memcpy", name, self.around(3300), bytes=38_535_168).end
        with self.inside("user_annotation", "forward"):
            for layer in range(LAYERS):
                with self.inside("user_annotation", "layer"):
                    with self.inside("cpu_op", "aten::empty"):
                        self.allocate(ACTIVATION_BYTES, layer)
                    for work in FORWARD:
                        self.operator(*work)
        with self.inside("user_annotation", "backward"):
            self.thread = AUTOGRAD
            for layer in reversed(range(LAYERS)):
                with self.inside("cpu_op", "autograd::engine::evaluate_function: LayerBackward"):
                    for work in BACKWARD:
                        self.operator(*work)
                    self.allocate(-ACTIVATION_BYTES, layer)
            self.thread = MAIN

    def start_all_reduce(self) -> Event:
        kernel = self.operator("record_param_comms", ALL_REDUCE, 0)
        kernel.row = kernel.args["stream"] = COMM_STREAM
        kernel.args.update({"Collective name": "allreduce", "dtype": "Float", "Group size": RANKS})
        kernel.args.update({"In msg nelems": 85_000_000, "Out msg nelems": 85_000_000})
        return kernel

    def optimise(self) -> None:
        with self.inside("user_annotation", "Optimizer.step#AdamW.step"):
            self.operator("aten::_fused_adamw_", ADAM, 1150)
        with self.inside("cpu_op", "aten::item"):
            self.call("cudaStreamSynchronize", until=self.gpu_free)


class RankWithStacks(Rank):
    """As if recorded with record_shapes=True and with_stack=True."""

    @contextmanager
    def inside(self, category: str, name: str, **args: Any) -> Iterator[None]:
        with ExitStack() as stack:
            if "Input Dims" in args:
                shapes = SHAPES.get(name, [[32, 1024, 3072]] * 2)
                args = {"Input Dims": shapes, "Input type": ["c10::BFloat16"] * len(shapes)}
                module = f"nn.Module: {name.split('::')[-1].title()}_{self.correlation % LAYERS}"
                for frame in [module, *FRAMES] * 3:
                    stack.enter_context(super().inside("python_function", frame))
            stack.enter_context(super().inside(category, name, **args))
            yield


def simulate(number: int, steps: int, kind: type[Rank] = Rank) -> Iterator[Event]:
    ranks = [kind(n) for n in range(RANKS)]
    for step in range(steps):
        starts = [rank.now - 1 for rank in ranks]
        for rank in ranks:
            rank.load_and_compute()
        collectives = [rank.start_all_reduce() for rank in ranks]
        done = max(kernel.start for kernel in collectives) + 2300 * US
        for rank, kernel in zip(ranks, collectives):
            kernel.end = rank.gpu_free = done
            rank.optimise()
        yield Event(
            "user_annotation", f"ProfilerStep#{step}", MAIN, starts[number], ranks[number].now
        )
        yield from ranks[number].events
        for rank in ranks:
            rank.events.clear()
            rank.now += 5 * US


def microseconds(ns: int) -> str:
    return f"{ns // US}.{ns % US:03}"


def trace_event(event: Event, rank: int) -> str:
    """In the layout that PyTorch writes, with its flow events."""
    on_gpu = "stream" in event.args
    place = f'"pid": {rank if on_gpu else MAIN}, "tid": {event.row}'
    times = f'"ts": {microseconds(event.start)}'
    phase = "i" if event.name == "[memory]" else "X"
    head = f'"ph": "{phase}", "cat": "{event.category}", "name": "{event.name}", {place},'
    head += f"\n    {times}"
    if phase == "X":
        head += f', "dur": {microseconds(event.end - event.start)}'
    args = json.dumps({"External id": event.start % 99991, **event.args})[1:-1]
    text = f'  {{\n    {head},\n    "args": {{\n      {args}\n    }}\n  }}'
    if "correlation" in event.args:
        flow = f'"ph": "{"f" if on_gpu else "s"}", "id": {event.args["correlation"]}, {place}'
        text += f',\n  {{\n    {flow}, {times},\n    "cat": "ac2g", "name": "ac2g"\n  }}'
    return text


def write_trace(path: Path, rank: int, steps: int, kind: type[Rank] = Rank) -> None:
    header = {
        "schemaVersion": 1,
        "deviceProperties": [
            {"id": gpu, "name": "Synthetic GPU", "totalGlobalMem": 8 * 10**10}
            for gpu in range(RANKS)
        ],
        "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": RANKS},
        "baseTimeNanoseconds": ORIGIN_NS,
    }
    with gzip.GzipFile(path, "wb", 6, mtime=0) if path.suffix == ".gz" else path.open("wb") as file:
        separator = json.dumps(header, indent=2)[:-2] + ',\n  "traceEvents": [\n'
        for event in simulate(rank, steps, kind):
            file.write((separator + trace_event(event, rank)).encode())
            separator = ",\n"
        file.write(b"\n]}\n")


GPU_COLUMNS = "start, end, deviceId, streamId, correlationId, globalPid"
SCHEMA = f"""
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
CREATE TABLE MPI_RANKS (globalTid, rank);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL ({GPU_COLUMNS}, demangledName, shortName);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({GPU_COLUMNS}, bytes, copyKind, srcKind, dstKind);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId);
CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid, endGlobalTid, textId, domainId);
"""


def write_export(path: Path, rank: int, steps: int) -> None:
    path.unlink(missing_ok=True)
    db = sqlite3.connect(path)
    db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + SCHEMA)
    process = 1 << 48 | MAIN << 24
    strings: dict[str, int] = {}

    def insert(table: str, *row: Any) -> None:
        db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)

    for event in simulate(rank, steps):
        times = (event.start, event.end)
        thread = process | event.row
        correlation = event.args.get("correlation")
        on_gpu = (*times, rank, event.row, correlation, process)
        if event.category in ("cpu_op", "user_annotation"):
            label = event.name + (", op_id = 1" if event.category == "cpu_op" else "")
            insert("NVTX_EVENTS", *times, 59, label, thread, None, None, 0)
            continue
        name = strings.setdefault(event.name, len(strings))
        if event.category == "kernel":
            insert("CUPTI_ACTIVITY_KIND_KERNEL", *on_gpu, name, name)
        elif event.category == "gpu_memcpy":
            insert("CUPTI_ACTIVITY_KIND_MEMCPY", *on_gpu, event.args["bytes"], 1, 0, 2)
        elif event.category == "cuda_runtime":
            insert("CUPTI_ACTIVITY_KIND_RUNTIME", *times, 0, thread, correlation, name)
    for text, number in strings.items():
        insert("StringIds", number, text)
    insert("TARGET_INFO_SESSION_START_TIME", ORIGIN_NS)
    insert("MPI_RANKS", process | MAIN, rank)
    db.commit()
    db.close()


def write_profile(path: Path, rank: int, steps: int) -> None:
    (write_export if path.suffix == ".sqlite" else write_trace)(path, rank, steps)


def write_ranks(folder: Path, count: int, steps: int) -> Path:
    """One job of `count` ranks, which are the simulated ones over and over."""
    folder.mkdir(parents=True, exist_ok=True)
    for own in range(RANKS):
        first = folder / f"rank{own}.json"
        write_trace(first, own, steps)
        text = first.read_text()
        for key in ("world_size", "Group size"):
            text = text.replace(f'"{key}": {RANKS}', f'"{key}": {count}')
        for rank in range(own, count, RANKS):
            numbered = text.replace(f'"rank": {own},', f'"rank": {rank},', 1)
            (folder / f"rank{rank}.json").write_text(numbered)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a .json, .json.gz or .sqlite file")
    parser.add_argument("--rank", type=int, default=0, choices=range(RANKS))
    parser.add_argument("--steps", type=int, default=5)
    options = parser.parse_args()
    write_profile(options.output, options.rank, options.steps)
