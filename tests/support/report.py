"""Inputs for the report's tests, and reading the tables out of a page."""

import json
import re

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
