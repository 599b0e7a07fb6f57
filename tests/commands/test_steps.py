"""Which ranges are steps, where an only step starts, comparisons by phase, and real step times."""

import pytest
from support.report import tables_of
from support.timeline import trace_text, write_ranges, write_timeline
from support.tool import ROOT, note_kinds

PREFILL = "step[EXTEND bs=1 toks=100]"
DECODE = "step[DECODE bs=8]"


def said(result):
    return " ".join(row["message"] for row in result["headline"])


@pytest.mark.parametrize(
    ("ranges", "head"),
    [
        ([("DecoderLayer", 100, 2)] * 8, ""),
        ([(f"blocks.{i}", 100, 2) for i in range(8)], ""),
        ([(f"part {i}", 100, 2) for i in range(8)], ""),
        ([("nccl:all_reduce", 100, 1)] * 8, ""),
        ([("load batch", 100, 1)] * 8, ""),
        ([("Bottleneck", 100, 2)] * 8, "range forward 5..900"),
        (([("Bottleneck", 100, 5)] * 4 + [(None, 50, 1)]) * 3, ""),
        ([("render", 100, 2), ("other", 100, 2)] * 4, ""),
        ([("evaluate", 100, 1)] * 3 + [(None, 1000, 10)], ""),
        ([("query", 100, n) for n in (1, 9, 2, 20, 5)], ""),
        ([("solve", 100, 2)] * 2, ""),
        ([(None, 100, 2), ("Optimizer.step#SGD.step", 100, 2)], ""),
    ],
)
def test_what_merely_repeats_is_no_step(tool, ranges, head):
    write_ranges(tool, "a.json", ranges, head)
    assert tool.json("summary", "a.json")["steps"] == []
    assert "no_steps" in note_kinds(tool.json("steps", "a.json"))


def test_jax_steps_are_found_and_survive_an_export(tool):
    trace = ROOT / "tests" / "captures" / "jax" / "steps.trace.json.gz"
    tool.run("export", trace, "-o", "a.json")
    for path in (trace, "a.json"):
        [row] = tool.json("steps", path)["rows"]
        assert (row["name"], row["count"], row["found_by"]) == ("train", 5, "jax")


