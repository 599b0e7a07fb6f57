"""Work that a graph replays gets its operators and modules from the graph's capture."""

import pytest
from support.timeline import write_timeline
from support.tool import note_kinds


def capture(start, nodes, extra="", has_frames=True):
    """Each node is an operator and "LAUNCH'S KEYS|OPERATOR'S KEYS", in a module of its name."""
    lines = [f"call cudaStreamBeginCapture {start}..{start + 1} {extra}"]
    for i, (operator, keys) in enumerate(nodes):
        at = start + 10 * (i + 1)
        call = "cudaMemsetAsync" if operator == "aten::zero_" else "cudaLaunchKernel"
        own, _, shapes = keys.partition("|")
        lines += [
            f"op {operator} {at + 1}..{at + 8} {shapes} {extra}",
            f"call {call} {at + 3}..{at + 5} id={start + i + 1} {own} {extra}",
        ]
        if has_frames:
            lines.append(f"frame 'nn.Module: {operator[6:].title()}_0' {at}..{at + 9} {extra}")
    return "\n".join([*lines, f"call cudaStreamEndCapture {start + 90}..{start + 91} {extra}\n"])


def replay(start, *work):
    lines = [f"call cudaGraphLaunch {start}..{start + 1} id={start}"]
    for i, words in enumerate(work):
        name, _, keys = words.partition(" ")
        at = start + 10 * (i + 1)
        lines.append(f"{'fill' if name == 'Memset' else 'kernel'} {name} {at}..{at + 5}")
        lines[-1] += f" id={start} {keys}"
    return "\n".join(lines) + "\n"


def owners(tool, *texts, column="operator", suffix="json"):
    files = [write_timeline(tool.folder / f"{i}.{suffix}", text) for i, text in enumerate(texts)]
    listed = [(row["name"], row[column]) for row in tool.rows("events", *files)]
    grouped = tool.rows("kernels", *files, "--by", f"name,{column}")
    assert {(row["name"], row[column]) for row in grouped} == {
        pair for pair in listed if "memset" not in pair[0].lower()
    }
    return [owner for _, owner in listed]


UNNAMED = [("aten::mm", ""), ("aten::relu", "")]
NAMED = [("aten::mm", "kernel=gemm"), ("aten::relu", "kernel=relu")]
BOTH = ["aten::mm", "aten::relu"]
NEITHER = [None, None]
REPLAY = replay(1000, "gemm", "relu")


@pytest.mark.parametrize("suffix", ["json", "sqlite"])
@pytest.mark.parametrize("is_apart", [False, True])
def test_every_replay_gets_the_operators(tool, suffix, is_apart):
    texts = [
        capture(0, [("aten::zero_", ""), *UNNAMED], has_frames=False),
        replay(1000, "Memset", "gemm", "relu") + replay(2000, "Memset", "gemm", "relu"),
    ]
    found = owners(tool, *(texts if is_apart else ["".join(texts)]), suffix=suffix)
    assert found == ["aten::zero_", *BOTH] * 2


