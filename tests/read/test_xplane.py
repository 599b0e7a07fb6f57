"""XPlane files of JAX and TensorFlow: made-up ones, our own capture, and the corpus."""

import gzip
import json
import shutil
import sys

import pytest
from support.tool import ROOT, note_kinds

sys.path.append(str(ROOT / "bench"))
from synthetic_xplane import Plane, encode_space, field, varint

CAPTURE = ROOT / "tests" / "captures" / "jax"
# The trace has a made-up pid, and does not describe the GPU.
UNLIKE = dict.fromkeys(["file", "pid", "occupancy_pct", "waves"])
DETAILS = "regs:32 static_shared:16 dynamic_shared:48 grid:4,2,1 block:128,1,1"


def small_planes(shift=0):
    gpu = Plane("/device:GPU:3", gpu_device_name=b"NVIDIA H100", memory_size=2**36)
    host = Plane("/host:CPU", process_id=77)
    for step in range(2):
        time, number = shift + 1000 + 10_000 * step, 2 * step
        host.add("python", "train", time, time + 9000, host.stats(step_num=step))
        host.add("python", "$main.py:3 step", time + 10, time + 8000)
        for name, offset, size, level in (
            ("Allocation", 20, 512, 1536),
            ("Deallocation", 7000, 512, 1024),
        ):
            stats = host.stats(
                allocator_name="GPU_3_bfc",
                allocation_bytes=size,
                bytes_allocated=level,
                peak_bytes_in_use=2**30,
                addr=64,
            )
            host.add("python", f"Memory{name}", time + offset, time + offset, stats)
        stats = host.stats(correlation_id=number + 1, kernel_details=DETAILS)
        host.add("python", "cuLaunchKernel", time + 100, time + 200, stats)
        host.add(
            "python", "MemcpyH2D", time + 300, time + 400, host.stats(correlation_id=number + 2)
        )
        stats = gpu.stats(correlation_id=number + 1, kernel_details=DETAILS, hlo_op="dot.1")
        gpu.add("Stream #7(Compute)", "gemm", time + 500, time + 2500, stats)
        stats = gpu.stats(correlation_id=number + 2, memcpy_details=b"size:4096 dest:3 async:1")
        gpu.add("Stream #8(MemcpyH2D)", "MemcpyH2D", time + 3000, time + 3300, stats)
        gpu.add("XLA Ops", "dot.1", time + 500, time + 2500)
        gpu.add("Steps", str(step), time + 500, time + 3300)
    return gpu, Plane("/device:GPU:4"), host


def totals(tool, command, *arguments):
    rows = tool.rows(command, *arguments, "--top=0")
    return sum(row["count"] for row in rows), sum(row["total_ns"] for row in rows)


def test_a_kernel_is_named_without_the_suffix_of_its_descriptor(tool):
    gpu, *others = small_planes()
    gpu.add("Stream #7(Compute)", "gemm.kd", 30_000, 31_000, gpu.stats(kernel_details=DETAILS))
    tool.write("a.pb", encode_space(gpu, *others))
    assert [(row["name"], row["count"]) for row in tool.rows("kernels", "a.pb")] == [("gemm", 3)]


def test_work_launches_steps_operators_and_memory(tool):
    tool.write("a.pb", encode_space(*small_planes()))
    assert totals(tool, "kernels", "a.pb") == (2, 4000)
    (copy,) = tool.rows("copies", "a.pb")
    assert (copy["count"], copy["total_ns"], copy["bytes"]) == (2, 600, 8192)
    (row,) = tool.rows("kernels", "a.pb", "--by=operator,range,device,stream")
    assert [row[key] for key in ("operator", "range", "device", "stream")] == [
        "dot.1",
        "train",
        3,
        7,
    ]
    assert [row["step"] for row in tool.rows("steps", "a.pb", "--each")] == [0, 1]
    assert [(row["device"], row["peak_bytes"]) for row in tool.rows("memory", "a.pb")] == [
        (3, 1536)
    ]
    event = tool.rows("events", "a.pb")[0]
    assert (event["pid"], event["registers"], event["shared_bytes"]) == (77, 32, 64)


def test_an_operator_of_tensorflow_is_named_by_its_type(tool):
    gpu, host = Plane("/device:GPU:0"), Plane("/host:CPU")
    host.add("tf", "dense/MatMul:MatMul", 10, 90, host.stats(is_eager=0), shown="MatMul")
    host.add("tf", "sgemm", 20, 30, host.stats(correlation_id=1))
    details = b"regs:2191500840 static_shared:32462 dynamic_shared:0 grid:1,1,1 block:64,1,1"
    gpu.add("Stream #2", "sgemm", 40, 80, gpu.stats(correlation_id=1, kernel_details=details))
    tool.write("a.pb.gz", gzip.compress(encode_space(host, gpu)))
    assert tool.rows("kernels", "a.pb.gz", "--by=operator")[0]["operator"] == "MatMul"
    (event,) = tool.rows("events", "a.pb.gz")
    assert (event["pid"], event["registers"], event["shared_bytes"]) == (None, None, None)


