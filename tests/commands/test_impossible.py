"""Timelines that cannot be true, made by spoiling a sound loop. All times are in microseconds."""

import sqlite3

import pytest
from support.nsys_report import Report
from support.timeline import write_timeline

START = 10**6
HOUR = 3600 * 10**6
COUNT = 20
SPAN_NS = 19_900_000
TOTAL_NS = 18_000_000

either_format = pytest.mark.parametrize("name", ["a.json", "a.sqlite"])


def loop(*, count=COUNT, lost=(), moved=None, lasting=None, call="cudaLaunchKernel", **keys):
    """Kernel i is launched at START + 1000 i, starts 10 later and lasts 900."""
    first = keys.pop("first", 1)
    queued = keys.pop("queued", False)
    where = " ".join(f"{key}={value}" for key, value in keys.items())
    lines = []
    for i in range(count):
        launch = START + (10 if queued else 1000) * i
        start = START + (900 if queued else 1000) * i + 10 + (moved or {}).get(i, 0)
        end = start + (lasting or {}).get(i, 900)
        if call:
            lines.append(f"call {call} {launch}..{launch + 5} id={first + i} {where}")
        if i not in lost:
            lines.append(f"kernel gemm {start}..{end} id={first + i} {where}")
    return "\n".join(lines) + "\n"


def call_at(name, start, end=None):
    return f"call {name} {START + start}..{START + (end or start + 1)}\n"


def notes_of(result):
    return {note["kind"]: note["count"] for note in result["notes"]}


def summarise(tool, name, text):
    """The span, total and notes, once `kernels` and an export are seen to agree with `summary`."""
    write_timeline(tool.folder / name, text)
    summary = tool.json("summary", name)
    total = sum(row["total_ns"] for row in summary["kernels"])
    assert sum(row["total_ns"] for row in tool.json("kernels", name)["rows"]) == total
    tool.run("export", name, "-o", "exported.json")
    again = tool.json("summary", "exported.json")
    assert again["kernels"] == summary["kernels"]
    assert again["job"] == summary["job"]
    assert [row["kind"] for row in again["findings"]] == [r["kind"] for r in summary["findings"]]
    assert notes_of(again).get("lost_kernels") == notes_of(summary).get("lost_kernels")
    return max(row["span_ns"] for row in summary["rows"]), total, notes_of(summary)


@either_format
@pytest.mark.parametrize("call", ["hipLaunchKernel", None])
@pytest.mark.parametrize(
    ("lasting", "added"),
    [
        ({5: 3 * 10**6}, 100),
        ({5: 8000}, 100),
        ({0: HOUR}, 100),
        ({3: 3 * 10**6, 4: 4 * 10**6, 9: 10**6, 12: 10**5}, 400),
        ({18: 3 * 10**6}, 100),
    ],
    ids=["one", "ends_inside", "first", "several", "covers_one"],
)
def test_overlong_kernels_are_ended(tool, name, call, lasting, added):
    assert summarise(tool, name, loop(lasting=lasting, call=call)) == (
        SPAN_NS,
        TOTAL_NS + 1000 * added,
        {"overlong_duration": len(lasting)},
    )


def rename(text, index, name):
    """Gives kernel `index` of a loop a name of its own."""
    return text.replace(
        f"gemm {START + 1000 * index + 10}..", f"{name} {START + 1000 * index + 10}.."
    )


@either_format
def test_a_few_overlong_kernels_are_no_habit(tool, name):
    text = loop(count=100, lasting=dict.fromkeys([10, 40, 70], 8000))
    assert summarise(tool, name, text)[1:] == (90_300_000, {"overlong_duration": 3})


@either_format
def test_an_overlong_kernel_without_peers_is_ended_near_the_end_of_its_stream(tool, name):
    text = rename(loop(lasting={17: 50_000}), 17, "odd")
    assert summarise(tool, name, text) == (SPAN_NS, TOTAL_NS + 100_000, {"overlong_duration": 1})


