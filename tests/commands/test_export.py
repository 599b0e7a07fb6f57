"""export: valid for viewers, and the same when read back."""

import gzip
import json
import os
import pty
from collections import defaultdict
from decimal import Decimal

import pytest
from support.report import ONE_STEP, ONE_STEP_PATH, write_late_rank
from support.timeline import trace_text, write_timeline
from support.tool import JOB, note_kinds

COMMANDS = ["summary", "kernels", "ranges", "ranges --tree --operators", "copies", "calls"]
COMMANDS += ["memory", "ranks", "gaps --by host_activity", "path"]

TANGLED = """
range outer 0..50
range crossing 40..70
op aten::mm 2..8
call cudaLaunchKernel 3..4 id=1
call cudaGraphLaunch 45..55 id=2
kernel a 10..20 id=1
kernel b 15..30.001 id=2
kernel c 60..61 id=2
kernel d 16..17 stream=8 device=1
copy HtoD 31..32 bytes=64 pageable=1
fill zero 33..33 bytes=8
thread pt_autograd_0 tid=101
call cudaLaunchKernel 20..21 id=3 tid=101
kernel backward 35..36 id=3
"""


def all_events(tool, *arguments):
    return json.loads(tool.run("export", *arguments).stdout, parse_float=Decimal)["traceEvents"]


def exported(tool, *arguments):
    return [event for event in all_events(tool, *arguments) if event.get("cat") != "critical_path"]


def path_of(tool, *arguments):
    """The slices of the path, as (process, start, duration, name)."""
    events = all_events(tool, *arguments)
    check_for_viewers(events)
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"].endswith("_name")}
    slices = [event for event in events if event.get("cat") == "critical_path"]
    assert all(names[event["tid"]] == "Critical path" for event in slices)
    return [(names[e["pid"]].split(" host")[0], e["ts"], e["dur"], e["name"]) for e in slices]


def answers(tool, command, path):
    tables = tool.json(*command.split(), path)
    del tables["notes"]
    hidden = ("file", "command")
    return {
        name: [{key: row[key] for key in row if key not in hidden} for row in rows]
        for name, rows in tables.items()
    }


def check_round_trip(tool, path, commands=COMMANDS, name="out.json"):
    tool.run("export", path, "-o", name)
    for command in commands:
        assert answers(tool, command, name) == answers(tool, command, path), (path, command)


def check_for_viewers(events):
    """Slices nest on each row, every row has a name, and each arrow joins two slices."""
    rows = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            rows[event["pid"], event["tid"]].append((event["ts"], -event["ts"] - event["dur"]))
    named = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
    assert set(rows) <= named and len({tid for _, tid in named}) == len(named)
    for slices in rows.values():
        ends = []
        for start, negated_end in sorted(slices):
            ends = [end for end in ends if end > start]
            assert start >= 0 and (not ends or ends[-1] >= -negated_end)
            ends.append(-negated_end)
    starts = {(*row, start) for row, slices in rows.items() for start, _ in slices}
    arrows = defaultdict(list)
    for event in events:
        if event["ph"] in "sf":
            assert (event["pid"], event["tid"], event["ts"]) in starts
            arrows[event["id"]].append(event["ph"])
    assert all(ends == ["s", "f"] for ends in arrows.values())
    return len(arrows)


@pytest.mark.parametrize("extension", ["json", "sqlite"])
def test_overlaps_get_rows_of_their_own_and_read_back_the_same(tool, extension):
    path = write_timeline(tool.folder / f"a.{extension}", TANGLED)
    # Kernel b starts before its launch, and so gets no arrow.
    assert check_for_viewers(exported(tool, path)) == 3
    check_round_trip(tool, path, [*COMMANDS, "events", "ranges --each"])


@pytest.mark.parametrize(
    "events",
    [
        "graph 3 1..9\nsample 'SMs Active' 0 value=12.5\nsample 'SMs Active' 5 value=50",
        "kernel a 1..5 pid=1\nkernel b 3..9 pid=2\nrank 0 pid=1\nrank 1 pid=2",
    ],
)
def test_unusual_events_read_back_the_same(tool, events):
    path = write_timeline(tool.folder / "a.sqlite", events)
    check_round_trip(tool, path, ["summary", "kernels", "events"])