WAIT = "call cudaStreamWaitEvent 2..3\n"
OVERLAPPING = REPLAY.replace("1010..1015", "1010..1022")
CASES = {
    "another length": (capture(0, UNNAMED[:1]), REPLAY, NEITHER),
    "another kind": (capture(0, [("aten::zero_", ""), UNNAMED[1]]), REPLAY, NEITHER),
    "another kernel": (capture(0, NAMED), replay(1000, "gemm", "gelu"), NEITHER),
    "another order": (capture(0, NAMED[::-1]), REPLAY, NEITHER),
    "another rank": ("rank 1\n" + capture(0, NAMED), "rank 0\n" + REPLAY, NEITHER),
    "another process": (capture(0, UNNAMED, "pid=7"), REPLAY, NEITHER),
    "another process, with names": (capture(0, NAMED, "pid=7"), REPLAY, BOTH),
    "a mangled name": (
        capture(0, [("aten::mm", "kernel=_Z4gemmv")]),
        replay(1000, "gemm()"),
        ["aten::mm"],
    ),
    "no kernel of Inductor's": (capture(0, [("triton_poi_0", ""), UNNAMED[1]]), REPLAY, NEITHER),
    "a collective under an operator": (
        capture(0, UNNAMED),
        replay(1000, "gemm", "ncclKernel_AllReduce"),
        NEITHER,
    ),
    "a product under an activation": (capture(0, UNNAMED), replay(1000, "gemm", "sgemm"), NEITHER),
    "a foreign kernel under an activation": (
        capture(0, UNNAMED),
        replay(1000, "gemm", "my_halo"),
        NEITHER,
    ),
    "a foreign kernel under a foreign operator": (
        capture(0, [UNNAMED[0], ("mine::halo", "")]),
        replay(1000, "gemm", "my_halo"),
        ["aten::mm", "mine::halo"],
    ),
    "no product under aten::mm": (
        capture(0, UNNAMED),
        replay(1000, "softmax_kernel", "relu"),
        NEITHER,
    ),
    "two captures that agree in part": (
        capture(0, UNNAMED) + capture(100, [("aten::mm", ""), ("aten::gelu", "")]),
        REPLAY,
        ["aten::mm", None],
    ),
    "two captures, told apart by name": (
        capture(0, [("aten::bmm", "kernel=other"), NAMED[1]]) + capture(100, NAMED),
        REPLAY,
        BOTH,
    ),
    "two captures, told apart by grid": (
        capture(0, [("aten::bmm", "kernel=gemm Grid=[8,1,1]")])
        + capture(100, [("aten::mm", "kernel=gemm Grid=[4,1,1]")]),
        replay(1000, "gemm grid=[4,1,1]"),
        ["aten::mm"],
    ),
    "two graphs for one capture": (
        capture(0, UNNAMED),
        REPLAY + replay(2000, "hgemm", "scan"),
        NEITHER * 2,
    ),
    "branches without names": (capture(0, UNNAMED), replay(1000, "gemm", "relu stream=8"), NEITHER),
    "branches shown on one stream": (capture(0, UNNAMED) + WAIT, OVERLAPPING, NEITHER),
    "overlap without branches": (capture(0, UNNAMED), OVERLAPPING, BOTH),
    "branches with names": (capture(0, NAMED), replay(1000, "relu", "gemm stream=8"), BOTH[::-1]),
    "one kernel on two branches": (
        capture(0, [*NAMED, ("aten::relu_", "kernel=relu")]),
        replay(1000, "gemm", "relu", "relu stream=8"),
        ["aten::mm", None, None],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_matching_is_strict(tool, case):
    captured, replayed, expected = CASES[case]
    assert owners(tool, captured, replayed) == expected
    if "rank" not in case:
        assert owners(tool, captured + replayed) == expected


def test_a_later_capture_is_not_the_graph(tool):
    assert owners(tool, REPLAY + capture(2000, NAMED)) == NEITHER
    assert "unknown_graph" in note_kinds(tool.json("kernels", "0.json", "--by", "operator"))


@pytest.mark.parametrize("command", [["efficiency"], ["kernels", "--by", "operator"]])
def test_a_missing_capture_is_asked_for(tool, command):
    write_timeline(tool.folder / "a.json", REPLAY)
    assert "unknown_graph" in note_kinds(tool.json(*command, "a.json"))


def test_captures_of_several_types_have_no_count(tool):
    inputs = """|Input+Dims=[[2,3],[3,4]] Input+type='["%s","%s"]'"""
    text = capture(0, [("aten::mm", inputs % ("float", "float"))])
    text += capture(100, [("aten::mm", inputs % ("double", "double"))]) + replay(1000, "gemm")
    write_timeline(tool.folder / "a.json", text)
    [row] = tool.rows("efficiency", "a.json")
    assert (row["operator"], row["dtype"], row["flops"]) == ("aten::mm", None, None)
    assert tool.rows("events", "a.json")[0]["operator_id"] is None


def test_captures_for_several_batch_sizes_leave_only_the_shapes_open(tool):
    text = capture(0, [("aten::mm", "|Input+Dims=[[8]]")])
    text += capture(100, [("aten::mm", "|Input+Dims=[[16]]")]) + replay(1000, "gemm")
    assert owners(tool, text) == ["aten::mm"]
    assert tool.rows("kernels", "0.json", "--by", "operator")[0]["shapes"] is None
    assert owners(tool, text, column="module") == ["Mm"]


@pytest.mark.parametrize("files", [["both.json"], ["capture.json", "replay.json"], ["out.json"]])
def test_captured_ranges_own_their_replays_and_count_once(tool, files):
    texts = {"capture": "range setup 0..95\n" + capture(0, NAMED)}
    texts["replay"] = REPLAY + replay(2000, "gemm", "relu")
    for name, text in {**texts, "both": "".join(texts.values())}.items():
        write_timeline(tool.folder / f"{name}.json", text)
    tool.run("export", "capture.json", "replay.json", "-o", "out.json")
    for flag, name in ("--operators", "aten::mm"), ("--modules", "Mm"):
        [row] = tool.rows("ranges", *files, flag, "--match", name)
        assert (row["count"], row["gpu_ops"], row["gpu_ns"]) == (1, 2, 10000)
        [row] = tool.rows("kernels", *files, "--range", name)
        assert (row["name"], row["count"]) == ("gemm", 2)
    assert [row["gpu_ops"] for row in tool.rows("ranges", *files)] == [0]


def test_each_replay_is_a_call_with_the_captured_shapes(tool):
    inputs = """Input+Dims=[[2,3],[3,4]] Input+type='["float","float"]'"""
    write_timeline(tool.folder / "capture.json", capture(0, [("aten::mm", f"|{inputs}")]))
    write_timeline(tool.folder / "replay.json", replay(1000, "gemm") + replay(2000, "gemm"))
    [row] = tool.rows("efficiency", "capture.json", "replay.json")
    assert (row["operator"], row["count"], row["flops"]) == ("aten::mm", 2, 2 * 2 * 2 * 3 * 4)


def test_a_real_decode_step(tool, corpus):
    files = [corpus / "verdicts" / f"vllm_decode_{name}.json.gz" for name in ("replay", "capture")]
    rows = tool.rows("kernels", *files, "--by", "file,operator,module")
    assert rows == tool.rows("kernels", *files, "--by", "file,operator,module", "--threads", 1)
    replayed = [row for row in rows if row["module"] == "GraphModule"]
    assert sum(row["count"] for row in replayed) == 421
    assert all(row["operator"] and "replay" in row["file"] for row in replayed)
    assert (replayed[0]["operator"], replayed[0]["count"]) == ("vllm::moe_forward", 72)