@either_format
@pytest.mark.parametrize("sync", ["cudaDeviceSynchronize", "hipStreamSynchronize"])
@pytest.mark.parametrize("duration", [50_000, 500_000, 2**32 / 1000 + 900])
def test_a_sync_disproves_the_last_kernel(tool, name, sync, duration):
    text = loop(lasting={19: duration}) + call_at(sync, 19_100, 19_920)
    assert summarise(tool, name, text) == (SPAN_NS, TOTAL_NS, {"overlong_duration": 1})


LONG_LAST = loop(lasting={19: 2 * 10**6})
SOUND_LENGTHS = {
    "no_sync": LONG_LAST,
    "an_empty_stream_was_synchronised": LONG_LAST + call_at("cudaStreamSynchronize", 19_100),
    "another_stream_was_synchronised": LONG_LAST
    + f"kernel other {START + 19_050}..{START + 19_900} stream=8\n"
    + call_at("cudaStreamSynchronize", 19_100, 19_920),
    "an_idle_gpu_was_synchronised": loop(lasting={19: 8000})
    + call_at("cudaDeviceSynchronize", 19_100),
}


@either_format
@pytest.mark.parametrize("case", SOUND_LENGTHS)
def test_a_long_last_kernel_is_sound(tool, name, case):
    span, _, notes = summarise(tool, name, SOUND_LENGTHS[case])
    assert (span, notes) == (27_000_000 if "idle" in case else 2_019_000_000, {})


@either_format
def test_a_wrap_that_reaches_beyond_all_events_is_taken_off(tool, name):
    text = loop(lasting={19: 4_295_867.296})
    assert summarise(tool, name, text) == (SPAN_NS, TOTAL_NS, {"overlong_duration": 1})


@either_format
def test_what_looks_like_a_wrap_is_kept_if_the_host_waited_that_long(tool, name):
    text = loop(lasting={19: 4_295_867}) + call_at("cudaDeviceSynchronize", 19_100, 4_314_900)
    assert summarise(tool, name, text)[1:] == (TOTAL_NS + 4_294_967_000, {"overlong_duration": 1})


@either_format
def test_a_kernel_that_habitually_covers_others_shares_only_a_stream_number(tool, name):
    others = [f"kernel reduce {START + t}..{START + t + 4500}\n" for t in range(0, 15000, 5000)]
    assert summarise(tool, name, loop() + "".join(others))[1:] == (TOTAL_NS + 13_500_000, {})


@either_format
def test_a_persistent_kernel_on_its_own_stream_is_sound(tool, name):
    text = loop() + f"kernel server {START}..{START + 3 * 10**6} stream=8\n"
    assert summarise(tool, name, text) == (3 * 10**9, TOTAL_NS + 3 * 10**9, {})


