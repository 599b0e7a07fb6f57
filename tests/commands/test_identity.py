"""Which files are one capture, one run and one rank, and whom the collectives blame."""

import contextlib
import gzip
import io
import json
import random
import sqlite3
import tarfile
import zipfile

import pytest

BASE = 1767225600 * 10**9
HOUR = 3600 * 10**6  # all times here are microseconds
STEPS = range(12)
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def event(category, name, pid, start, end, **args):
    row = (args["device"], 7) if category == "kernel" else (pid, pid)
    fields = {"ph": "X", "cat": category, "name": name, "pid": row[0], "tid": row[1]}
    return {**fields, "ts": start, "dur": end - start, "args": args}


def job(work=(1000, 1000), start=0, steps=STEPS, seed=0, late=None, kernel=ALL_REDUCE, pid=100):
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


def test_a_profiler_that_starts_late_hides_no_straggler(tool):
    write(tool, "all/{}.json", job((5000, 7000, 5000, 5000), late=(0, 0, 0, 2 * 10**6)))
    assert stragglers(tool, "all") == [(1, 1)]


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
    assert (
        "another has rank 0" in tool.run("diff", "all", "all", "--fail-above=5%", status=1).stderr
    )


def test_a_rank_may_be_written_as_a_real(tool):
    tool.write("a.json", json.dumps(trace(job()[1], 1.0, 2.0)))
    assert "only rank 1 of a world of 2" in notes(tool, "a.json")["missing_ranks"]


def test_processes_without_ranks_go_by_pid_and_device(tool):
    for rank, steps in enumerate(job((1000, 2000))):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, None)))
    assert [(row["pid"], row["device"]) for row in tool.rows("ranks", "all")] == [
        (100, 0),
        (101, 1),
    ]
    assert "Process 101 on GPU 1 came last" in tool.run("findings", "all").stdout


def pods(ranks):
    """Gives every rank pid 1 and GPU 0."""

    def in_pod(e):
        if e["cat"] == "kernel":
            return {**e, "pid": 0, "args": {**e["args"], "device": 0}}
        return {**e, "pid": 1, "tid": 1}

    return [[[in_pod(e) for e in step] for step in steps] for steps in ranks]


@pytest.mark.parametrize(("kernel", "runs"), [(ALL_REDUCE, [1, 1]), ("relu", [1, 2])])
def test_pods_with_one_pid_are_one_run_if_they_communicate(tool, kernel, runs):
    for rank, steps in enumerate(pods(job((1000, 2000), kernel=kernel))):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, None)))
    assert [run for run, _, _ in windows(tool, "all")] == runs


def test_a_straggler_among_pods_with_one_pid_is_named_by_its_file(tool):
    for rank, steps in enumerate(pods(job((1000, 2000)))):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, None)))
    assert "Process 1 on GPU 0 in 1.json came last" in tool.run("findings", "all").stdout


def test_a_file_without_a_rank_fills_the_place_of_a_missing_one(tool):
    for rank, steps in enumerate(job((1000, 2000, 1000))):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, None if rank == 1 else rank, 3)))
    assert stragglers(tool, "all") == [(1, None)]
    assert notes(tool, "ranks", "all") == {}


def test_a_short_process_does_not_split_its_job(tool):
    first, second = job((1000, 2000))
    tool.write("all/0.json", json.dumps(trace(first, None)))
    tool.write("all/1.json", json.dumps(trace(second[4:], None)))
    loader = job((50,), start=500, steps=[0], kernel="decode", pid=7)[0]
    tool.write("all/loader.json", json.dumps(trace(loader, None)))
    assert windows(tool, "all") == [(1, 1, None)] * 3


@pytest.mark.parametrize(("hosts", "runs"), [("ab", [1, 1]), ("aa", [1, 2])])
def test_hosts_without_ranks_may_differ_in_their_clocks(tool, hosts, runs):
    for rank, steps in enumerate(job((1000, 2000))):
        document = trace(steps, None, skew=rank * 5 * 10**6, host_name=hosts[rank])
        tool.write(f"all/{rank}.json", json.dumps(document))
    assert [run for run, _, _ in windows(tool, "all")] == runs