@pytest.mark.parametrize("name", ["a.json", "a.sqlite"])
def test_an_instant_operation_at_time_zero_survives(tool, name):
    path = write_timeline(tool.folder / name, "kernel instant 5..5\nkernel k 6..7")
    check_round_trip(tool, path, ["summary", "kernels", "events"])
    assert [row["name"] for row in tool.rows("events", "out.json")] == ["instant", "k"]


def test_ranks_that_all_use_gpu_0_stay_apart_on_one_clock(tool):
    for rank, base in enumerate([1700000000000000001, 1700000000000005000]):
        events = f"rank {rank}\nbase {base}\ncall launch 1..2 id=1\nkernel k 3..{5 + rank} id=1"
        write_timeline(tool.folder / "job" / f"{rank}.json", events)
    kernels = [event for event in exported(tool, "job") if event.get("cat") == "kernel"]
    assert [kernel["ts"] for kernel in kernels] == [2, Decimal("6.999")]
    check_round_trip(tool, "job", [*COMMANDS, "events"])
    check_round_trip(tool, "out.json", ["summary"], name="again.json")


def test_gzip_holds_the_same_and_an_export_can_be_exported(tool):
    check_round_trip(tool, JOB, name="job.json.gz")
    plain = tool.run("export", JOB, "--threads", 1).stdout
    assert gzip.decompress((tool.folder / "job.json.gz").read_bytes()).decode() == plain
    assert check_for_viewers(json.loads(plain, parse_float=Decimal)["traceEvents"]) == 900
    check_round_trip(tool, "job.json.gz", ["summary", "ranges"])


def test_a_window_keeps_its_times_and_the_launches_of_its_work(tool):
    path = write_timeline(tool.folder / "a.json", TANGLED)
    events = exported(tool, path, "--from", "58us", "--to", "65us")
    slices = {event["name"]: event["ts"] for event in events if event["ph"] == "X"}
    assert slices == {"crossing": 40, "cudaGraphLaunch": 45, "c": 60}
    assert check_for_viewers(events) == 1
    assert [e["name"] for e in exported(tool, path, "--from", "62us") if e["ph"] == "X"] == [
        "crossing"
    ]
    assert (
        "leaves no events"
        in tool.run("export", path, "--from", "1s", "-o", "b.json", status=1).stderr
    )
    assert not (tool.folder / "b.json").exists()


def test_the_path_has_a_slice_for_each_segment_and_is_not_read_back(tool):
    path = write_timeline(tool.folder / "a.json", ONE_STEP)
    expected = [("a.json", at, us, f"{kind}: {name}") for at, us, kind, name in ONE_STEP_PATH]
    assert path_of(tool, path) == expected
    check_round_trip(tool, path, [*COMMANDS, "whatif", "events", "ranges --each"])
    assert not note_kinds(tool.json("kernels", "out.json"))
    assert [row[1:] for row in path_of(tool, "out.json")] == [row[1:] for row in expected]


def test_a_window_inside_a_step_has_its_part_of_the_path(tool):
    path = write_timeline(tool.folder / "a.json", ONE_STEP)
    assert path_of(tool, path, "--from", "41us", "--to", "60us") == [
        ("a.json", 41, 2, "launch_latency: volta_sgemm"),
        ("a.json", 43, 17, "compute: volta_sgemm"),
    ]


def test_the_path_lies_in_the_rank_that_others_wait_for(tool):
    job = write_late_rank(tool)
    slices = path_of(tool, job)
    assert {row[0] for row in slices} == {"Rank 2"} and sum(row[2] for row in slices) == 90
    assert slices[2] == ("Rank 2", 8, 72, "compute: work2")
    assert path_of(tool, job, "--rank", 2) == slices and not path_of(tool, job, "--rank", 0)


