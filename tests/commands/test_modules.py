"""Modules and source lines on real traces and very deep stacks. tests/cases has the definitions."""

import pytest
from support.timeline import write_timeline


def test_a_real_model_with_checkpointing(tool, corpus):
    trace = corpus / "kineto" / "mi300_resnet_ddp.json.gz"
    rows = tool.rows("kernels", trace, "--by", "module,source")
    counts = {row["module"]: row["count"] for row in rows}
    assert (counts["Conv2d"], counts["BatchNorm2d"], counts["Linear"]) == (1263, 528, 12)
    assert rows[2]["source"] == "train_ddp.py(82): train_step"
    tool.run("export", trace, "-o", "out.json")
    assert tool.rows("kernels", "out.json", "--by", "module,source") == rows

    for row in tool.rows("ranges", trace, "--modules"):
        assert row["gpu_ops"] == len(tool.rows("events", trace, "--range", row["name"]))


def test_sources_hold_no_absolute_paths(tool, corpus):
    for name in "verdicts/sglang_prefill", "kineto/mid2021_resnet50_workers0":
        rows = tool.rows("kernels", corpus / f"{name}.json.gz", "--by", "source")
        assert rows[0]["source"]
        assert not any(row["source"] and row["source"].startswith("/") for row in rows)


def forward_pass(tid, start, module, operator):
    return f"""frame 'nn.Module: {module}_0' {start}..{start + 9} tid={tid}
        op aten::{operator} {start + 1}..{start + 5} tid={tid} Sequence+number=0
        """


def backward_pass(number, start, name):
    return f"""op {name} {start}..{start + 9} tid=9 Sequence+number=0 Fwd+thread+id={number}
        call cudaLaunchKernel {start + 1}..{start + 2} tid=9 id={start}
        kernel k {start + 3}..{start + 4} id={start}
        """


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (forward_pass(2, 20, "Head", "relu") + backward_pass(2, 100, "ReluBackward0"), "Head"),
        (forward_pass(2, 20, "Head", "mm") + backward_pass(2, 100, "MmBackward0"), "Head"),
        (backward_pass(2, 100, "ReluBackward0"), None),
    ],
    ids=["another model", "the same operators", "a thread that was not recorded"],
)
def test_each_thread_has_its_own_sequence_numbers(tool, second, expected):
    text = forward_pass(1, 0, "Body", "mm") + second + backward_pass(1, 200, "MmBackward0")
    write_timeline(tool.folder / "a.json", text)
    tool.run("export", "a.json", "-o", "b.json")
    for file in "a.json", "b.json":
        assert [row["module"] for row in tool.rows("events", file)] == [expected, "Body"]


@pytest.mark.parametrize("file", ["lightning_module.py", "_model.py", "flash_attn_bench.py"])
def test_a_file_that_only_starts_like_a_package_is_the_users(tool, file):
    text = f"""frame 'train.py(1): main' 0..50
        frame '{file}(7): step' 1..40
        call cudaLaunchKernel 2..3 id=1
        kernel k 5..6 id=1"""
    write_timeline(tool.folder / "a.json", text)
    assert tool.rows("events", "a.json")[0]["source"] == f"{file}(7): step"


def test_very_deep_stacks(tool):
    depth = 20000
    lines = []
    for i in range(depth):
        late = 30 * depth + 10 * i
        lines += [
            f"frame 'nn.Module: Level_{i}' {10 * i}..{20 * depth - i}",
            f"op aten::mm {10 * i + 1}..{10 * i + 5} Sequence+number={i}",
            f"op MmBackward0 {late}..{late + 5} tid=2 Sequence+number={i} Fwd+thread+id=1",
            f"call cudaLaunchKernel {late + 1}..{late + 2} tid=2 id={i + 1}",
            f"kernel k {late + 3}..{late + 4} id={i + 1}",
        ]
    write_timeline(tool.folder / "a.json", "\n".join(lines))
    rows = tool.rows("ranges", "a.json", "--modules", "--each")
    assert [row["gpu_ops"] for row in rows] == list(range(depth, 0, -1))
    assert tool.rows("ranges", "a.json", "--modules")[0]["gpu_ops"] == depth
    assert tool.rows("kernels", "a.json", "--range", "Level_10")[0]["count"] == depth - 10
