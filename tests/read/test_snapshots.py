"""Snapshots of PyTorch's allocator. Real ones are never given to `pickle`, which runs code."""

import os
import pickle
import shutil

import pytest
from support.tool import ROOT, note_kinds, pick

CAPTURES = ROOT / "tests" / "captures"
MB = 1_000_000
EPOCH_US = 1_800_000_000_000_000
TORCH = "/home/ann/venv/lib/python3.12/site-packages/torch/nn/modules/linear.py"


def stack(line, file="/home/ann/work/model.py"):
    return [
        {"name": "c10::cuda::malloc(unsigned long)", "filename": "??", "line": 0},
        {"name": "forward", "filename": TORCH, "line": 125},
        {"name": "forward", "filename": file, "line": line},
        {"name": "<module>", "filename": "/home/ann/work/train.py", "line": 1},
    ]


def block(size, state="active_allocated", frames=(), **more):
    return {"size": size, "requested_size": size, "state": state, "frames": list(frames), **more}


def segment(address, *blocks, device=0):
    size = sum(block["size"] for block in blocks)
    return {"device": device, "address": address, "total_size": size, "blocks": list(blocks)}


def entry(action, address, size, line=None, **more):
    frames = stack(line) if line else []
    return {"action": action, "addr": address, "size": size, "frames": frames, **more}


def frees(address, size):
    return [entry(action, address, size) for action in ("free_requested", "free_completed")]


def snapshot(segments, history=(), has_times=True, **more):
    for i, event in enumerate(history if has_times else ()):
        event["time_us"] = EPOCH_US + 10 * i
    return {"segments": segments, "device_traces": [list(history)], **more}


def mid_run(**more):
    """The level goes 700, 1000, 600, 1100, 800. Two blocks are older than the history."""
    return snapshot(
        [
            segment(1000, block(200, frames=stack(5)), block(100), block(400, "inactive")),
            segment(5000, block(300, "inactive"), block(500, "active_pending_free", stack(20))),
        ],
        [
            entry("segment_alloc", 5000, 800),
            entry("alloc", 5000, 300, 10),
            *frees(1300, 400),
            entry("alloc", 5300, 500, 20),
            entry("snapshot", 0, 9999),
            *frees(5000, 300),
            entry("free_requested", 5300, 500),
        ],
        **more,
    )


def write(tool, content, name="s.pickle", protocol=4):
    return tool.write(name, pickle.dumps(content, protocol))


def live(tool, *arguments):
    rows = tool.rows("memory", "--live", *arguments)
    return {row["source"]: (row["count"], row["bytes"]) for row in rows}


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_history_that_begins_in_mid_run_gets_its_starting_level(tool, protocol):
    result = tool.json("memory", write(tool, mid_run(), protocol=protocol))
    [row] = result["rows"]
    assert pick(row, "peak_bytes peak_reserved_bytes peak_time_ns") == [1100, 1500, 30_000]
    assert pick(row, "allocated_bytes reserved_bytes largest_free_bytes") == [300, 1500, 400]
    assert row["peak_source"] == ".../model.py(20): forward"
    assert note_kinds(result) == ["late_history"]


def test_what_is_live_at_the_peak_is_by_line_and_shows_no_folder(tool):
    path = write(tool, mid_run())
    assert live(tool, path) == {
        ".../model.py(20): forward": (1, 500),
        ".../model.py(10): forward": (1, 300),
        ".../model.py(5): forward": (1, 200),
        "(before profiling)": (1, 100),
    }
    tool.run("report", path, "-o", "r.html")
    page = (tool.folder / "r.html").read_text()
    assert "model.py(10)" in page
    assert "/ann/" not in page


def test_the_source_is_the_best_frame_that_a_stack_has(tool):
    node = "torch::autograd::generated::MmBackward0::apply(std::vector<at::Tensor>&&)"
    library = "/usr/lib/python3/dist-packages/timm/vit.py"
    stacks = [
        [{"name": "copy", "filename": r"C:\Py\Lib\copy.py", "line": 1}, *stack(7, r"D:\ann\m.py")],
        stack(8, library)[:3],
        [*stack(9)[:1], {"name": node, "filename": "??", "line": 0}],
    ]
    path = write(tool, [segment(0, *(block(512, frames=frames) for frames in stacks))])
    assert set(live(tool, path)) == {
        ".../m.py(7): forward",
        "timm/vit.py(8): forward",
        "MmBackward0",
    }


def test_a_script_needs_no_extension_and_a_launcher_hides_no_library(tool):
    header = {"name": "operator()", "filename": "/usr/include/c++/11/functional", "line": 3}
    launcher = {"name": "<module>", "filename": "/venv/bin/vllm", "line": 8}
    stacks = [
        [header, *stack(7, "/home/ann/bin/train")],
        [*stack(8, "/venv/site-packages/vllm/llama.py")[:3], launcher],
    ]
    path = write(tool, [segment(0, *(block(512, frames=frames) for frames in stacks))])
    assert set(live(tool, path)) == {".../train(7): forward", "vllm/llama.py(8): forward"}


