"""One made-up run in each form that rocprof writes, for the benchmark and the tests."""

from __future__ import annotations

import json
import random
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

KERNELS = [
    f"void at::native::vectorized_elementwise_kernel<4, at::native::Functor{number}<float>, "
    "std::array<char*, 3ul> >(int, std::array<char*, 3ul>)"
    for number in range(50)
]
BOOT = 8 * 10**15
AGENT = 2  # the first GPU of a machine with two CPUs
GPU_NAME = "AMD Instinct MI300X"
KERNEL_HEADER = (
    "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name Correlation_Id "
    "Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count "
    "SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y "
    "Grid_Size_Z"
)
REGION_HEADER = "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp"
COUNTER_HEADER = (
    "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size Kernel_Id "
    "Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count "
    "Counter_Name Counter_Value Start_Timestamp End_Timestamp"
)
V1_HEADER = (
    "Index KernelName gpu-id queue-id queue-index pid tid grd wgr lds scr arch_vgpr accum_vgpr "
    "sgpr wave_size sig obj DispatchNs BeginNs EndNs CompleteNs DurationNs"
)
ROCPD_TABLES = {
    "info_node": "hostname",
    "info_process": "pid start end command environment",
    "info_thread": "pid tid",
    "info_agent": "type type_index product_name extdata",
    "info_kernel_symbol": "display_name arch_vgpr_count accum_vgpr_count",
    "info_pmc": "name",
    "string": "string",
    "event": "category_id stack_id parent_stack_id correlation_id call_stack extdata",
    "region": "pid tid start end name_id event_id",
    "kernel_dispatch": "pid tid agent_id kernel_id queue_id stream_id start end group_segment_size "
    "workgroup_size_x workgroup_size_y workgroup_size_z grid_size_x grid_size_y grid_size_z "
    "event_id",
    "memory_copy": "pid start end name_id src_agent_id dst_agent_id size stream_id event_id",
    "pmc_event": "event_id pmc_id value",
}


class Launch(NamedTuple):
    """The call takes the first 4 us after `time`, and the kernel starts 1 us later."""

    id: int
    kernel: int
    time: int
    start: int
    end: int


class Run:
    """Kernels of 2 x 128 blocks of 256 threads, after one copy, all inside the marker `train`."""

    def __init__(self, count: int, pid: int = 4711, start: int = BOOT) -> None:
        chance = random.Random(pid + start)
        self.pid, self.start, self.end = pid, start, start + (count + 2) * 20_000
        self.launches = []
        for i in range(count):
            time = start + (i + 1) * 20_000
            end = time + 5000 + chance.randint(2000, 15_000)
            self.launches.append(Launch(i + 3, i % len(KERNELS), time, time + 5000, end))
        self.copy = (start + 2000, start + 9000)

    def regions(self) -> Iterator[tuple[str, str, int, int, int]]:
        yield "MARKER_CORE_API", "train", 1, self.start, self.end
        yield "HIP_RUNTIME_API", "hipMemcpy", 2, self.start + 1000, self.start + 10_000
        for launch in self.launches:
            yield "HIP_RUNTIME_API", "hipLaunchKernel", launch.id, launch.time, launch.time + 4000


def write_table(path: Path, header: str, rows: Iterator[Sequence[Any]] | list[Any]) -> Path:
    with path.open("w") as file:
        file.write(",".join(f'"{heading}"' for heading in header.split()) + "\n")
        for row in rows:
            file.write(",".join(f'"{v}"' if isinstance(v, str) else str(v) for v in row) + "\n")
    return path


def write_kernel_trace(path: Path, run: Run) -> Path:
    sizes = (1024, 0, 24, 8, 32, 256, 1, 1, 512, 128, 1)
    front = ("KERNEL_DISPATCH", f"Agent {AGENT}", 1, 0, run.pid)
    rows = (
        (*front, k.id, k.kernel, KERNELS[k.kernel], k.id, k.start, k.end, *sizes)
        for k in run.launches
    )
    return write_table(path, KERNEL_HEADER, rows)


def write_regions(path: Path, run: Run, domain: str = "HIP") -> Path:
    rows = ((d, name, run.pid, run.pid, *rest) for d, name, *rest in run.regions() if domain in d)
    return write_table(path, REGION_HEADER, rows)


def write_counters(path: Path, run: Run) -> Path:
    """SQ_WAVES is 1024, and FETCH_SIZE is the id of the launch."""
    front = (f"Agent {AGENT}", 1, run.pid, run.pid, 65536)
    sizes = (256, 1024, 0, 24, 8, 32)
    rows = (
        (k.id, k.id, *front, k.kernel, KERNELS[k.kernel], *sizes, name, value, k.start, k.end)
        for k in run.launches
        for name, value in (("SQ_WAVES", 1024.0), ("FETCH_SIZE", float(k.id)))
    )
    return write_table(path, COUNTER_HEADER, rows)


