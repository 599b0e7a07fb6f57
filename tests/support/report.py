"""Inputs for the report's tests, and reading the tables out of a page."""

import json
import re

from support.timeline import write_timeline

HOSTILE = "</script><img src=x onerror=alert(1)><!--"


def tables_of(page):
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
    strings = data.pop("strings")
    tables = {}
    for name, table in data.items():
        filled = [column for column in table["columns"] if column[1] != "empty"]
        tables[name] = []
        for cells in zip(*[iter(table["cells"])] * len(filled)):
            row = dict.fromkeys(key for key, _ in table["columns"])
            for (key, kind), cell in zip(filled, cells):
                row[key] = strings[cell or 0] if kind == "text" else cell
            tables[name].append(row)
    return tables, {name: table["omitted"] for name, table in data.items() if table["omitted"]}


def write_job(tool, ranks, steps, kernels, slow_rank=None, name="k{kernel}"):
    """A folder "job" of traces, each step with its kernels and one allocation."""
    for rank in range(ranks):
        events = []
        for step in range(steps):
            start, host = 1 + 100_003 * kernels * step, {"ph": "X", "pid": 9, "tid": 9}
            events.append(
                {**host, "cat": "user_annotation", "name": f"ProfilerStep#{step}", "ts": start}
                | {"dur": 100_003 * kernels}
            )
            level = {"Device Type": 1, "Device Id": 0, "Bytes": 1, "Total Allocated": step + rank}
            events.append({**host, "ph": "i", "name": "[memory]", "ts": start, "args": level})
            for kernel in range(kernels):
                label = name.format(rank=rank, step=step, kernel=kernel)
                duration = (90_001.5 if rank == slow_rank else 50_001.5) + step
                events.append(
                    {"ph": "X", "cat": "kernel", "name": label, "pid": 0, "tid": 7 + kernel % 2}
                    | {"ts": start + 100_003 * kernel, "dur": duration}
                )
        trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
        tool.write(f"job/rank{rank}.json", json.dumps(trace))
    return tool.folder / "job"


def marks_of(tables):
    """The path on a page's timeline, as (file, start, duration, class, name, count)."""
    rows, marks = iter(tables["marks"]), []
    for process in tables["marked"]:
        start = process["start_ns"]
        for row in (next(rows) for _ in range(process["count"])):
            start += row["later_ns"]
            figures = (row[key] for key in ("duration_ns", "class", "name", "count"))
            marks.append((process["file"], start, *figures))
    return marks


# Loading, an operator with a launch in it, the kernel, and a sync; 100 us in all.
ONE_STEP = """
range ProfilerStep#1 1000..1100
range enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__ 1000..1030
op aten::linear 1030..1045
op aten::mm 1032..1044
call cudaLaunchKernel 1035..1040 id=1
kernel volta_sgemm 1043..1090 id=1
call cudaDeviceSynchronize 1046..1095 id=2
"""
ONE_STEP_PATH = [
    (0, 30, "data_loading", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"),
    (30, 5, "host_op", "aten::linear"),
    (35, 5, "host_call", "cudaLaunchKernel"),
    (40, 3, "launch_latency", "volta_sgemm"),
    (43, 47, "compute", "volta_sgemm"),
    (90, 5, "sync_return", "cudaDeviceSynchronize"),
    (95, 5, "host_other", "ProfilerStep"),
]


def write_late_rank(tool):
    """Ranks 0 and 1 wait until 80 us for rank 2's kernel; all then communicate until 90."""
    for rank, end in enumerate([30, 40, 80]):
        events = f"""world 3\nrank {rank}\nrange ProfilerStep#1 1000..1090
            call cudaLaunchKernel 1000..1005 id=1\nkernel work{rank} 1008..{1000 + end} id=1
            call cudaLaunchKernel 1005..1007 id=2
            kernel ncclDevKernel_AllReduce {1000 + end}..1090 id=2
            call cudaDeviceSynchronize 1007..1090 id=3"""
        write_timeline(tool.folder / "job" / f"{rank}.json", events)
    return tool.folder / "job"


def write_long_path(tool, launches):
    """Launches of 3 us, 10 us apart, whose kernels never hold the host up."""
    events = [f"range ProfilerStep#1 10..{10 * launches + 10}"]
    for i in range(1, launches + 1):
        events.append(f"call cudaLaunchKernel {10 * i}..{10 * i + 3} id={i}")
        events.append(f"kernel k {10 * i + 5}..{10 * i + 6} id={i}")
    return write_timeline(tool.folder / "long.json", "\n".join(events))