def test_the_memory_gate_judges_the_peaks_of_snapshots(tool):
    for size in (100, 200):
        history = [entry("segment_alloc", 0, size), entry("alloc", 0, size)]
        write(tool, snapshot([segment(0, block(size))], history), str(size))
    write(tool, snapshot([segment(0, block(100))]), "bare")
    gate = ["--gate=memory", "--fail-above=5%"]
    tool.run("diff", "100", "200", *gate, status=3)
    tool.run("diff", "200", "100", *gate)
    trace = CAPTURES / "oom.json.gz"
    assert "no GPU work" in tool.run("diff", trace, "100", *gate, status=1).stderr
    assert "with history" in tool.run("diff", "100", "bare", *gate, status=1).stderr


def test_snapshots_without_history_are_compared_at_their_dumps(tool):
    write(tool, [segment(0, block(100), block(300, "inactive"))], "a")
    write(
        tool, [segment(0, block(200), block(200, "inactive")), segment(0, block(50), device=1)], "b"
    )
    result = tool.json("diff", "a", "b")
    measures = [(row["metric"], row["base"], row["new"]) for row in result["measures"]]
    assert measures == [("allocated_bytes", 100, 200), ("reserved_bytes", 400, 400)]
    first, _, last = (row["message"] for row in result["headline"])
    assert "rose 100.0%" in first and "needs a history" in last
    tool.run("diff", "a", "b", "--gate=allocated", "--fail-above=5%", status=3)
    tool.run("diff", "a", "b", "--gate=reserved", "--fail-above=5%")


def test_without_a_history_the_peak_is_unknown_and_the_dump_is_shown(tool):
    old = {"size": 512, "state": "active_allocated"}
    old["history"] = [{"addr": 0, "real_size": 4, "frames": stack(3)}]
    for rank in (0, 1):
        write(tool, [segment(4096 * rank, old, block(512, "inactive"), device=1)], f"d/{rank}.pkl")
    result = tool.json("memory", "d", "--device", "1")
    names = "device peak_bytes oom_count allocated_bytes reserved_bytes"
    assert [pick(row, names) for row in result["rows"]] == [[1, None, None, 512, 1024]] * 2
    assert set(note_kinds(result)) == {"no_history"}
    assert live(tool, "d/0.pkl") == {".../model.py(3): forward": (1, 4)}
    assert tool.rows("check", "d/0.pkl")[0]["status"] == "ok"


def test_a_history_without_times_has_a_peak_but_no_time_for_it(tool):
    result = tool.json("memory", write(tool, mid_run(has_times=False)))
    assert pick(result["rows"][0], "peak_bytes peak_time_ns") == [1100, None]
    assert "no_times" in note_kinds(result)


def test_expandable_segments_grow_and_shrink_what_is_reserved(tool):
    history = [
        entry("segment_map", 100, 900),
        entry("alloc", 100, 900),
        *frees(100, 900),
        entry("segment_unmap", 100, 900),
    ]
    path = write(tool, snapshot([segment(0, block(100))], history))
    rows = tool.rows("sql", "SELECT allocated_bytes, reserved_bytes FROM memory_events", path)
    assert [list(row.values()) for row in rows] == [[1000, 1000], [100, 1000], [100, 100]]


def test_annotations_are_ranges(tool):
    marks = [
        {"name": "forward", "stage": stage, "device": 0, "time_us": EPOCH_US + us}
        for stage, us in (("END", 1), ("START", 5), ("END", 15), ("START", 35), ("END", 45))
    ]
    rows = tool.rows("memory", "--each", write(tool, mid_run(external_annotations=marks)))
    assert [row["peak_bytes"] for row in rows] == [1000, 1100]


@pytest.mark.parametrize(
    ("hole", "device_free", "cause", "words"),
    [
        (400, 10, "fragmented", "expandable_segments"),
        (100, 10, "full", "smaller batch"),
        (100, 9000, "full", "set_per_process_memory_fraction"),
    ],
)
def test_a_failure_is_of_full_or_of_fragmented_memory(tool, hole, device_free, cause, words):
    blocks = [block(hole * MB, "inactive"), block(1000 * MB), block(hole * MB, "inactive")]
    failure = {"action": "oom", "size": 600 * MB, "device_free": device_free * MB}
    history = [entry("alloc", hole * MB, 1000 * MB, 4), {**failure, "frames": stack(6)}]
    path = write(tool, snapshot([segment(0, *blocks)], history))
    [row] = tool.rows("memory", path)
    assert pick(row, "oom_cause oom_request_bytes") == [cause, 600 * MB]
    assert pick(row, "oom_unused_bytes oom_device_free_bytes") == [2 * hole * MB, device_free * MB]
    [finding] = tool.json("summary", path)["findings"]
    assert finding["culprit"] == ".../model.py(6): forward"
    assert f"Memory was {cause}" in finding["message"]
    assert words in finding["message"]


def test_a_snapshot_has_no_critical_path(tool):
    assert tool.rows("steps", CAPTURES / "oom.pickle")
    assert not tool.rows("path", CAPTURES / "oom.pickle")