def test_stages_that_follow_each_other_on_one_host_are_one_run(tool):
    for rank in range(2):
        steps = job(start=rank * 5000, steps=[0], kernel="relu")[rank]
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, rank, host_name="one")))
    assert windows(tool, "all") == [(1, 1, 0), (1, 1, 1)]


def test_windows_pair_up_in_order_under_a_skewed_clock(tool):
    for rank, steps in enumerate(job((1000, 2000), steps=range(30))):
        for first in (0, 10, 20):
            document = trace(steps[first : first + 6], rank, 2, rank * 20000, numbered=False)
            tool.write(f"all/{rank}.{first}.json", json.dumps(document))
    assert [(row["run"], row["matched"]) for row in tool.rows("ranks", "all")] == [(1, 6)] * 6


def test_each_rank_that_holds_up_a_window_is_named(tool):
    write(tool, "all/a{}.json", job((1000, 2000)))
    write(tool, "all/b{}.json", job((2500, 1000), start=HOUR, steps=range(50, 62)))
    write(tool, "all/c{}.json", job((2200, 1000), start=2 * HOUR, steps=range(90, 102)))
    assert stragglers(tool, "all") == [(1, 0), (1, 1)]


@pytest.mark.parametrize(
    ("steps", "hosts", "matched"), [(12, ("", ""), 12), (1, ("", ""), 0), (1, "ab", 1)]
)
def test_a_clock_that_is_a_minute_off_needs_proof(tool, steps, hosts, matched):
    for rank, events in enumerate(job((1000, 2000), steps=range(steps))):
        document = trace(events, rank, skew=rank * 60 * 10**6, host_name=hosts[rank])
        tool.write(f"all/{rank}.json", json.dumps(document))
    assert [row["matched"] for row in tool.rows("ranks", "all")] == [matched] * 2
    assert notes(tool, "findings", "all").get("clock_skew", "").endswith("60.0 s") == bool(matched)


def test_a_gate_refuses_ranks_of_two_runs_a_minute_apart(tool):
    write(tool, "base/{}.json", job())
    tool.write("new/0.json", json.dumps(trace(job()[0], 0)))
    tool.write("new/1.json", json.dumps(trace(job((1200, 1200), 60 * 10**6)[1], 1)))
    assert "different ranks" in tool.run("diff", "base", "new", "--fail-above=5%", status=1).stderr


def grid(work=(5000,) * 4, late=(0,) * 4, kernel=ALL_REDUCE):
    """Four ranks that meet in the pairs 0-1 and 2-3, and then in the pairs 0-2 and 1-3."""
    ranks = [[] for _ in work]
    now = [1000 + delay for delay in late]
    for pair in [(0, 1), (2, 3), (0, 2), (1, 3)] * 3:
        end = max(now[rank] + work[rank] for rank in pair) + 100
        group = {"Process Group Name": str(pair), "Group size": 2}
        for rank in pair:
            ready = now[rank] + work[rank]
            compute = event("kernel", "gemm", 0, now[rank], ready, device=rank)
            meeting = event("kernel", kernel, 0, ready, end, device=rank, **group)
            ranks[rank].append([compute, meeting])
            now[rank] = end
    return ranks


@pytest.mark.parametrize("skew", [0, 3 * 10**6])
@pytest.mark.parametrize("late", [4000, 2 * 10**6])
@pytest.mark.parametrize("kernel", [ALL_REDUCE, "ncclDevKernel_Broadcast_RING_LL"])
def test_a_late_start_is_excused_in_the_groups_that_it_reaches(tool, kernel, late, skew):
    for rank, steps in enumerate(grid(late=(0, 0, 0, late), kernel=kernel)):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, rank, 4, rank // 2 * skew)))
    assert tool.rows("findings", "all") == []