@pytest.mark.parametrize(
    "selection",
    ["--match other", "--exclude *sgemm", "--device 1", "--stream 8", "--category other"],
)
def test_work_that_is_not_selected_is_left_off_the_path(tool, selection):
    other = "call cudaLaunchKernel 1041..1042 id=3\nkernel other 1050..1051 id=3 device=1 stream=8"
    path = write_timeline(tool.folder / "a.json", ONE_STEP + other)
    kinds = [row[3].split(":")[0] for row in path_of(tool, path, *selection.split())]
    assert kinds == ["data_loading", "host_op", "host_call", "sync_return", "host_other"]


def test_memory_and_logs_become_counters(tool):
    trace = "base 1700000000000000000\nkernel k 500000..2500000\nmemory 8 600000 total=24"
    write_timeline(tool.folder / "run" / "a.json", trace)
    rows = [f"2023/11/14 22:13:{second}.000, {second} W" for second in range(18, 23)]
    tool.write("run/smi.csv", "\n".join(["timestamp, power.draw [W]", *rows, ""]))
    counters = [(e["name"], e["ts"], e["args"]) for e in exported(tool, "run") if e["ph"] == "C"]
    assert counters == [
        ("memory", 100000, {"allocated_bytes": 24}),
        ("power_w", 0, {"value": 20}),
        ("power_w", 500000, {"value": 21}),
        ("power_w", 1500000, {"value": 22}),
    ]


def check_usage_round_trip(tool, path, *options):
    tool.run("export", path, *options, "-o", "once.json")
    tool.run("export", "once.json", "-o", "twice.json")
    for command in ("ranges", "ranges --each"):
        expected = answers(tool, " ".join([command, *options]), path)["rows"]
        assert all(row["energy_j"] for row in expected)
        for name in ("once.json", "twice.json"):
            assert answers(tool, command, name)["rows"] == expected


def test_ranges_keep_the_energy_of_the_gpus_that_they_were_matched_to(tool):
    for host in range(2):
        events = f"""rank {host}\nbase 1700000000000000000\nrange r{host} 500000..2400000
            call launch 500001..500002 id=1\nkernel k 600000..2500000 id=1"""
        write_timeline(tool.folder / "run" / str(host) / "a.json", events)
        rows = [
            f"2023/11/14 23:13:{second}.000, {gpu}, {second * (1 + gpu + 2 * host)} W"
            for second in range(15, 25)
            for gpu in range(2)
        ]
        tool.write(
            f"run/{host}/smi.csv", "\n".join(["timestamp, index, power.draw [W]", *rows, ""])
        )
    check_usage_round_trip(tool, "run", "--log-timezone", "+01:00", "--log-device", "0=1")
    assert "does not overlap" in tool.run("export", "run", "-o", "unfit.json").stderr
    assert [row["energy_j"] for row in tool.rows("ranges", "unfit.json")] == [None, None]


def test_ranges_without_gpu_work_keep_the_energy_of_the_only_gpu(tool):
    write_timeline(tool.folder / "run" / "a.json", "base 1700000000000000000\nrange r 1..900000")
    rows = [f"2023/11/14 22:13:{second}.000, {second} W" for second in range(18, 23)]
    tool.write("run/smi.csv", "\n".join(["timestamp, power.draw [W]", *rows, ""]))
    check_usage_round_trip(tool, "run")
    worker = """base 1700000000000000000\nrange w 1..500000 pid=7
        call launch 2..3 id=1 pid=7\nkernel k 4..400000 id=1 pid=7"""
    write_timeline(tool.folder / "run" / "0.json", worker)
    tool.run("export", "run", "-o", "both.json")
    tool.run("export", "both.json", "-o", "again.json")
    for path in ("run", "both.json", "again.json"):
        energies = {row["name"]: round(row["energy_j"]) for row in tool.rows("ranges", path)}
        assert energies == {"r": 18, "w": 10}


def test_ranges_keep_the_usage_that_a_recording_sampled(recorder):
    recorder.use_stand_ins("cupti", "nvml")
    recorder.record("sleep:350 repeat:3 push:step kernel:k:1000 sleep:450 pop ] sync")
    check_usage_round_trip(recorder, "run")
    assert (
        answers(recorder, "devices", "once.json")["rows"]
        == (answers(recorder, "devices", "run")["rows"])
    )