def write_statistics(path: Path, run: Run) -> Path:
    times: dict[str, list[int]] = {}
    for launch in run.launches:
        times.setdefault(KERNELS[launch.kernel], []).append(launch.end - launch.start)
    whole = sum(map(sum, times.values()))
    rows = [(k, len(t), sum(t), sum(t) // len(t), 100 * sum(t) / whole) for k, t in times.items()]
    return write_table(path, "Name Calls TotalDurationNs AverageNs Percentage", rows)


def write_csv_files(stem: Path, run: Run) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_kernel_trace(Path(f"{stem}_kernel_trace.csv"), run)
    write_regions(Path(f"{stem}_hip_api_trace.csv"), run)
    write_regions(Path(f"{stem}_marker_api_trace.csv"), run, "MARKER")
    write_statistics(Path(f"{stem}_kernel_stats.csv"), run)
    write_table(
        Path(f"{stem}_memory_copy_trace.csv"),
        "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id "
        "Start_Timestamp End_Timestamp",
        [("MEMORY_COPY", "MEMORY_COPY_HOST_TO_DEVICE", 0, "Agent 0", "Agent 2", 2, *run.copy)],
    )
    write_table(
        Path(f"{stem}_agent_info.csv"),
        "Node_Id Logical_Node_Id Agent_Type Simd_Count Cu_Count Product_Name",
        [(0, 0, "CPU", 0, 96, "A"), (1, 1, "CPU", 0, 96, "B"), (2, 2, "GPU", 1216, 304, GPU_NAME)],
    )


def json_of(run: Run, has_counters: bool = False) -> dict[str, Any]:
    def event(kind: int, operation: int, number: int, start: int, end: int) -> dict[str, Any]:
        return {
            "size": 184,
            "kind": kind,
            "operation": operation,
            "thread_id": run.pid,
            "correlation_id": {"internal": number, "external": 0},
            "start_timestamp": start,
            "end_timestamp": end,
            "stream_id": {"handle": 0},
        }

    def dispatch(launch: Launch) -> dict[str, Any]:
        info = {
            "size": 72,
            "agent_id": {"handle": 902},
            "queue_id": {"handle": 16},
            "kernel_id": launch.kernel,
            "dispatch_id": launch.id,
            "private_segment_size": 0,
            "group_segment_size": 1024,
            "workgroup_size": {"x": 256, "y": 1, "z": 1},
            "grid_size": {"x": 512, "y": 128, "z": 1},
        }
        return {**event(3, 0, launch.id, launch.start, launch.end), "dispatch_info": info}

    def counters(launch: Launch) -> dict[str, Any]:
        values = ((1, 512.0), (1, 512.0), (2, float(launch.id)))
        records = [{"counter_id": {"handle": key}, "value": value} for key, value in values]
        return {"dispatch_data": dispatch(launch), "records": records}

    marker, *calls = run.regions()
    names = ["hipMemcpy", "hipLaunchKernel"]
    copy = {"src_agent_id": {"handle": 900}, "dst_agent_id": {"handle": 902}, "bytes": 4096}
    process = {
        "metadata": {
            "node": {"hostname": "private-host"},
            "pid": run.pid,
            "init_time": run.start,
            "fini_time": run.end,
            "command": ["private-command"],
        },
        "agents": [
            {"id": {"handle": 900}, "type": 1, "gpu_index": -1},
            {"id": {"handle": 902}, "type": 2, "gpu_index": 0, "product_name": GPU_NAME},
        ],
        "counters": [
            {"id": {"handle": 1}, "name": "SQ_WAVES"},
            {"id": {"handle": 2}, "name": "FETCH_SIZE"},
        ],
        "strings": {
            "buffer_records": [
                {"kind": "HIP_RUNTIME_API", "operations": names},
                {"kind": "MARKER_CORE_API", "operations": ["roctxRangePushA"]},
                {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_HOST_TO_DEVICE"]},
            ],
            "marker_api": [{"key": 1, "value": "train"}],
        },
        "kernel_symbols": [
            {"kernel_id": i, "formatted_kernel_name": k, "arch_vgpr_count": 24}
            | {"accum_vgpr_count": 8}
            for i, k in enumerate(KERNELS[: len(run.launches)])
        ],
        "callback_records": {
            "counter_collection": [counters(k) for k in run.launches if has_counters]
        },
        "buffer_records": {
            "kernel_dispatch": [dispatch(launch) for launch in run.launches],
            "hip_api": [event(0, names.index(name), *rest) for _, name, *rest in calls],
            "marker_api": [event(1, 0, *marker[2:])],
            "memory_copy": [{**event(2, 0, 2, *run.copy), **copy}],
        },
    }
    return {"rocprofiler-sdk-tool": [process]}


def write_json(path: Path, run: Run, has_counters: bool = False) -> Path:
    path.write_text(json.dumps(json_of(run, has_counters), separators=(",", ":")))
    return path


def write_rocpd(
    path: Path, run: Run, has_counters: bool = False, environment: dict[str, str] | None = None
) -> Path:
    """Adds the tables of one process. Rows get their ids in order, from 1."""
    guid = f"{run.pid:08x}_92cb_72cb_9169_c7e541b1fcdf"
    strings = ["MARKER_CORE_API", "HIP_RUNTIME_API", "KERNEL_DISPATCH", "MEMORY_COPY"]
    strings += ["roctxThreadRangeA", "hipMemcpy", "hipLaunchKernel", "MEMORY_COPY_HOST_TO_DEVICE"]
    ids = {text: number for number, text in enumerate(strings, 1)}
    events: list[tuple[Any, ...]] = []

    def event(category: str, stack_id: int, extdata: str = "{}") -> int:
        events.append((ids[category], stack_id, 0, 0, "{}", extdata))
        return len(events)

    regions = [
        (1, 1, start, end, ids[name], event(domain, number))
        if name in ids
        else (1, 1, start, end, 5, event(domain, number, json.dumps({"message": name})))
        for domain, name, number, start, end in run.regions()
    ]
    sizes = (1024, 256, 1, 1, 512, 128, 1)
    dispatches = [
        (1, 1, AGENT, k.kernel + 1, 16, 0, k.start, k.end, *sizes, event("KERNEL_DISPATCH", k.id))
        for k in run.launches
    ]
    variables = json.dumps(environment or {"A": "private-token"})
    rows: dict[str, Sequence[Sequence[Any]]] = {
        "info_node": [("private-host",)],
        "info_process": [(run.pid, run.start, run.end, "private-command", variables)],
        "info_thread": [(1, run.pid)],
        "info_agent": [("CPU", 0, "A", "{}"), ("GPU", 0, GPU_NAME, '{"cu_count":304}')],
        "info_kernel_symbol": [(name, 24, 8) for name in KERNELS[: len(run.launches)]],
        "info_pmc": [("SQ_WAVES",), ("FETCH_SIZE",)],
        "string": [(text,) for text in strings],
        "region": regions,
        "kernel_dispatch": dispatches,
        "memory_copy": [(1, *run.copy, 8, 1, AGENT, 4096, 0, event("MEMORY_COPY", 2))],
        "event": events,
        "pmc_event": [
            (row[-1], counter, value)
            for launch, row in zip(run.launches, dispatches if has_counters else [])
            for counter, value in ((1, 512.0), (1, 512.0), (2, float(launch.id)))
        ],
    }
    with closing(sqlite3.connect(path)) as database, database:
        page_size = 4096 if len(dispatches) > 1000 else 1024  # small files suit the fuzzer
        database.executescript(f"PRAGMA page_size = {page_size}; PRAGMA synchronous = OFF; BEGIN")
        for table, columns in ROCPD_TABLES.items():
            names = ", ".join(f'"{name}"' for name in columns.split())
            database.execute(
                f"CREATE TABLE rocpd_{table}_{guid} "
                f"(id INTEGER PRIMARY KEY, guid TEXT DEFAULT '{guid}', {names})"
            )
            marks = ", ".join("?" * len(columns.split()))
            database.executemany(
                f"INSERT INTO rocpd_{table}_{guid} ({names}) VALUES ({marks})", rows[table]
            )
    return path


def v1_rows(run: Run) -> Iterator[tuple[Any, ...]]:
    for k in run.launches:
        front = (k.id, KERNELS[k.kernel] + " [clone .kd]", AGENT, 0, k.id, run.pid, run.pid)
        sizes = (65536, 256, 1024, 0, 24, 8, 32, 64, "0x0", "0x7f0000000000")
        yield *front, *sizes, k.time, k.start, k.end, k.end + 100, k.end - k.start


def write_v1_database(path: Path, run: Run) -> Path:
    names = [f'"{name}"' for name in V1_HEADER.split()]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE KERN ({', '.join(names)})")
        marks = ", ".join("?" * len(names))
        database.executemany(f"INSERT INTO KERN VALUES ({marks})", v1_rows(run))
    return path


def inputs(folder: Path) -> Iterator[tuple[Path, str]]:
    run = Run(450_000)
    yield write_kernel_trace(folder / "kernel_trace.csv", run), "kernels"
    yield write_table(folder / "v1.csv", V1_HEADER, v1_rows(run)), "kernels"
    yield write_v1_database(folder / "v1.db", run), "kernels"
    yield write_rocpd(folder / "rocpd.db", run), "kernels"
    run = Run(200_000)
    yield write_counters(folder / "counter_collection.csv", run), "kernels"
    yield write_json(folder / "results.json", run), "kernels"
    yield write_regions(folder / "hip_api_trace.csv", Run(1_200_000)), "calls"