def test_a_receive_that_waits_for_a_late_trace_is_not_communication(tool):
    write(tool, "all/{}.json", grid(late=(0, 0, 0, 2 * 10**6), kernel="ncclDevKernel_SendRecv"))
    assert tool.rows("findings", "all") == []


def test_a_rank_is_not_blamed_for_its_absent_partner(tool):
    write(tool, "all/{}.json", grid((5000, 5000, 5000, 7000)))
    assert stragglers(tool, "all") == [(1, 3)]
    assert stragglers(tool, "all/0.json", "all/1.json", "all/2.json") == []


def test_ranks_that_the_user_left_out_are_not_missing(tool):
    write(tool, "all/{}.json", job((1000,) * 3))
    assert notes(tool, "ranks", "all", "--rank", "0,2") == {}


@pytest.mark.parametrize(("hosts", "count"), [("ab", 1), ("aa", 2)])
def test_an_nsight_export_names_its_host(tool, hosts, count):
    for index, host in enumerate(hosts):
        with contextlib.closing(sqlite3.connect(tool.folder / f"{index}.sqlite")) as database:
            database.executescript(f"""
                CREATE TABLE StringIds AS SELECT 1 id, 'k' value;
                CREATE TABLE TARGET_INFO_SYSTEM_ENV AS SELECT 'Hostname' name, '{host}' value;
                CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {BASE} utcEpochNs;
                CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT {10 + index} start, 900 "end",
                    0 deviceId, 7 streamId, {5 << 24} globalPid, 1 demangledName;
            """)
    assert len(set(windows(tool, "0.sqlite", "1.sqlite"))) == count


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
    "trimmed": lambda document: json.dumps(
        {**document, "traceEvents": document["traceEvents"][10:]}
    ),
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


def late_steps():
    """One rank's steps, far from the zero of PyTorch's clock."""
    return job(start=1000 * HOUR, steps=range(200))[0]


MOVED = {
    "to zero": lambda steps: json.dumps(trace(steps, 0, skew=-1000 * HOUR)),
    "by a merger": lambda steps: merged(job(steps=range(len(steps))), [0, 1]),
    "trimmed, without its header": lambda steps: json.dumps([e for s in steps[9:90] for e in s]),
}


@pytest.mark.parametrize("how", MOVED)
def test_a_copy_without_its_clock_counts_once(tool, how):
    tool.write("all/a.json", json.dumps(trace(late_steps(), 0)))
    tool.write("all/b.json", MOVED[how](late_steps()))
    assert kernel_count(tool, "all") == (800 if how == "by a merger" else 400)


def test_a_trace_at_another_time_of_day_is_no_copy(tool):
    tool.write("all/a.json", json.dumps(trace(late_steps(), 0)))
    tool.write("all/b.json", json.dumps(trace(late_steps(), 0, skew=HOUR)))
    assert kernel_count(tool, "all") == 800


@pytest.mark.parametrize("source", range(3))
def test_a_trimmed_copy_is_found_among_pods(tool, source):
    ranks = pods(job((1000, 2000, 1500)))
    for rank, steps in enumerate(ranks):
        tool.write(f"all/{rank}.json", json.dumps(trace(steps, None)))
    tool.write("all/part.json", json.dumps(trace(ranks[source][2:7], None)))
    assert kernel_count(tool, "all") == 72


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
        {**e, "pid": f"[TP{rank:02}] {e['pid']}"}
        for rank in members
        for s in ranks[rank]
        for e in s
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


def test_text_names_each_of_several_archives(tool):
    tool.write("all/a.csv", SUMMARY)
    for name in "bcd":
        tool.write(f"all/{name}.bin", b"PK\3\4" + name.encode())
    words = " ".join(tool.run("kernels", "all").stdout.split())
    assert "unpack archives with: unzip all/b.bin; unzip all/c.bin; unzip all/d.bin" in words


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
