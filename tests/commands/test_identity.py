"""Which files are one capture, one run and one rank, and whom the collectives blame."""

import gzip
import io
import json
import random
import tarfile
import zipfile

import pytest

BASE = 1767225600 * 10**9
HOUR = 3600 * 10**6  # all times here are microseconds
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def event(category, name, pid, start, end, **args):
    row = (args["device"], 7) if category == "kernel" else (pid, pid)
    fields = {"ph": "X", "cat": category, "name": name, "pid": row[0], "tid": row[1]}
    return {**fields, "ts": start, "dur": end - start, "args": args}


def job(work=(1000, 1000), start=0, steps=range(12), seed=0, late=None, kernel=ALL_REDUCE, pid=100):
    """Each rank's steps: compute, and then a collective that ends 100 us after the last arrives."""
    noise = random.Random(seed)
    ranks = [[] for _ in work]
    time = 1000 + start
    for step in steps:
        common = noise.randrange(600)
        ready = [time + 20 + length + common + noise.randrange(5) for length in work]
        if late and step == steps[0]:
            ready = [moment + delay for moment, delay in zip(ready, late)]
        end = max(ready) + 100
        for rank, events in enumerate(ranks):
            begin = time + (late[rank] if late and step == steps[0] else 0)
            own, first = pid + rank, {"correlation": 2 * step + 1}
            second = {"correlation": 2 * step + 2}
            events.append(
                [
                    event("user_annotation", f"ProfilerStep#{step}", own, begin, end),
                    event("cuda_runtime", "cudaLaunchKernel", own, begin + 1, begin + 5, **first),
                    event("cuda_runtime", "cudaLaunchKernel", own, begin + 6, begin + 9, **second),
                    event("kernel", "gemm", own, begin + 20, ready[rank], device=rank, **first),
                    event("kernel", kernel, own, ready[rank], end, device=rank, **second),
                ]
            )
        time = end + 10
    return ranks


def trace(steps, rank, world=2, skew=0, numbered=True, **header):
    events = [{**e, "ts": e["ts"] + skew} for step in steps for e in step]
    events = [e for e in events if numbered or e["cat"] != "user_annotation"]
    if rank is not None:
        header["distributedInfo"] = {"rank": rank, "world_size": world}
    return {**header, "traceEvents": events, "baseTimeNanoseconds": BASE}


def write(tool, pattern, ranks, **options):
    for rank, steps in enumerate(ranks):
        tool.write(pattern.format(rank), json.dumps(trace(steps, rank, len(ranks), **options)))


def stragglers(tool, *inputs):
    found = tool.rows("findings", *inputs)
    return [(row["run"], row["rank"]) for row in found if row["kind"] == "straggler"]


def notes(tool, *arguments):
    return {note["kind"]: note["message"] for note in tool.json(*arguments)["notes"]}


def windows(tool, *inputs):
    return sorted((row["run"], row["window"], row["rank"]) for row in tool.rows("summary", *inputs))


def kernel_count(tool, *inputs):
    counts = {
        sum(row["count"] for row in tool.rows("kernels", *inputs)),
        sum(row["gpu_ops"] for row in tool.rows("summary", *inputs)),
        len(tool.rows("events", *inputs)),
        tool.rows("sql", "SELECT count(*) n FROM gpu_ops", *inputs)[0]["n"],
    }
    assert len(counts) == 1
    return counts.pop()


TWO_RUNS = [(1, 1, 0), (1, 1, 1), (2, 1, 0), (2, 1, 1)]


@pytest.mark.parametrize("later", [24 * HOUR, 10**6, 3000])
def test_runs_are_told_apart_by_their_clocks(tool, later):
    """The last pair of runs overlap in time, as those of a sweep do."""
    first, second = job((1000, 1000)), job((3000, 3000), start=later, seed=1)
    for name, steps, rank in zip("abcd", (first[0], second[1], second[0], first[1]), (0, 1, 0, 1)):
        tool.write(f"all/{name}.json", json.dumps(trace(steps, rank)))
    assert {r["file"]: r["run"] for r in tool.rows("ranks", "all")} == {
        "a.json": 1,
        "d.json": 1,
        "b.json": 2,
        "c.json": 2,
    }
    assert stragglers(tool, "all") == []
    assert notes(tool, "summary", "all")["several_runs"].endswith("they are 2 runs")


def test_each_run_has_its_own_findings(tool):
    write(tool, "all/a{}.json", job((1000, 2000)))
    write(tool, "all/b{}.json", job((2500, 1000), start=HOUR))
    assert stragglers(tool, "all") == [(2, 0), (1, 1)]
    assert "Rank 0 in run 2 (b0.json) came last" in tool.run("findings", "all").stdout