def test_a_real_snapshot_agrees_with_its_trace_and_repeats_none_of_its_ranges(tool):
    both = [shutil.copy(CAPTURES / name, tool.folder) for name in ("oom.json.gz", "oom.pickle")]
    trace, dump = tool.rows("memory", *both)
    assert dump["peak_bytes"] == pytest.approx(trace["peak_bytes"], rel=1e-5)
    names = "peak_reserved_bytes peak_range oom_count oom_request_bytes"
    assert pick(dump, names) == pick(trace, names)
    assert dump["oom_cause"] == "full"
    assert tool.rows("ranges", *both) == tool.rows("ranges", both[0])


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(("protocol", "opcode"), [(2, "GLOBAL"), (4, "STACK_GLOBAL")])
def test_code_in_a_pickle_is_refused_by_name_and_not_run(tool, protocol, opcode):
    path = write(tool, mid_run(more=Payload()), protocol=protocol)
    assert f"opcode {opcode}, which can run code" in tool.run("memory", path, status=1).stderr
    assert not (tool.folder / "ran").exists()


START = b"\x80\x04\x8c\x0ddevice_traces"
REFUSED = {
    "limit of 64 levels": START + b"(" * 100,
    "limit of 100000 values": START + b"N" * 100_000,
    "limit of 1 MiB": START + b"X\xff\xff\xff\x7f",
    "never stored": START + b"h\x07.",
    "no list or dict": START + b"Na.",
    "limit of 4096 GPUs": pickle.dumps([segment(0, block(1), device=i) for i in range(4097)]),
    "in several places": pickle.dumps([segment(0, *[block(1)] * 999)] * 999),
    "holds 2 snapshots": pickle.dumps([mid_run(), mid_run()]),
    "holds 3 snapshots": pickle.dumps({rank: mid_run() for rank in range(3)}),
    "snapshot is empty": pickle.dumps(snapshot([])),
    "does not start as a snapshot": pickle.dumps({"loss": [1.5]}),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_give_their_reason(tool, reason):
    assert reason in tool.run("memory", tool.write("s", REFUSED[reason]), status=1).stderr


def test_cycles_and_deep_or_doubling_lists_under_other_keys_cost_nothing(tool):
    cycle = []
    doubling = [cycle]
    cycle.append(cycle)
    for _ in range(50):
        doubling = [doubling, doubling]
    content = pickle.dumps(mid_run(other=doubling), 2)
    deep = b"X\1\0\0\0k]" + b"\x85" * 100_000 + b"s."
    assert tool.rows("memory", tool.write("s", content[:-1] + deep))[0]["peak_bytes"] == 1100


def test_a_damaged_entry_costs_only_itself(tool):
    content = mid_run()
    content["device_traces"][0] += [entry("alloc", 7, "many")]
    result = tool.json("memory", write(tool, content))
    assert result["rows"][0]["peak_bytes"] == 1100
    assert "damaged_event" in note_kinds(result)


def test_every_cut_is_reported_as_a_cut(tool):
    content = pickle.dumps(mid_run(), 4)
    for size in range(content.index(b"blocks") + 6, len(content)):
        tool.write(f"cuts/{size}.pickle", content[:size])
    rows = tool.rows("check", "cuts", status=3)
    assert len(rows) > 500
    assert all("cut short" in row["message"] for row in rows)


def test_values_across_the_edges_of_blocks_are_whole(tool):
    history = [
        event
        for i in range(1, 4000)
        for event in [entry("alloc", 2**40 + i, i, i % 50 + 1), *frees(2**40 + i, i)]
    ]
    rows = tool.rows(
        "sql",
        "SELECT sum(bytes) AS bytes, sum(address - (1 << 40)) AS addresses FROM memory_events "
        "WHERE bytes > 0",
        write(tool, snapshot([], history)),
    )
    assert rows == [{"bytes": sum(range(4000)), "addresses": sum(range(4000))}]


@pytest.mark.parametrize(
    ("name", "reserved", "allocated", "peak", "largest_free"),
    [
        ("whole_history", 3781165056, 31719936, 3249143816, None),
        ("mid_run", 4238344192, 3072871424, 3849232640, None),
        ("windows_python_stacks", 14180941824, 1377753600, 13923997700, None),
        ("old_history_full", 11844714496, 11840159744, None, 2080768),
        ("bare_list", 3649044480, 3353639424, None, 31457280),
    ],
)
def test_real_snapshots(tool, corpus, name, reserved, allocated, peak, largest_free):
    path = corpus / "snapshots" / f"{name}.pickle"
    [row] = tool.rows("memory", path)
    assert pick(row, "reserved_bytes allocated_bytes peak_bytes") == [reserved, allocated, peak]
    assert largest_free in (None, row["largest_free_bytes"])
    rows = tool.rows("memory", "--live", path)
    assert peak in (None, sum(row["bytes"] for row in rows))
    assert sum(row["percent"] for row in rows) == pytest.approx(100)
    assert not any(mark in (row["source"] or "") for row in rows for mark in ("home/", "\\"))