def test_a_failed_capture_says_why_without_the_host_name(tool):
    host, tpu = Plane("/host:CPU"), Plane("/device:TPU:0")
    host.add("python", "train", 10, 90)
    tpu.add("XLA Ops", "fusion", 20, 30)
    tool.write("a.pb", encode_space(host, tpu, host="node-9", error="node-9: no libcupti"))
    output = tool.run("a.pb", "--format=json").stdout
    assert "no libcupti" in output and "/device:TPU:0 is not a GPU" in output
    assert "node-9" not in output


def test_a_cut_is_never_passed_off_as_whole(tool):
    planes = small_planes()
    whole = encode_space(*planes)
    edges = [sum(len(plane.encode()) for plane in planes[:count]) for count in (1, 2, 3)]
    for size in (40, edges[0] - 1, *edges, edges[1] + 90, len(whole) - 1):
        tool.write("cut.pb", whole[:size])
        done = tool.run("kernels", "cut.pb", "--format=json", status=int(size < edges[0]))
        assert (
            "cut short" in done.stderr
            if done.returncode
            else "cut" in note_kinds(json.loads(done.stdout))
        )


def test_a_damaged_event_costs_only_itself(tool):
    planes = small_planes()
    planes[0].lines["Stream #7(Compute)"].insert(1, field(4, b"\x08\x01\x22\x7f"))
    tool.write("a.pb", encode_space(*planes))
    result = tool.json("kernels", "a.pb")
    assert (result["rows"][0]["count"], note_kinds(result)) == (2, ["damaged_event"])


def test_a_file_beyond_the_limit_is_refused_at_once(tool):
    tool.write("a.pb", b"\n" + varint(2**31 + 1) + field(2, "/host:CPU"))
    assert "limit of 2 GiB" in tool.run("a.pb", status=1).stderr


@pytest.mark.parametrize(
    "arguments", ["kernels --by=name,operator,range,config", "calls", "steps --each"]
)
def test_our_capture_gives_the_same_in_both_forms(tool, arguments):
    ours, theirs = (
        [{**row, **UNLIKE} for row in tool.rows(*arguments.split(), CAPTURE / name)]
        for name in ("steps.xplane.pb", "steps.trace.json.gz")
    )
    assert ours and ours == theirs


def test_jax_waits_for_the_gpu_without_a_call(tool):
    rows = tool.rows("path", CAPTURE)
    assert "compute" in [row["class"] for row in rows]
    trace = json.loads(gzip.decompress((CAPTURE / "steps.trace.json.gz").read_bytes()))
    # Only the Python frames, whose names start with "$", show where the host waits.
    trace["traceEvents"] = [
        e for e in trace["traceEvents"] if not e.get("name", "").startswith("$")
    ]
    assert "unseen_waits" in note_kinds(tool.json("path", tool.write("a.json", json.dumps(trace))))


def test_it_counts_once_beside_its_trace_under_any_name(tool):
    shutil.copy(CAPTURE / "steps.trace.json.gz", tool.folder / "x.gz")
    whole = (CAPTURE / "steps.xplane.pb").read_bytes()
    tool.write("sub/y.pb", whole)
    tool.write("x.xplane.pb", encode_space(*small_planes()))
    assert totals(tool, "kernels", ".")[0] == 80 + 2
    tool.write("sub/y.pb", whole[:-9000])
    result = tool.json("kernels", ".", "--by=file")
    assert {row["file"]: row["count"] for row in result["rows"]} == {"x.gz": 80, "x.xplane.pb": 2}


@pytest.mark.parametrize(
    ("name", "kernels", "copies", "peak"),
    [
        ("tf_v100.xplane.pb.gz", (1330, 29690748), (226, 471357), None),
        ("jax_mi300_attention.xplane.pb", (105, 3845562), (0, 0), 452985344),
        ("jax_mi300_2025.xplane.pb", (25, 3586493), (53, 889028), None),
        ("tf_no_cupti.xplane.pb", (0, 0), (0, 0), 790462976),
    ],
)
def test_real_files_have_the_totals_of_xprof(tool, corpus, name, kernels, copies, peak):
    path = corpus / "xplane" / name
    assert totals(tool, "kernels", path) == kernels
    assert totals(tool, "copies", path) == copies
    if peak:
        assert tool.rows("memory", path, "--device=0")[0]["peak_bytes"] == peak