def test_a_broken_trace_is_repaired_but_cannot_pass_a_gate(tool):
    text = trace_text("op 'say hi' 1..9\nkernel k 2..3\nkernel lost 4..5")
    tool.write("a.json", text.replace("say hi", 'say "hi"')[:-30])
    tool.run("export", "a.json", "-o", "b.json")
    events = exported(tool, "b.json")
    assert [event["name"] for event in events if event["ph"] == "X"] == ['say "hi"', "k"]
    assert note_kinds(tool.json("b.json")) == ["lossy_source"]
    assert "refuses" in tool.run("diff", "b.json", "b.json", "--fail-above", "5%", status=1).stderr


def test_only_allowed_metadata_is_written(tool):
    text = trace_text("kernel k 1..2 token=hunter2")
    path = tool.write("a.json", '{"host_name": "hunter2", ' + text[1:])
    for command, name in [("export", "b.json"), ("export", "b.sqlite"), ("report", "b.html")]:
        tool.run(command, path, "-o", name)
        written = (tool.folder / name).read_bytes()
        assert b"hunter2" not in written and os.fsencode(tool.folder) not in written


def test_an_export_beside_its_sources_is_not_counted_twice(tool):
    write_timeline(tool.folder / "run" / "a.json", "kernel k 1..2")
    tool.run("export", "run", "-o", "run/all.json.gz")
    result = tool.json("kernels", "run")
    assert (result["rows"][0]["count"], note_kinds(result)) == (1, ["derived"])


def test_an_export_beside_its_sources_can_be_made_anew_but_no_other_input(tool):
    path = write_timeline(tool.folder / "run" / "a.json", "kernel k 1..2\nkernel late 8..9")
    tool.write("run/a.json.gz", gzip.compress(path.read_bytes()))
    for selection in (["--to", "5us"], [], []):
        tool.run("export", "run", *selection, "-o", "run/all.json")
    assert len(tool.rows("kernels", "run/all.json")) == 2
    for output in ("run/a.json", "run/a.json.gz"):
        tool.run("export", "run", "-o", output, status=2)
    tool.run("export", "run", "run/all.json", "-o", "run/all.json", status=2)
    tool.run("kernels", "run", "-o", "run/all.json", status=2)
    for source in (tool.folder / "run").glob("a.*"):
        source.unlink()
    tool.run("export", "run", "-o", "run/all.json", status=2)


def test_what_export_refuses(tool):
    path = write_timeline(tool.folder / "a.json", "kernel k 1..2")
    assert "is an input" in tool.run("export", path, "-o", path, status=2).stderr
    assert ".sqlite or .folded" in tool.run("export", path, "-o", "a.csv", status=2).stderr
    assert "no option --top" in tool.run("export", path, "--top", 1, status=2).stderr
    head = "Time (%),Total Time (ns),Instances,Avg (ns),Min (ns),Max (ns),Name"
    tool.write("a.csv", head + "\n100.0,20,2,10.0,10,10,k\n")
    assert "no timeline" in tool.run("export", "a.csv", status=1).stderr
    terminal, other_end = pty.openpty()
    assert "name it with -o" in tool.run("export", path, stdout=other_end, status=2).stderr
    os.close(terminal)
    os.close(other_end)


@pytest.mark.parametrize("pattern", ["kineto/*.json*", "kineto/dlrm_8rank", "nsys/*.sqlite"])
def test_real_profiles_read_back_the_same(tool, corpus, pattern):
    paths = sorted(corpus.glob(pattern))
    assert paths
    for path in paths:
        check_round_trip(tool, path, ["summary", "kernels", "ranges"])
        if (tool.folder / "out.json").stat().st_size < 4e6:
            check_for_viewers(all_events(tool, path))


def test_a_recording_keeps_its_tasks_and_samples(recorder):
    recorder.record("task:a task:a sleep:300 task-done:1 task-done:0")
    check_round_trip(recorder, "run", ["ranges --show name,count,total_ns,self_ns"])
    query = "SELECT DISTINCT device, metric FROM samples ORDER BY 2"
    assert recorder.rows("sql", query, "out.json") == recorder.rows("sql", query, "run") != []