@pytest.mark.parametrize("numbered", [True, False])
def test_a_process_that_is_profiled_twice_is_one_run(tool, numbered):
    write(tool, "all/{}.a.json", job(start=HOUR, steps=range(100, 112)), numbered=numbered)
    write(tool, "all/{}.b.json", job(), numbered=numbered)
    assert windows(tool, "all") == [(1, 1, 0), (1, 1, 1), (1, 2, 0), (1, 2, 1)]
    assert tool.json("summary", "all")["job"][0]["gpus"] == 2
    assert "on 2 GPUs, profiled twice" in tool.run("all").stdout


def test_runs_and_windows_survive_an_export(tool):
    write(tool, "all/a{}.json", job((1000, 2000)))
    write(tool, "all/b{}.json", job((1000, 2000), start=HOUR, steps=range(50, 62)))
    write(tool, "all/c{}.json", job((2500, 1000), start=2 * HOUR))
    tool.run("export", "all", "-o", "once.json")
    tool.run("export", "once.json", "-o", "twice.json")
    assert len(windows(tool, "all")) == 6
    for name in ("once.json", "twice.json"):
        assert windows(tool, name) == windows(tool, "all")
        assert stragglers(tool, name) == [(2, 0), (1, 1)]
        assert "in 3 runs against" in tool.run("diff", name, "all").stdout


@pytest.mark.parametrize(
    ("later", "header"), [(24 * HOUR, {}), (10**6, {}), (10**6, {"host_name": "one"})]
)
def test_ranks_of_different_runs_are_not_matched(tool, later, header):
    tool.write("all/0.json", json.dumps(trace(job((900, 3000))[0], 0, **header)))
    tool.write("all/1.json", json.dumps(trace(job((3000, 3000), later, seed=1)[1], 1, **header)))
    assert {row["matched"] for row in tool.rows("ranks", "all")} == {0}
    assert stragglers(tool, "all") == []


@pytest.mark.parametrize("skew", [0, 700, -2500, 9000, 5 * 10**6])
@pytest.mark.parametrize("numbered", [True, False])
def test_the_clocks_of_hosts_need_not_agree(tool, skew, numbered):
    for rank, steps in enumerate(job((1000, 2000))):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, rank, 2, rank * skew, numbered)))
    late = tool.rows("ranks", "all")[1]
    assert (late["matched"], late["last_arrivals"]) == (12, 12)
    assert stragglers(tool, "all") == [(1, 1)]


@pytest.mark.parametrize(("skew", "numbered"), [(0, False), (2500, False), (10**6, True)])
@pytest.mark.parametrize("end", [12, 9])
def test_collectives_are_matched_where_the_windows_overlap(tool, skew, numbered, end):
    first, second = job((1000, 2000))
    tool.write("all/0.json", json.dumps(trace(first[:end], 0, 2, 0, numbered)))
    tool.write("all/1.json", json.dumps(trace(second[3:], 1, 2, skew, numbered)))
    late = tool.rows("ranks", "all")[1]
    assert late["matched"] == late["last_arrivals"] == end - 3
    assert late["delay_caused_ns"] == pytest.approx((end - 3) * 10**6, rel=0.01)


@pytest.mark.parametrize(
    "late", [(0, 2 * 10**6), (0, 4000), (0, 500000, 2000000, 2003000), (0, 0, 10**6, 10**6)]
)
def test_a_profiler_that_starts_late_makes_no_straggler(tool, late):
    write(tool, "all/{}.json", job([5000] * len(late), steps=range(3), late=late))
    assert tool.rows("findings", "all") == []


def test_waiting_for_a_trace_to_be_written_is_not_communication(tool):
    first, second = job((5000, 5000))
    first[-1][-1]["dur"] += 10**6
    write(tool, "all/{}.json", [first, second[:-1]])
    assert tool.rows("findings", "all") == []


def test_the_root_of_a_broadcast_is_not_late(tool):
    write(tool, "all/{}.json", job((1000, 3000), kernel="ncclDevKernel_Broadcast_RING_LL"))
    assert {row["last_arrivals"] for row in tool.rows("ranks", "all")} == {None}
    assert stragglers(tool, "all") == []


def test_missing_ranks_are_named_and_not_blamed_on_others(tool):
    write(tool, "whole/{}.json", job((1000, 1500, 1000, 6000)))
    some = ["whole/0.json", "whole/1.json"]
    for command in ("check", "findings", "summary", "ranks"):
        assert "only ranks 0-1 of a world of 4" in notes(tool, command, *some)["missing_ranks"]
        assert "missing_ranks" not in notes(tool, command, "whole")
    assert stragglers(tool, *some) == []
    assert stragglers(tool, "whole/0.json", "whole/3.json") == [(1, 3)]
    gate = ("diff", "--base", "whole", *some, "--fail-above", "5%")
    assert "has ranks 0-3, and the new side has ranks 0-1" in tool.run(*gate, status=1).stderr
    tool.run(*gate, "--rank", "0")