def serve(tool, name, prefills, decodes, prefill_time=5000, decode_time=100):
    turn = [(PREFILL, prefill_time, 2)] + [(DECODE, decode_time, 1)] * (decodes // prefills)
    write_ranges(tool, name, turn * prefills)


def gate(tool, status):
    result = tool.json("diff", "a.json", "b.json", "--fail-above", "5%", status=status)
    return {row["phase"]: (row["delta_pct"], row["passed"]) for row in result["gate"]}


def test_a_changed_mix_of_phases_does_not_fail(tool):
    serve(tool, "a.json", 2, 40)
    serve(tool, "b.json", 10, 10)
    assert gate(tool, 0) == {"prefill": (0, True), "decode": (0, True)}


@pytest.mark.parametrize("slow", ["prefill", "decode"])
def test_a_changed_mix_of_phases_does_not_excuse(tool, slow):
    serve(tool, "a.json", 10, 10)
    serve(tool, "b.json", 2, 40, **{f"{slow}_time": {"prefill": 6000, "decode": 120}[slow]})
    assert gate(tool, 3) == {"prefill": (0, True), "decode": (0, True), slow: (20, False)}
    rows = tool.json("diff", "a.json", "b.json")["rows"]
    assert (rows[0]["phase"], rows[0]["verdict"]) == (slow, "slower")
    comment = tool.run("diff", "a.json", "b.json", "--fail-above", "5%", "--format", "md", status=3)
    assert f"Gate failed for {slow}" in comment.stdout and "Gate passed for" in comment.stdout


def test_a_phase_that_one_side_lacks_is_not_compared(tool):
    serve(tool, "a.json", 2, 8)
    write_ranges(tool, "b.json", [("step[DECODE bs=16]", 100, 1)] * 4)
    write_ranges(tool, "c.json", [(PREFILL, 5000, 1)] * 4)
    assert gate(tool, 0) == {"decode": (0, True)}
    words = said(tool.json("diff", "a.json", "b.json"))
    assert "Only the base has prefill steps" in words and "8 tokens in the base and 16" in words
    refusal = tool.run("diff", "b.json", "c.json", "--fail-above", "5%", status=1)
    assert "share no phase" in refusal.stderr


def test_the_reports_mean_step_is_of_one_phase(tool):
    serve(tool, "a.json", 2, 8)
    tool.run("report", "a.json", "-o", "a.html")
    [mean] = tables_of((tool.folder / "a.html").read_text())[0]["mean_step"]
    assert (mean["phase"], mean["step_ns"]) == ("prefill", 5_000_000)


def test_steps_found_in_different_ways_compare_if_their_work_is_alike(tool):
    write_ranges(tool, "a.json", [(f"ProfilerStep#{i}", 100, 2) for i in range(4)])
    write_ranges(tool, "b.json", [("iteration", 100, 2)] * 6)
    write_ranges(tool, "c.json", [("iteration", 200, 4)] * 3)
    alike, unlike = (said(tool.json("diff", "a.json", name)) for name in ("b.json", "c.json"))
    assert "per step: 4 steps against 6" in alike and "taken to be the same" in alike
    assert "per run" in unlike and "Their work differs" in unlike


def test_ranks_whose_steps_are_marked_differently_are_not_pooled(tool):
    write_ranges(tool, "job/0.json", [(f"ProfilerStep#{i}", 100, 1) for i in range(4)], "rank 0")
    write_ranges(tool, "job/1.json", [("iteration", 200, 2)] * 2, "rank 1")
    kinds = {(row["found_by"], row["median_ns"]) for row in tool.json("steps", "job")["rows"]}
    assert kinds == {("profiler", 100_000), ("loop", 200_000)}
    assert "unlike_steps" in note_kinds(tool.json("steps", "job"))
    result = tool.json("diff", "job", "job")
    assert result["measures"][0]["base"] == 100_000 and "in another way" in said(result)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("kineto/mid2021_resnet50_workers0.json.gz", ("profiler", None, 6, 175153000, None)),
        ("kineto/v100_epoch_fractional.json.gz", ("profiler", None, 5, 95617355, None)),
        ("kineto/mi300_sglang_decode.json.gz", ("engine", "decode", 1, 10450292, 32)),
        ("verdicts/b300_moe_decode.json.gz", ("engine", "decode", 1, 7111069, 16)),
        ("verdicts/sglang_prefill.json.gz", ("engine", "prefill", 1, 494001673, 15360)),
        ("verdicts/mi300_allocator_churn.json.gz", ("optimizer", None, 5, 1041532569.5, None)),
        ("nsys/jax_apax_2026.sqlite", ("loop", None, 20, 1790400, None)),
        ("kineto/a100_memory_bs128.json.gz", None),
        ("verdicts/vllm_decode_capture.json.gz", None),
        ("verdicts/h100_offload_2gpu.sqlite", None),
        ("verdicts/mtia_inference.json.gz", None),
        ("nsys/cudf_2020.sqlite", None),
    ],
)
def test_real_runs(tool, corpus, name, kind):
    columns = ("found_by", "phase", "count", "median_ns", "tokens")
    found = [tuple(row[c] for c in columns) for row in tool.json("steps", corpus / name)["rows"]]
    assert found == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("earlier", "step_us"),
    [
        ("", 10_000),
        ("call cudaMemsetAsync 10..15 id=9\nfill zero 18..20 id=9 stream=3", 10_000),
        # After work of its own stream, or after real work, the wait is the step's own.
        ("call cudaMemsetAsync 10..15 id=9\nfill zero 18..20 id=9", 18_000),
        ("call cudaLaunchKernel 10..15 id=9\nkernel add 18..1000 id=9 stream=3", 18_000),
    ],
)
def test_an_only_step_starts_when_work_from_before_the_capture_has_ended(tool, earlier, step_us):
    lines = f"""range ProfilerStep#1 0..900
        {earlier}
        call cudaLaunchKernel 400..405 id=1
        kernel gemm 8000..18000 id=1"""
    tool.write("a.json", trace_text(lines))
    result = tool.json("steps", "a.json")
    assert result["rows"][0]["median_ns"] == step_us * 1000
    assert ("earlier_work" in note_kinds(result)) == (step_us == 10_000)
    if step_us == 10_000:
        for change, predicted_ns in ("host=0", 10**7), ("compute=0.5", 10**7 // 2):
            row = tool.rows("whatif", "a.json", "--change", change)[0]
            assert row["predicted_ns"] == predicted_ns


def launches(count, every, first_start, length):
    """Kernels that run back to back from `first_start`, or as soon as they are launched."""
    lines, end = [], first_start
    for n in range(count):
        start = max(end, n * every + 20)
        end = start + length
        lines += [f"call cudaLaunchKernel {n * every + 10}..{n * every + 15} id={n + 1}"]
        lines += [f"kernel gemm {start}..{end} id={n + 1}"]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("range_us", "events", "step_us"),
    [
        (20_000, launches(3, 100, 8000, 1000), 20_000),
        (25_000, launches(250, 100, 8000, 80), 28_000),
        (100, launches(1, 1, 8000, 10_000) + "\nkernel other 0..7990 pid=200 stream=9", 18_000),
    ],
    ids=["an idle GPU", "a slower host", "another process"],
)
def test_an_only_step_keeps_a_wait_that_is_no_backlog(tool, range_us, events, step_us):
    write_timeline(tool.folder / "a.sqlite", f"range ProfilerStep#1 0..{range_us}\n{events}")
    result = tool.json("steps", "a.sqlite")
    assert result["rows"][0]["median_ns"] == step_us * 1000
    assert "earlier_work" not in note_kinds(result)


@pytest.mark.parametrize(
    ("launch_us", "start_us", "step_us"),
    [
        (1500, 8000, 20_000),
        (1700, 8000, 20_125),
        (10_000, 11_000, 29_750),
        (30_000, 31_000, 51_000),
    ],
)
def test_a_wait_excuses_little_host_time_before_it(tool, launch_us, start_us, step_us):
    """The step loses the wait, and up to a quarter as much of the time before the launch."""
    lines = f"""range ProfilerStep#1 0..{launch_us}
        call cudaLaunchKernel {launch_us - 5}..{launch_us} id=1
        kernel gemm {start_us}..{start_us + 20_000} id=1"""
    tool.write("a.json", trace_text(lines))
    assert tool.rows("steps", "a.json")[0]["median_ns"] == step_us * 1000


@pytest.mark.parametrize(("name", "step_us"), [(DECODE, 10_000), (PREFILL, 410_000)])
def test_only_a_decode_step_can_wait_for_work_far_longer_than_itself(tool, name, step_us):
    lines = f"range '{name}' 0..900\n" + launches(10, 50, 400_000, 1000)
    tool.write("a.json", trace_text(lines))
    assert tool.rows("steps", "a.json")[0]["median_ns"] == step_us * 1000


def test_a_host_that_a_full_queue_paces_does_not_hide_a_backlog(tool):
    lines = "range ProfilerStep#1 0..21000\n" + launches(200, 102, 15_000, 100)
    tool.write("a.json", trace_text(lines))
    assert tool.rows("steps", "a.json")[0]["median_ns"] == 20_000_000
