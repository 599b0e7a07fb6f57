"""One short notation for events, written out as a PyTorch trace or an Nsight Systems export.

A line is KIND NAME START..END [key=value ...], in microseconds. The kinds and their keys:

    kernel, graph, fill   id (correlation), device, stream, pid; grid, block, registers, shared
    copy                  the same, bytes, pageable; NAME is HtoD, DtoH or DtoD
    call                  id, pid, tid
    sync                  a call that waits: id, pid, tid, device; stream (waiting or awaited);
                          event, record (the id of the call that recorded it), on (that stream)
    range, op, frame      pid, tid
    memory, oom           NAME is the bytes; device, total, address, tid (traces only)
    sample                NAME is the metric; value, device (exports only)
    thread                NAME is the thread's name; pid, tid
    world, rank, base     NAME is the value; no times. The world size comes before the rank.

Other keys become arguments of the trace event, with + for a space.
"""

import json
import re
import shlex
import sqlite3
from decimal import Decimal
from types import SimpleNamespace

DEFAULTS = {"pid": 100, "tid": 100, "device": 0, "stream": 7, "id": None, "bytes": None}
KERNEL_DEFAULTS = {"grid": [1, 1, 1], "block": [32, 1, 1], "registers": 16, "shared": 0}
SYNC_DEFAULTS = {"stream": -1, "event": -1, "record": -1, "on": -1}
OWN_KEYS = {*DEFAULTS, *KERNEL_DEFAULTS, "pageable", "total", "address", "value"}
OWN_KEYS |= {"event", "record", "on"}


WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|[^\s'"]+)+""")
QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def split_words(line):
    """As a shell would. shlex reads one character at a time, and is kept for backslashes."""
    if "\\" in line:
        return shlex.split(line)
    return [
        QUOTED.sub(lambda match: match[1] or match[2] or "", word) for word in WORD.findall(line)
    ]


def parse_value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def parse(text):
    for line in text.splitlines():
        if not line.strip():
            continue
        kind, name, *words = split_words(line)
        times = words.pop(0).split("..") if words and "=" not in words[0] else ["0"]
        keys = {k: parse_value(v) for k, v in (word.split("=", 1) for word in words)}
        extra = {k.replace("+", " "): v for k, v in keys.items() if k not in OWN_KEYS}
        start, end = Decimal(times[0]), Decimal(times[-1])
        keys = {
            "pageable": 0,
            "total": None,
            "address": None,
            **DEFAULTS,
            **KERNEL_DEFAULTS,
            **(SYNC_DEFAULTS if kind == "sync" else {}),
            **keys,
        }
        yield SimpleNamespace(kind=kind, name=name, start=start, end=end, extra=extra, **keys)


def trace_event(event):
    """The event without its times."""
    fields = {"ph": "X", "name": event.name, "pid": event.pid, "tid": event.tid}
    args = {"correlation": event.id}
    if event.kind in ("kernel", "copy", "fill"):
        fields.update(pid=event.device, tid=event.stream)
        args.update(device=event.device, stream=event.stream, bytes=event.bytes)
    if event.kind == "kernel":
        args.update({"grid": event.grid, "block": event.block, "shared memory": event.shared})
        args["registers per thread"] = event.registers
    elif event.kind == "copy":
        host = "Pageable" if event.pageable else "Pinned"
        ends = [host if letter == "H" else "Device" for letter in event.name.split("to")]
        fields["name"] = f"Memcpy {event.name} ({ends[0]} -> {ends[1]})"
    elif event.kind in ("memory", "oom"):
        fields.update(ph="i", name="[memory]" if event.kind == "memory" else "[OutOfMemory]")
        args.update({"Bytes": int(event.name), "Addr": event.address})
        args.update({"Device Type": int(event.device >= 0), "Device Id": event.device})
        args["Total Allocated"] = event.total
    elif event.kind == "thread":
        fields.update(ph="M", name="thread_name")
        args["name"] = event.name
    fields["cat"] = {
        "kernel": "kernel",
        "copy": "gpu_memcpy",
        "fill": "gpu_memset",
        "call": "cuda_runtime",
        "sync": "cuda_runtime",
        "range": "user_annotation",
        "op": "cpu_op",
        "frame": "python_function",
    }.get(event.kind, "cpu_instant_event")
    fields["args"] = {k: v for k, v in {**args, **event.extra}.items() if v is not None}
    return fields


def wait_event(event):
    """What Kineto writes beside a call that waits."""
    args = {"correlation": event.id, "device": event.device, "stream": event.stream}
    if event.record >= 0 or event.event >= 0:
        args.update(wait_on_stream=event.on, wait_on_cuda_event_id=event.event)
        args["wait_on_cuda_event_record_corr_id"] = event.record
    row = {"pid": event.device, "tid": event.stream}
    return {"ph": "X", "cat": "cuda_sync", "name": "Sync", **row, "args": args}


def trace_text(text):
    header = {"deviceProperties": [{"id": 0, "name": "Test GPU", "totalGlobalMem": 10**9}]}
    lines = []
    for event in parse(text):
        if event.kind in ("rank", "world"):
            key = "rank" if event.kind == "rank" else "world_size"
            header.setdefault("distributedInfo", {})[key] = int(event.name)
        elif event.kind == "base":
            header["baseTimeNanoseconds"] = int(event.name)
        else:
            times = f'"ts": {event.start}, "dur": {event.end - event.start}'
            if event.kind == "sync":
                lines.append(f"{json.dumps(wait_event(event))[:-1]}, {times}}}")
            lines.append(f"{json.dumps(trace_event(event))[:-1]}, {times}}}")
    return json.dumps(header)[:-1] + ', "traceEvents": [\n' + ",\n".join(lines) + "\n]}\n"


class Export:
    """Makes each table from the first row that is put in it."""

    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.execute("PRAGMA synchronous = OFF")
        self.db.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)")
        self.strings = {}
        self.metrics = {}
        self.world = None
        self.add("TARGET_INFO_GPU", id=0, name="Test GPU", totalMemory=10**9)

    def add(self, table, **row):
        self.db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(map(repr, row))})")
        self.db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", [*row.values()])

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings)
            self.add("StringIds", id=self.strings[text], value=text)
        return self.strings[text]

    def add_gpu_op(self, event, times, process):
        row = {**times, "deviceId": event.device, "streamId": event.stream}
        row.update(correlationId=event.id, globalPid=process)
        if event.kind == "kernel":
            row.update(demangledName=self.string(event.name), registersPerThread=event.registers)
            row.update(zip(["gridX", "gridY", "gridZ"], event.grid))
            row.update(zip(["blockX", "blockY", "blockZ"], event.block))
            row.update(staticSharedMemory=0, dynamicSharedMemory=event.shared)
        elif event.kind == "copy":
            ends = [(0 if event.pageable else 1) if e == "H" else 2 for e in event.name.split("to")]
            row.update(bytes=event.bytes, srcKind=ends[0], dstKind=ends[1])
            row.update(copyKind={"HtoD": 1, "DtoH": 2, "DtoD": 8}[event.name])
        else:
            row.update(bytes=event.bytes, graphId=parse_value(event.name))
        table = {"kernel": "KERNEL", "copy": "MEMCPY", "fill": "MEMSET", "graph": "GRAPH_TRACE"}
        self.add("CUPTI_ACTIVITY_KIND_" + table[event.kind], **row)

    def add_sample(self, event, time):
        key = {"typeId": 1 << 32 | event.device}
        if (event.device, event.name) not in self.metrics:
            self.metrics[event.device, event.name] = number = len(self.metrics)
            self.add("TARGET_INFO_GPU_METRICS", **key, metricId=number, metricName=event.name)
        key["metricId"] = self.metrics[event.device, event.name]
        self.add("GPU_METRICS", timestamp=time, **key, value=event.value)

    def add_wait(self, event, times, process):
        def row(call, stream):
            keys = {"correlationId": call, "streamId": stream, "eventSyncId": event.record}
            keys["eventId"] = event.event
            ids = {key: value % 2**32 for key, value in keys.items()}
            return {**ids, "deviceId": event.device, "globalPid": process}

        self.add("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", **times, **row(event.id, event.stream))
        if event.record >= 0:
            self.add("CUPTI_ACTIVITY_KIND_CUDA_EVENT", **row(event.record, event.on))

    def add_event(self, event):
        times = {"start": int(event.start * 1000), "end": int(event.end * 1000)}
        process = 1 << 48 | event.pid << 24
        thread = {"globalTid": process | event.tid}
        if event.kind == "sync":
            self.add_wait(event, times, process)
        if event.kind in ("call", "sync"):
            row = {**times, **thread, "correlationId": event.id, "nameId": self.string(event.name)}
            self.add("CUPTI_ACTIVITY_KIND_RUNTIME", **row)
        elif event.kind in ("range", "op"):
            label = event.name + (", op_id = 1" if event.kind == "op" else "")
            self.add("NVTX_EVENTS", **times, **thread, eventType=59, text=label)
        elif event.kind == "thread":
            self.add("ThreadNames", **thread, nameId=self.string(event.name))
        elif event.kind == "rank" and self.world:
            variables = f"RANK={event.name};WORLD_SIZE={self.world}"
            self.add("TARGET_INFO_SYSTEM_ENV", name="DeviceEnvironment", value=variables)
        elif event.kind == "rank":
            self.add("MPI_RANKS", **thread, rank=int(event.name))
        elif event.kind == "world":
            self.world = event.name
        elif event.kind == "base":
            self.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=int(event.name))
        elif event.kind == "sample":
            self.add_sample(event, times["start"])
        else:
            self.add_gpu_op(event, times, process)


def write_timeline(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix != ".sqlite":
        path.write_text(trace_text(text), encoding="utf-8")
        return path
    export = Export(path)
    for event in parse(text):
        export.add_event(event)
    export.db.commit()
    export.db.close()
    return path


def write_kernels(tool, names, path="a.json"):
    """A kernel each millisecond. It takes 5 us, unless `names` is a dict of microseconds."""
    events = [
        {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": 1000 * i + 1}
        | {"dur": names[name] if isinstance(names, dict) else 5}
        for i, name in enumerate(names)
    ]
    return tool.write(path, json.dumps({"traceEvents": events}))


def write_ranges(tool, name, ranges, head=""):
    """Each is (name, microseconds, kernels), back to back. Without a name there is no range."""
    lines, now, launch = [head], 10, 0
    for label, duration, kernels in ranges:
        if label:
            lines.append(f"range '{label}' {now}..{now + duration}")
        for i in range(kernels):
            launch += 1
            start = now + i * duration // kernels
            lines.append(f"call cudaLaunchKernel {start + 1}..{start + 2} id={launch}")
            lines.append(f"kernel k {start + 3}..{start + duration // kernels} id={launch}")
        now += duration
    write_timeline(tool.folder / name, "\n".join(lines))