def test_a_gate_refuses_a_run_that_lacks_a_rank(tool):
    write(tool, "all/a{}.json", job())
    tool.write("all/b0.json", json.dumps(trace(job(start=HOUR)[0], 0)))
    assert "another has rank 0" in tool.run("diff", "all", "all", "--fail-above=5%", status=1).stderr


def test_a_rank_may_be_written_as_a_real(tool):
    tool.write("a.json", json.dumps(trace(job()[1], 1.0, 2.0)))
    assert "only rank 1 of a world of 2" in notes(tool, "a.json")["missing_ranks"]


def test_processes_without_ranks_go_by_pid_and_device(tool):
    for rank, steps in enumerate(job((1000, 2000))):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, None)))
    assert [(row["pid"], row["device"]) for row in tool.rows("ranks", "all")] == [(100, 0), (101, 1)]
    assert "Process 101 on GPU 1 came last" in tool.run("findings", "all").stdout


def test_the_gpus_of_one_process_are_its_ranks(tool):
    first, second = job((1000, 2000))
    kernels = [[e for e in step if e["cat"] == "kernel"] for step in first + second]
    tool.write("a.json", json.dumps(trace(kernels, None)))
    assert [(r["device"], r["last_arrivals"]) for r in tool.rows("ranks", "a.json")] == [
        (1, 12),
        (0, 0),
    ]
    assert "straggler: GPU 1 came last" in tool.run("findings", "a.json").stdout


COPIES = {
    "the same bytes": lambda document: json.dumps(document),
    "packed": lambda document: gzip.compress(json.dumps(document).encode()),
    "indented and sorted": lambda document: json.dumps(document, indent=1, sort_keys=True),
    "only its events": lambda document: json.dumps(document["traceEvents"][::-1]),
    "cut short": lambda document: json.dumps(document)[:5000],
    "cut before its first kernel": lambda document: json.dumps(document)[:550],
    "trimmed": lambda document: json.dumps({**document, "traceEvents": document["traceEvents"][10:]}),
}


@pytest.mark.parametrize("name", ["0 (copy).json", "!"])
@pytest.mark.parametrize("how", COPIES)
def test_a_copy_counts_once(tool, how, name):
    ranks = job((1000, 2000))
    write(tool, "all/{}.json", ranks)
    tool.write(f"all/{name}", COPIES[how](trace(ranks[0], 0)))
    assert kernel_count(tool, "all") == 48
    assert [row["count"] for row in tool.rows("ranges", "all")] == [24]
    assert windows(tool, "all") == [(1, 1, 0), (1, 1, 1)]
    assert "derived" in notes(tool, "summary", "all")


def test_equal_timings_are_not_copies(tool):
    steps = job()[0]
    tool.write("all/a.json", json.dumps(trace(steps, 0)))
    tool.write("all/other rank.json", json.dumps(trace(steps, 1)))
    tool.write("all/other time.json", json.dumps(trace(steps, 0, skew=HOUR)))
    tool.write("all/other pid.json", json.dumps(trace(job(pid=7)[0], 0)))
    assert kernel_count(tool, "all") == 4 * 24


def test_a_copy_of_a_trace_without_gpu_work_counts_once(tool):
    document = trace([step[:1] for step in job()[0]], None)
    tool.write("all/a.json", json.dumps(document))
    tool.write("all/b.json", json.dumps(document, indent=2))
    assert [row["count"] for row in tool.rows("ranges", "all")] == [12]
    assert len(tool.rows("ranges", "all", "--each")) == 12


def merged(ranks, members):
    events = [
        {**e, "pid": f"[TP{rank:02}] {e['pid']}"} for rank in members for s in ranks[rank] for e in s
    ]
    return json.dumps({"traceEvents": events})


@pytest.mark.parametrize("sources", [[0, 1, 2], [1]])
def test_a_merged_trace_counts_once_beside_its_sources(tool, sources):
    ranks = job((1000, 2000, 1000))
    tool.write("all/merged.json", merged(ranks, range(3)))
    for rank in sources:
        tool.write(f"all/{rank}.json", json.dumps(trace(ranks[rank], rank, 3)))
    assert kernel_count(tool, "all") == 72
    assert stragglers(tool, "all") == [(1, 1)]