@either_format
@pytest.mark.parametrize(
    "moved",
    [
        {5: -START - 5010},
        {0: -START // 2},
        {5: 3 * HOUR},
        {19: 3 * HOUR},
        {5: 300_000},
        {4: -START // 2, 11: HOUR},
        dict.fromkeys(range(6, 19), 3 * HOUR),
        dict.fromkeys(range(1, 15), -START // 2),
    ],
    ids=["zero", "first", "hours", "last", "overtaken", "both", "most_late", "most_early"],
)
def test_stray_kernels_follow_their_launch(tool, name, moved):
    span, total, notes = summarise(tool, name, loop(moved=moved))
    assert (total, notes) == (TOTAL_NS, {"misplaced_work": len(moved)})
    assert abs(span - SPAN_NS) <= 5000
    assert tool.rows("kernels", name, "--from", "0s", "--to", "2s")[0]["count"] == COUNT


@either_format
@pytest.mark.parametrize("moved", [{5: -START - 5010}, {5: HOUR // 2}, {19: 1000 * HOUR}])
def test_stray_kernels_without_launches_follow_their_stream(tool, name, moved):
    span, total, notes = summarise(tool, name, loop(moved=moved, call=None))
    assert (total, notes) == (TOTAL_NS, {"misplaced_work": 1})
    assert abs(span - SPAN_NS) <= 100_000


@either_format
@pytest.mark.parametrize(("call", "pause"), [(None, 2 * HOUR), ("cudaLaunchKernel", 48 * HOUR)])
def test_a_long_pause_is_sound(tool, name, call, pause):
    last = START + pause
    text = loop(call=call) + f"kernel gemm {last}..{last + 910} id=99\n"
    text += f"call {call} {last - 10}..{last - 5} id=99\n" if call else ""
    assert summarise(tool, name, text) == (1000 * pause + 900_000, TOTAL_NS + 910_000, {})


@either_format
@pytest.mark.parametrize("step", [50_000, 500_000])
@pytest.mark.parametrize("first", [10, 19])
def test_work_after_the_sync_that_waited_for_it_follows_its_launch(tool, name, first, step):
    text = loop(moved=dict.fromkeys(range(first, COUNT), step))
    text += call_at("cudaDeviceSynchronize", 19_100, 19_920)
    notes = {"misplaced_work": COUNT - first}
    assert summarise(tool, name, text) == (SPAN_NS - 5000, TOTAL_NS, notes)


@either_format
@pytest.mark.parametrize(("index", "lead"), [(5, START + 5010), (0, 500_000), (0, 50_000)])
def test_a_kernel_that_lost_only_its_start_keeps_its_end(tool, name, index, lead):
    text = loop(moved={index: -lead}, lasting={index: lead + 900})
    span = SPAN_NS if index else SPAN_NS + 5000
    assert summarise(tool, name, text) == (span, TOTAL_NS + 5000, {"misplaced_work": 1})


@either_format
def test_a_lost_start_that_is_not_repaired_is_said_to_be_kept(tool, name):
    write_timeline(tool.folder / name, loop(moved={0: -2000}, lasting={0: 2900}))
    assert "is kept as it is" in " ".join(tool.run("summary", name).stdout.split())


@either_format
@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize("offset", [-START // 2, -3000, 3 * HOUR, 50_000])
def test_an_offset_clock_is_set_by_the_launches(tool, name, offset, queued):
    text = loop(moved=dict.fromkeys(range(COUNT), offset), queued=queued)
    if offset == 50_000:
        text += call_at("cudaDeviceSynchronize", 19_100, 19_920)
    span = TOTAL_NS if queued else SPAN_NS
    assert summarise(tool, name, text) == (span, TOTAL_NS, {"misplaced_work": COUNT})
    assert tool.rows("events", name)[0]["launch_latency_ns"] == 0
    assert {row["cause"] for row in tool.rows("gaps", name)} == (set() if queued else {"host"})


@either_format
def test_drift_is_noted_and_leaves_the_causes_of_its_gaps_unknown(tool, name):
    write_timeline(tool.folder / name, loop(moved={i: -90 * i for i in range(COUNT)}))
    result = tool.json("gaps", name, "--by", "cause")
    assert {row["cause"]: row["count"] for row in result["rows"]} == {"host": 11, "unknown": 8}
    assert notes_of(result) == {"misplaced_work": 8}


@either_format
def test_a_deep_queue_is_sound(tool, name):
    slow = {i: i * (60 * 10**6 - 900) for i in range(COUNT)}
    text = loop(queued=True, moved=slow, lasting=dict.fromkeys(range(COUNT), 60 * 10**6))
    assert summarise(tool, name, text) == (1200 * 10**9, 1200 * 10**9, {})


@either_format
def test_a_stream_that_waits_on_an_idle_gpu_is_sound(tool, name):
    text = loop(moved=dict.fromkeys(range(10, COUNT), 5 * 10**6))
    text += call_at("cudaDeviceSynchronize", 19_100, 5 * 10**6 + 19_920)
    assert summarise(tool, name, text) == (SPAN_NS + 5 * 10**9, TOTAL_NS, {})


LOSSES = {
    "middle": (loop(lost=range(2, 18)), 16),
    "start": (loop(lost=range(8)), 8),
    "end": (loop(lost=range(4, 20)), 16),
    "second_half": (loop(lost=range(10, 20)), 10),
    "before_a_graph_launch": (
        loop(lost=range(4, 20))
        + f"call cudaGraphLaunch {START + 20_000}..{START + 20_005} id=99\n"
        + f"kernel node {START + 20_010}..{START + 20_900} id=99\n",
        16,
    ),
    "end_before_a_sync": (loop(lost=[18, 19]) + call_at("cudaDeviceSynchronize", 19_100), 2),
    "scattered": (loop(lost=[3, 9, 12], call="cuLaunchKernelEx"), 3),
    "a_graph": (loop(lost=[7], call="hipGraphLaunch"), 1),
    "a_stream": (loop() + loop(lost=range(10), first=100, stream=8, tid=101), 10),
    "a_process": (loop() + loop(lost=range(20), first=100, pid=101, device=1), 20),
    "after_a_capture": (
        loop(lost=[1, 2, 10, 11, 12])
        + call_at("cudaStreamBeginCapture", 900)
        + call_at("cudaStreamEndCapture", 2100),
        3,
    ),
}


@either_format
@pytest.mark.parametrize("loss", LOSSES)
def test_lost_kernels_are_noted_and_withhold_verdicts(tool, name, loss):
    text, count = LOSSES[loss]
    assert summarise(tool, name, text)[2] == {"lost_kernels": count}
    assert "launches have no kernel" in tool.run("check", name, status=3).stdout
    for command in (["kernels"], ["copies"], ["sql", "select count(*) from gpu_ops"]):
        assert notes_of(tool.json(*command, name)) == {"lost_kernels": count}
    assert tool.json("findings", name)["rows"] == []
    for path in (name, "exported.json"):
        refusal = tool.run("diff", path, path, "--fail-above", "5%", status=1).stderr
        assert "work is missing" in refusal


@pytest.mark.parametrize(
    "name", ["vllm_decode_capture.json.gz", "h100_offload_2gpu.sqlite", "all_to_all_2gpu.sqlite"]
)
def test_real_captures_and_queues_have_lost_nothing(tool, corpus, name):
    assert tool.rows("check", corpus / "verdicts" / name)[0]["status"] == "ok"


@either_format
def test_only_the_process_that_lost_work_goes_without_advice(tool, name):
    brief = dict.fromkeys(range(COUNT), 100)
    text = loop(lost=range(2, 18)) + loop(lasting=brief, first=100, pid=101, tid=101, device=1)
    write_timeline(tool.folder / name, text)
    assert [(r["kind"], r["device"]) for r in tool.rows("findings", name)] == [("host_bound", 1)]
    causes = {(r["device"], r["cause"]) for r in tool.rows("gaps", name, "--by", "device,cause")}
    assert causes == {(0, "unknown"), (1, "host")}


BEGIN = call_at("hipStreamBeginCapture", 1500)
END = call_at("hipStreamEndCapture", 17_500)
SOUND = {
    "captured": loop(lost=range(2, 18)) + BEGIN + END,
    "capture_began_earlier": loop(lost=range(18)) + END,
    "capture_never_ended": loop(lost=range(2, 20)) + BEGIN,
    "capture_not_recorded": loop(lost=range(2, 18)) + call_at("cudaGraphInstantiate", 17_500),
    "one_failed": loop(lost=[7]),
    "few_among_many": loop(count=4000, lost=[7, 900, 2000]),
    "stopped_early": loop(lost=range(16, 20)),
    "queued_at_the_end": loop(lost=range(4, 20), queued=True),
    "one_queue_of_two": loop(lost=range(10, 20), queued=True)
    + loop(count=10, first=100, stream=8, tid=101),
    "empty_copies": loop(lost=range(2, 18), call="cudaMemsetAsync"),
    "host_functions": loop(lost=range(2, 18), call="cuLaunchHostFunc"),
    "driver_calls_inside": loop()
    + loop(lost=range(20), first=100, call="cuLaunchKernel").replace("5 id", "4 id"),
    "ids_do_not_match": loop(lost=range(2, 18)) + loop(call=None, first=100, stream=8),
}


@either_format
@pytest.mark.parametrize("case", SOUND)
def test_launches_that_rightly_have_no_kernel(tool, name, case):
    assert summarise(tool, name, SOUND[case])[2] == {}
    assert tool.rows("check", name)[0]["status"] == "ok"


@either_format
def test_a_profile_without_gpu_tracing_has_lost_nothing(tool, name):
    write_timeline(tool.folder / name, loop(lost=range(COUNT)))
    assert notes_of(tool.json("summary", name)) == {"no_gpu_work": 1}


def test_launches_that_say_they_failed_have_lost_nothing(tool):
    db = sqlite3.connect(write_timeline(tool.folder / "a.sqlite", loop(lost=range(2, 18))))
    db.executescript("""
        ALTER TABLE CUPTI_ACTIVITY_KIND_RUNTIME ADD returnValue DEFAULT 0;
        UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET returnValue = 701
        WHERE correlationId BETWEEN 3 AND 15""")
    db.close()
    assert notes_of(tool.json("summary", "a.sqlite")) == {"lost_kernels": 3}


@either_format
def test_totals_note_a_loss_in_one_of_two_processes_with_the_same_ids(tool, name):
    write_timeline(tool.folder / name, loop() + loop(lost=range(5, 9), pid=101, device=1))
    assert notes_of(tool.json("kernels", name)) == {"lost_kernels": 4}


def test_totals_note_a_loss_from_a_sample_of_many_calls(tool):
    db = sqlite3.connect(write_timeline(tool.folder / "a.sqlite", loop(count=1)))
    for table in ("RUNTIME", "KERNEL"):
        table = f"CUPTI_ACTIVITY_KIND_{table}"
        steps = {"start": 10**6, "end": 10**6, "correlationId": 1}
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        cells = ", ".join(f'"{c}" + i * {steps[c]}' if c in steps else f'"{c}"' for c in columns)
        db.execute(f"""
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)
            INSERT INTO {table} SELECT {cells} FROM n, {table}""")
    db.execute(f"DELETE FROM {table} WHERE correlationId BETWEEN 20001 AND 21000")
    db.commit()
    db.close()
    assert notes_of(tool.json("kernels", "a.sqlite")) == {"lost_kernels": 1000}


def test_totals_of_a_report_note_a_loss(tool):
    report = Report()
    for i in range(1, 400):
        report.call("cudaLaunchKernel", 1000 * i, 1000 * i + 5, correlation=i)
        if not 100 <= i < 300:
            report.kernel("gemm", 1000 * i + 10, 1000 * i + 900, correlation=i)
    (tool.folder / "a.nsys-rep").write_bytes(report.content(batch=70))
    assert notes_of(tool.json("kernels", "a.nsys-rep")) == {"lost_kernels": 200}


def replays(nodes, *, closes_up=False, wait="sync"):
    """Six launches of a graph of four kernels. The third and fourth have only `nodes`."""
    lines, now = [], START
    for i in range(6):
        kept = nodes if i in (2, 3) else range(4)
        places = range(len(kept)) if closes_up else kept
        length = 200 * (len(kept) if closes_up and wait != "none" else 4)
        launch = START - 100 + 10 * i if wait == "queue" else now
        lines.append(f"call cudaGraphLaunch {launch}..{launch + 5} id={i + 1}")
        for node, place in zip(kept, places):
            start = now + 10 + 200 * place
            lines.append(f"kernel k{node} {start}..{start + 200} id={i + 1}")
        if wait == "sync":
            lines.append(f"call cudaDeviceSynchronize {now + 6}..{now + length + 15}")
        now += length + 20
    return "\n".join(lines)


@either_format
@pytest.mark.parametrize("wait", ["sync", "queue"])
@pytest.mark.parametrize("nodes", [[0], [0, 3], [2, 3]])
def test_kernels_lost_from_a_graph_are_noted(tool, name, nodes, wait):
    assert summarise(tool, name, replays(nodes, wait=wait))[2] == {"lost_graph_nodes": 2}
    tool.run("check", name, status=3)
    assert "work is missing" in tool.run("diff", name, name, "--fail-above=5%", status=1).stderr


@either_format
@pytest.mark.parametrize("wait", ["sync", "queue", "none"])
@pytest.mark.parametrize("nodes", [[0], [0, 3]])
def test_a_small_graph_may_repeat_the_kernels_of_a_large_one(tool, name, nodes, wait):
    assert summarise(tool, name, replays(nodes, closes_up=True, wait=wait))[2] == {}


def copies(lost, call="cudaMemcpyAsync"):
    """A sound loop, beside which another thread asks for six copies."""
    text = loop(count=6, lost=lost, call=call, first=100, stream=8, tid=101)
    # A call for a copy is missed only if it comes after the first launch.
    kernels = loop().replace(f"{START}..", f"{START - 1}..")
    return kernels + text.replace("kernel gemm", "copy HtoD")


@either_format
def test_a_profile_that_lacks_all_its_copies_is_no_gain(tool, name):
    write_timeline(tool.folder / "whole.json", copies(lost=()))
    assert summarise(tool, name, copies(lost=range(6)))[2] == {"missing_copies": 6}
    assert tool.rows("check", name)[0]["status"] == "warning"
    for sides in (["whole.json", name], [name, "whole.json"]):
        assert "ask for copies" in tool.run("diff", *sides, "--fail-above=5%", status=1).stderr
    tool.run("diff", name, name, "--fail-above=5%")
    if name.endswith(".json"):
        assert notes_of(tool.json("copies", name)) == {"missing_copies": 6}


@pytest.mark.parametrize(
    "text",
    [
        copies(lost=[0, 2, 4]),
        copies(lost=range(6), call="hipMemcpy"),
        copies(lost=range(6)) + BEGIN + END,
    ],
    ids=["some_empty", "not_traced", "captured"],
)
def test_calls_that_rightly_have_no_copy(tool, text):
    assert notes_of(tool.json("summary", write_timeline(tool.folder / "a.json", text))) == {}


def test_work_that_an_export_left_out_is_not_lost(tool):
    write_timeline(tool.folder / "a.json", loop().replace("gemm", "other", 10))
    tool.run("export", "a.json", "--exclude", "other", "-o", "part.json")
    assert notes_of(tool.json("summary", "part.json")) == {}


def test_a_range_that_overhangs_one_of_its_name_counts_once(tool):
    write_timeline(tool.folder / "a.json", "range work 1000..11000\nrange work 1010..11005\n")
    assert tool.rows("ranges", "a.json")[0]["total_ns"] == 10**7
    assert tool.json("summary", "a.json")["ranges"][0]["total_ns"] == 10**7


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("nvprof/db/v11_mxnet.nvprof", "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL"),
        ("rocprof/v3/rocpd_results.db", "rocpd_kernel_dispatch_*"),
    ],
)
def test_totals_of_other_databases_note_a_loss(tool, corpus, name, kernels):
    (tool.folder / "a.db").write_bytes((corpus / name).read_bytes())
    db = sqlite3.connect(tool.folder / "a.db")
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB ?"
    (table,) = db.execute(query, [kernels]).fetchone()
    db.execute(f"DELETE FROM `{table}` WHERE rowid % 2")
    db.commit()
    db.close()
    lost = notes_of(tool.json("summary", "a.db"))["lost_kernels"]
    assert notes_of(tool.json("kernels", "a.db"))["lost_kernels"] == lost
