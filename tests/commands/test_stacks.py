"""Folded stacks, the report's flame graph, and comparisons by operator, module and source line."""

import pytest
from support.operators import call, kernel_only, tensor, write_operators
from support.report import tables_of
from support.timeline import write_timeline
from support.tool import JOB, note_kinds

A, B = tensor(2, 3), tensor(3, 5)


def around(name, *inner):
    return call(name, kernel=None, inner=inner)


def folded(tool, *arguments):
    lines = tool.run("export", *arguments, "--format", "folded").stdout.splitlines()
    stacks = {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
    assert len(stacks) == len(lines)
    return stacks


def write_model(path, kernel="gemm", us=100, right=B):
    product = around("aten::linear", call("aten::mm", A, right, kernel=kernel, us=us))
    layers = [around(f"nn.Module: Linear_{number}", product) for number in range(2)]
    line = around("/home/ann/model.py(7): forward", *layers)
    step = around("ProfilerStep#1", line, kernel_only(f"{kernel}_in_a_graph", us=us // 2))
    return write_operators(path, [step])


def test_stacks_hold_ranges_frames_operators_and_the_kernel(tool):
    path = write_model(tool.folder / "a.json")
    assert folded(tool, path) == {
        "ProfilerStep;.../model.py(7): forward;Linear;aten::linear;aten::mm;gemm": 200_000,
        "ProfilerStep;gemm_in_a_graph": 50_000,
    }
    assert folded(tool, path, "--stack", "category,module", "--match", "gemm") == {
        "gemm;Linear;gemm": 200_000
    }
    tool.run("export", path, "-o", "a.folded")
    assert (tool.folder / "a.folded").read_text().endswith("gemm_in_a_graph 50000\n")
    refusal = tool.run("export", path, "--stack", "module", "-o", "b.json", status=2)
    assert "--stack is for --format folded" in refusal.stderr


def test_names_cannot_break_a_line_or_add_a_level(tool):
    path = write_operators(tool.folder / "a.json", [call("a;b\nc 5", A, kernel="k;x 12")])
    ((stack, weight),) = folded(tool, path).items()
    assert (stack.split(";")[0], weight) == ("a:b\\x0ac 5", 100_000)
    assert stack.count(";") == 1
    assert not stack.endswith(" 12")


def test_stacks_name_no_folders_of_the_user(tool):
    lines = """range 'load /home/ann/data.bin' 0..100
        frame 'torchinductor_ann/ab/cab.py(5): call' 1..50
        call cudaLaunchKernel 22..24 id=1
        kernel k 30..37 id=1"""
    [stack] = folded(tool, write_timeline(tool.folder / "a.json", lines))
    assert "data.bin" in stack and "cab.py" in stack and "ann" not in stack


def test_ranges_of_the_backward_pass_lie_under_those_that_wait_for_it(tool):
    lines = """range backward 0..100
        op aten::ones 1..2
        thread pt_autograd_0 tid=101
        op autograd::engine::evaluate_function 10..50 tid=101 Fwd+thread+id=1 Sequence+number=3
        range nccl:all_reduce 20..30 tid=101
        call cudaLaunchKernel 22..24 id=1 tid=101
        kernel k 30..37 id=1
        kernel lost 40..42 id=2"""
    path = write_timeline(tool.folder / "a.json", lines)
    assert folded(tool, path, "--stack", "range") == {
        "backward;nccl:all_reduce;k": 7000,
        "(unattributed);lost": 2000,
    }


def test_ranks_are_merged_unless_they_are_a_level(tool):
    total = tool.json("efficiency", JOB)["totals"][0]["gpu_ns"]
    merged, apart = folded(tool, JOB), folded(tool, JOB, "--stack", "rank,range,operator")
    assert sum(merged.values()) == sum(apart.values()) == total
    assert len(apart) == 4 * len(merged)
    assert merged == folded(tool, JOB, "--threads", "1")


def test_a_very_deep_stack_is_cut_and_keeps_its_time(tool):
    lines = [f"range r{depth} {depth}..{9000 - depth}" for depth in range(3000)]
    lines += ["call cudaLaunchKernel 4000..4002 id=1", "kernel k 4005..4010 id=1"]
    path = write_timeline(tool.folder / "a.json", "\n".join(lines))
    ((stack, weight),) = folded(tool, path).items()
    assert (stack.count(";"), stack[-2:], weight) == (512, ";k", 5000)


def test_the_page_keeps_the_largest_stacks_and_no_paths(tool):
    calls = [call(f"/home/ann/op{number}", A, us=number + 1) for number in range(3000)]
    tool.run("report", write_operators(tool.folder / "a.json", calls), "-o", "a.html")
    page = (tool.folder / "a.html").read_text()
    tables, omitted = tables_of(page)
    assert "home/ann" not in page
    assert (len(tables["stacks"]), omitted["stacks"]) == (4000, 2000)
    assert [row["total_ns"] for row in tables["stacks"][:3]] == [3_000_000, 3_000_000, 2_999_000]
    kept = [row["gpu_ns"] for row in tables["efficiency"]]
    assert kept == [row["gpu_ns"] for row in tool.rows("efficiency", "a.json")][: len(kept)] != []


def test_weights_of_real_traces_add_up_to_their_gpu_time(tool, corpus):
    for name in ("b200_inference_eager", "mi300_resnet_ddp", "a100_cudagraph_triton_nccl"):
        path = corpus / "kineto" / f"{name}.json.gz"
        rows = tool.rows("kernels", path) + tool.rows("copies", path)
        assert sum(folded(tool, path).values()) == sum(row["total_ns"] for row in rows)


def changes(tool, key, *inputs):
    rows = tool.rows("diff", *(inputs or ["a.json", "b.json"]), "--by", key)
    return [(row["name"], row.get("short_shapes"), row["verdict"]) for row in rows]


@pytest.mark.parametrize(
    ("key", "name", "shapes"),
    [
        ("operator", "aten::mm", "2x3 3x5"),
        ("module", "Linear", None),
        ("source", ".../model.py(7): forward", None),
    ],
)
def test_runs_with_other_kernels_compare_by_their_code(tool, key, name, shapes):
    write_model(tool.folder / "a.json", "ampere_sgemm")
    write_model(tool.folder / "b.json", "sm90_xmma_gemm", us=50)
    assert changes(tool, key) == [(name, shapes, "faster"), ("(gemm)", None, "faster")]


def test_shapes_are_compared_unless_only_one_side_has_them(tool):
    write_operators(tool.folder / "a.json", [call("aten::mm", A, B), call("aten::relu", A)])
    write_operators(
        tool.folder / "b.json", [call("aten::mm", A, A, us=9), call("aten::relu", A, 0)]
    )
    assert changes(tool, "operator") == [
        ("aten::mm", "2x3 3x5", "removed"),
        ("aten::mm", "2x3 2x3", "added"),
        ("aten::relu", "2x3", "same"),
    ]
    write_operators(tool.folder / "b.json", [call("aten::mm", us=9), call("aten::relu")])
    assert changes(tool, "operator") == [("aten::mm", None, "faster"), ("aten::relu", None, "same")]
    assert "no_stacks" in note_kinds(tool.json("diff", "a.json", "b.json", "--by", "module"))


def test_the_libraries_of_different_makers_compare(tool):
    x, q = tensor(2, 4, 8, 8), tensor(2, 4, 16, 8)
    for name, library, attention in [("a", "cudnn", "cudnn"), ("b", "miopen", "flash")]:
        inner = call(f"aten::{library}_convolution", x, x, kernel=library)
        calls = [call("aten::convolution", x, x, kernel=None, inner=[inner])]
        calls += [call(f"aten::_scaled_dot_product_{attention}_attention", q, q, q, us=50)]
        write_operators(tool.folder / f"{name}.json", calls)
    assert [(name, verdict) for name, _, verdict in changes(tool, "operator")] == [
        ("aten::convolution", "same"),
        ("aten::scaled_dot_product_attention", "same"),
    ]


@pytest.mark.parametrize("key", ["operator", "module"])
def test_one_real_step_on_gpus_of_two_makers(tool, corpus, key):
    pair = [corpus / "verdicts" / f"{gpu}_moe_decode.json.gz" for gpu in ("b300", "mi300")]
    rows = tool.rows("diff", *pair, "--by", key)
    matched = [row for row in rows if row["verdict"] not in ("added", "removed")]
    assert sum(row["new_ns"] for row in matched) > 0.99 * sum(row["new_ns"] for row in rows)
    assert {"aten::argmax", "Sampler"} & {row["name"] for row in matched}
