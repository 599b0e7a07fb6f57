"""Hostile input, under a cap on memory and on CPU time: each gets an answer or names its limit."""

import gzip
import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
import zlib

import pytest
from support.monitor import HEADER, LOG
from support.timeline import write_timeline
from support.tool import JOB, ROOT, note_kinds

KERNEL = '{"ph":"X","cat":"kernel","name":"%s","ts":%s,"dur":%s,"args":{"device":0,"stream":7}}'
COMMANDS = [
    "summary",
    "kernels",
    "copies",
    "calls",
    "events",
    "ranges",
    "memory",
    "gaps",
    "ranks",
    "devices",
    "check",
    "ranges --each",
    "ranges --tree",
    "export -o out.json",
    "export -o out.sqlite",
    "report -o out.html",
]


@pytest.fixture
def capped(tool):
    """A sanitiser reserves terabytes of address space, so it gets only the cap on time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if not tool.is_sanitised:
            resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    return lambda *words, **options: tool.run(*words, "--threads", 2, preexec_fn=cap, **options)


def trace(*events):
    return '{"traceEvents":[' + ",".join(events) + "]}"


def bomb(start, repeated, gigabytes):
    """A gzip file may hold many members, so 10 MB are packed once and then repeated."""
    block = repeated * (10**7 // len(repeated))
    return gzip.compress(start) + zlib.compress(block, 9, wbits=31) * int(100 * gigabytes)


ONE = (KERNEL % ("k", 1, 1)).encode()


@pytest.mark.parametrize(
    ("start", "repeated", "message"),
    [
        (b'{"traceEvents":[' + ONE, b" ", "limit of 64 MiB"),
        (b'{"traceEvents":[' + ONE + b',{"name":"', b"a", "limit of 64 MiB"),
        (b'{"traceEvents":[' + ONE + b',{"args":', b"[", "limit of 64 MiB"),
        (b'{"traceEvents":[' + ONE, b",{}", "limit of 500 to 1"),
        (b'{"traceEvents":[' + ONE, b"," + ONE, "limit of 200 MB"),
        (LOG.encode(), b"a", "limit of 16 MiB"),
        (LOG.encode(), b"\n", "limit of 500 to 1"),
    ],
    ids=["spaces", "string", "nesting", "empty events", "events", "line", "empty lines"],
)
@pytest.mark.slow
def test_a_gzip_bomb_is_refused(tool, capped, start, repeated, message):
    tool.write("bomb.gz", bomb(start, repeated, 200))
    assert message in capped("bomb.gz", "--max-memory", "200MB", status=1).stderr


def test_memory_that_the_system_refuses_is_an_error(tool, capped):
    if tool.is_sanitised:
        pytest.skip("it has no cap on memory")
    tool.write("bomb.gz", bomb(b'{"traceEvents":[' + ONE, b"," + ONE, 200))
    assert "out of memory" in capped("report", "bomb.gz", "-o", "out.html", status=1).stderr
    assert os.listdir(tool.folder) == ["bomb.gz"]


@pytest.mark.parametrize("stride", [1, 3, 1 << 10, 1 << 17, 1 << 40])
def test_launches_are_found_however_their_ids_are_spaced(tool, stride):
    """Two processes use the same ids, and each kernel waits as long as its name says."""
    lines = []
    for i in range(2000):
        link, start, wait = f"id={(i // 2 + 1) * stride} pid={100 + i % 2}", 100 * i + 1, i % 50
        lines.append(f"call cudaLaunchKernel {start}..{start + 1} {link}")
        lines.append(f"kernel k{wait} {start + 1 + wait}..{start + 60} {link}")
    write_timeline(tool.folder / "a.sqlite", "\n".join(lines))
    rows = tool.rows("events", "a.sqlite")
    assert len(rows) == 2000
    assert all(row["launch_latency_ns"] == 1000 * int(row["name"][1:]) for row in rows)


def test_a_long_name_on_many_events_is_not_spelled_out(tool, capped):
    lines = "\n".join(f"kernel k {i}..{i + 1}" for i in range(1000))
    with sqlite3.connect(write_timeline(tool.folder / "a.sqlite", lines)) as database:
        database.execute("UPDATE StringIds SET value = ? WHERE value = 'k'", ["k" * 10**6])
    for words in (["export", "-o", "out.json"], ["sql", "SELECT count(*) FROM gpu_ops"]):
        assert "limit of 16 KiB" in capped(*words, "a.sqlite", status=1).stderr


def test_a_process_with_too_many_gpus(tool, capped):
    step = (
        '{"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","ts":1,"dur":9,"pid":1,"tid":1}'
    )
    kernel = KERNEL % ("k", 1, 1)
    tool.write("a.json", trace(step, *(kernel.replace(":0,", f":{i},") for i in range(257))))
    assert "limit of 256 GPUs" in capped("diff", "a.json", "a.json", status=1).stderr


def test_a_name_past_the_limit(tool, capped):
    tool.write("long.json", trace(KERNEL % ("a<" * 2**19, 1, 1)))
    (row,) = json.loads(capped("kernels", "long.json", "--format=json").stdout)["rows"]
    assert len(row["name"]) == 2**20
    tool.write("long.json", trace(KERNEL % ("a" * (2**20 + 1), 1, 1)))
    assert "limit of 1 MiB" in capped("long.json", status=1).stderr


@pytest.mark.slow
def test_ranges_may_nest_deeply_except_in_a_tree(tool, capped):
    depth = 100_000
    span = '{"ph":"X","cat":"user_annotation","name":"r%d","pid":1,"tid":1,"ts":%d,"dur":%d}'
    call = (
        '{"ph":"X","cat":"cuda_runtime","name":"c","pid":1,"tid":1,"ts":%d,"dur":0.5,'
        '"args":{"correlation":%d}}'
    )
    events = []
    for i in range(1, depth):
        kernel = (KERNEL % ("k", i, 5)).replace("}}", f',"correlation":{i}}}}}')
        events += [span % (i % 7, i, 2 * (depth - i)), call % (i, i), kernel]
    tool.write("deep.json", trace(*events))
    for command in COMMANDS:
        done = capped(*command.split(), "deep.json", status=int("--tree" in command))
        assert ("limit of 1,000" in done.stderr) == ("--tree" in command)


@pytest.mark.parametrize("extension", ["json", "sqlite"])
@pytest.mark.parametrize("start", [2**62 - 10, 2**63 - 10, -(2**62) + 1, -(2**63) + 1])
def test_times_near_the_edge(tool, capped, start, extension):
    events = "range r 1..9 pid=100\ncall c 2..3 id=1\nkernel k 4..5 id=1\nkernel edge 6..7"
    path = tool.folder / f"edge.{extension}"
    write_timeline(path, events)
    if extension == "json":
        edge = KERNEL % ("edge", f"{start // 1000}.{start % 1000:03}", 0.005)
        path.write_text(path.read_text().replace('"traceEvents": [', f'"traceEvents": [{edge},', 1))
        assert edge in path.read_text()
    else:
        with sqlite3.connect(path) as db:
            db.execute(
                "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start=?, end=? WHERE start=6000",
                (start, start + 5),
            )
    for command in COMMANDS:
        capped(*command.split(), path, status=(0, 3) if command == "check" else 0)
    (row,) = json.loads(capped("summary", path, "--format=json").stdout)["rows"]
    assert 0 < row["busy_ns"] <= row["span_ns"]


def test_a_loop_of_links(tool, capped):
    tool.write("job/a.json", trace(KERNEL % ("k", 1, 1)))
    for name, target in [("again", "."), ("up", ".."), ("x", "y"), ("y", "x")]:
        (tool.folder / "job" / name).symlink_to(target)
    assert [row["gpu_ops"] for row in tool.rows("job")] == [1]
    assert "symbolic links" in capped("job/x", status=1).stderr


@pytest.mark.parametrize("kind", ["json", "json.gz", "sqlite", "csv"])
def test_a_file_that_shrinks_while_it_is_read(tool, kind):
    path = tool.folder / f"big.{kind}"
    if kind == "csv":
        rows = (
            f"2025/01/01 00:{i // 60000:02}:{i % 60000 / 1000:06.3f}, 0, 1 %, 1 %, 1 MiB, 1 W\n"
            for i in range(500_000)
        )
        path.write_text(HEADER + "".join(rows))
    else:
        subprocess.run(
            [sys.executable, ROOT / "bench" / "synthetic.py", path, "--steps", "300"], check=True
        )
    command = [tool.program, path, "--format=json"]
    whole = json.loads(subprocess.check_output(command, env=tool.env))
    content = path.read_bytes()
    for delay in (0.003, 0.01, 0.03):
        path.write_bytes(content)
        with subprocess.Popen(command, env=tool.env, stdout=subprocess.PIPE) as reader:
            time.sleep(delay)
            reader.send_signal(signal.SIGSTOP)
            os.truncate(path, len(content) * 2 // 3 + 11)
            reader.send_signal(signal.SIGCONT)
            printed = reader.stdout.read()
        assert reader.returncode in (0, 1)
        if not reader.returncode and json.loads(printed) != whole:
            assert {"cut", "damaged_page"} & set(note_kinds(json.loads(printed)))


OUTPUTS = [
    "summary a.txt",
    "events a.csv",
    "kernels a.json",
    "export a.json.gz",
    "export a.sqlite",
    "report a.html",
]


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_full_disk_leaves_no_part_of_an_output(tool, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command, name = output.split()
    assert "gputally: " in tool.run(command, JOB, "-o", name, status=1, preexec_fn=limit).stderr
    assert not os.listdir(tool.folder) and not os.listdir(tool.home)


@pytest.mark.parametrize("words", ["summary", "events --format=csv", "export", "report", "--help"])
def test_an_output_that_is_lost_is_no_success(tool, words):
    with open("/dev/full", "w") as full:
        assert "No space" in tool.run(*words.split(), JOB, stdout=full, status=1).stderr
    reading, writing = os.pipe()
    os.close(reading)
    tool.run(*words.split(), JOB, stdout=writing, status=-signal.SIGPIPE)
    tool.run(*words.split(), JOB, stdout=writing, status=1, restore_signals=False)
    os.close(writing)


@pytest.mark.parametrize("command", ["ranges", "kernels", "events"])
def test_hundreds_of_unknown_metrics_are_refused_by_name(tool, command):
    names = ",".join(f"m{i}" for i in range(300))
    assert "m0 matches nothing" in tool.run(command, JOB, "--metric", names, status=1).stderr