def test_files_that_share_only_some_work_are_refused(tool):
    ranks = job((1000, 2000, 1000))
    tool.write("merged/a.json", merged(ranks, [0, 1]))
    tool.write("merged/b.json", merged(ranks, [1, 2]))
    tool.write("trimmed/a.json", json.dumps(trace(ranks[0][:9], 0)))
    tool.write("trimmed/b.json", json.dumps(trace(ranks[0][3:], 0)))
    for folder in ("merged", "trimmed"):
        assert "share some of their GPU work" in tool.run("kernels", folder, status=1).stderr


@pytest.mark.parametrize("selection", [[], ["--from", "5ms", "--to", "9ms"]])
def test_an_export_counts_once_beside_sources_that_were_saved_again(tool, selection):
    ranks = job((1000, 2000))
    write(tool, "all/{}.json", ranks)
    tool.run("export", "all", *selection, "-o", "all/job.json")
    write(tool, "all/{}.json", ranks, schemaVersion=1)
    assert kernel_count(tool, "all") == 48


SUMMARY = """==7== Profiling result:
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,ms,ms,ms,
"GPU activities",100.000000,4.000000,4,1.000000,1.000000,1.000000,"k"
"""


def test_a_copy_of_totals_counts_once_except_as_a_file(tool):
    tool.write("all/a.csv", SUMMARY)
    tool.write("all/backup/a.csv.gz", gzip.compress(SUMMARY.encode()))
    assert [row["count"] for row in tool.rows("kernels", "all")] == [4]
    assert len(tool.rows("check", "all")) == 2


@pytest.mark.parametrize(
    ("name", "mode", "command"),
    [
        ("backup.tar.gz", "w:gz", "tar -xf all/backup.tar.gz"),
        ("my backup.csv", "w", "tar -xf 'all/my backup.csv'"),
        ("backup.tar.xz", "w:xz", "unxz -k all/backup.tar.xz"),
        ("backup.zip", None, "unzip all/backup.zip"),
    ],
)
def test_an_archive_is_named_and_not_read(tool, name, mode, command):
    path = tool.write("all/a.csv", SUMMARY)
    packed = io.BytesIO()
    if mode:
        with tarfile.open(fileobj=packed, mode=mode) as archive:
            archive.add(path, "a.csv")
            archive.add(path, "b.csv")
    else:
        with zipfile.ZipFile(packed, "w") as archive:
            archive.write(path, "a.csv")
    tool.write(f"all/{name}", packed.getvalue())
    assert [row["count"] for row in tool.rows("kernels", "all")] == [4]
    assert notes(tool, "kernels", "all")["passed_over"].endswith(command)
    assert command in tool.run("kernels", f"all/{name}", status=1).stderr


@pytest.mark.parametrize("error", [0, 300, -300])
def test_a_trace_taken_inside_a_recording_takes_over_its_ranges(recorder, error):
    recorder.record("push:all repeat:6 push:step sleep:2 pop push:nvtx pop ] pop")
    recorder.run("export", "run", "-o", "export.json")
    exported = json.loads((recorder.folder / "export.json").read_text())
    pid = recorder.rows("ranges", "run", "--each")[0]["pid"]
    events = []
    for step in [e for e in exported["traceEvents"] if e["name"] == "step"][2:5]:
        start = round(step["ts"]) + error
        events += [
            event("user_annotation", "step", pid, start, start + 2000),
            event("cuda_runtime", "cudaLaunchKernel", pid, start + 5, start + 9, correlation=start),
            event("kernel", "k", pid, start + 10, start + 90, device=0, correlation=start),
        ]
    origin = exported["baseTimeNanoseconds"]
    recorder.write("run/t.json", json.dumps({"traceEvents": events, "baseTimeNanoseconds": origin}))
    assert recorder.counts() == {"all": 1, "step": 6, "nvtx": 6}
    steps = [row for row in recorder.rows("ranges", "run", "--each") if row["name"] == "step"]
    steps.sort(key=lambda row: row["start_ns"])
    assert [row["gpu_ops"] for row in steps] == [0, 0, 1, 1, 1, 0]
    assert recorder.notes()["traced_ranges"]["count"] == 3


def test_workers_and_cached_runs_count_a_copy_once(python):
    ranks = job((1000, 2000))
    write(python, "all/{}.json", ranks)
    python.write("all/copy.json", json.dumps(trace(ranks[0], 0), indent=1))
    source = """
        from concurrent.futures import ThreadPoolExecutor
        for executor in (None, ThreadPoolExecutor(2)):
            run = gputally.load("all", executor=executor)
            for window in ({}, {"to": "1s"}, {}):
                assert sum(run.kernels(**window)["count"]) == 48
                assert run.ranks(**window)["last_arrivals"] == [0, 12]
    """
    python.script(source)
